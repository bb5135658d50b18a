"""Run a command in a network namespace that has only loopback, as Ray and Ollama must be."""

import subprocess

import pytest

_UP = 'ip link set lo up && exec "$@"'


def isolated(*command):
    """The command, wrapped. Skips the test where no namespace can be made."""
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        wrapper = [*unshare, "sh", "-c", _UP, "sh"]
        try:
            if subprocess.run([*wrapper, "true"], capture_output=True).returncode == 0:
                return [*wrapper, *map(str, command)]
        except FileNotFoundError:
            break
    pytest.skip("this needs a loopback-only network namespace, and none can be made here")
