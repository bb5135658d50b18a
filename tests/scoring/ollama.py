"""Serve a local model with Ollama while some commands run. Run it with `isolated`.

Its arguments are the model's folder and a JSON object of named `annotaudit` commands. It works in
the working folder, and prints each command's exit code and messages as JSON.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from click.testing import CliRunner

from annotaudit.cli.main import main

NAME, URL = "smol", "http://127.0.0.1:11434/v1"


def outcomes(model, commands):
    settings = {"HOME": str(Path.cwd()), "OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": "127.0.0.1:11434"}
    settings |= {"OLLAMA_MODELS": str(Path.cwd() / "models")}
    Path("Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread 1\nPARAMETER num_ctx 512\n")
    with Path("ollama.log").open("w") as log:
        quietly = {"env": os.environ | settings, "stdout": log, "stderr": log}
        server = subprocess.Popen(["ollama", "serve"], **quietly)
        try:
            deadline = time.monotonic() + 120
            while subprocess.run(["ollama", "list"], **quietly).returncode:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            subprocess.run(["ollama", "create", NAME], check=True, **quietly)
            for name, args in commands.items():
                result = CliRunner().invoke(main, args, catch_exceptions=False)
                yield name, (result.exit_code, result.stderr)
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    print(json.dumps(dict(outcomes(sys.argv[1], json.loads(sys.argv[2])))))
