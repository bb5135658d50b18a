"""Sets of labels that are made from the LLMs' labels. Each `make` gives one, or says why not."""
