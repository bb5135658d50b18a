PYTHON ?= python3
DEMO_ENV := .venv-demo
TEST_ENV := .venv

.PHONY: demo test test-all lint docs

demo: $(DEMO_ENV)/installed
	$(DEMO_ENV)/bin/annotaudit demo

# Two processes fill two cores, and more threads would only wait for each other.
test test-all: export OMP_NUM_THREADS := 1

test: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/pytest -n 2 --dist loadgroup -m "not (slow or model or browser or install)" $(ARGS)

test-all: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/pytest -n 2 --dist loadgroup $(ARGS)

lint: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/ruff check .
	$(TEST_ENV)/bin/ruff format --check .
	$(TEST_ENV)/bin/mypy
	$(TEST_ENV)/bin/lint-imports

docs: $(TEST_ENV)/installed
	$(TEST_ENV)/bin/python docs/generate.py

$(DEMO_ENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_ENV)
	$(DEMO_ENV)/bin/pip install --quiet -e .
	touch $@

# torch goes in first, so that the tests always run on the same release.
$(TEST_ENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(TEST_ENV)
	$(TEST_ENV)/bin/pip install --quiet torch==2.13.0
	$(TEST_ENV)/bin/pip install --quiet -e ".[hub,models,ray,verify,dev]"
	@# A peer, kept out of the dev extra as it installs a package named tests.
	$(TEST_ENV)/bin/pip install --quiet ppi-python
	rm -rf $(TEST_ENV)/lib/python*/site-packages/tests
	touch $@
