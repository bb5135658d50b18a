import io
import sys
import time

from annotaudit import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_bar_shows_only_on_a_terminal_and_only_after_a_wait(monkeypatch):
    def shown(stream, delay):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(progress, "_DELAY", delay)
        with progress.shown():
            progress.step("Reading [a]\x07.csv", 10)
            deadline = time.monotonic() + (20 if stream.isatty() and not delay else 0.1)
            while "a].csv" not in stream.getvalue() and time.monotonic() < deadline:
                time.sleep(0.02)
        return stream.getvalue()

    assert shown(Terminal(), 60) == shown(io.StringIO(), 0) == ""
    assert "Reading [a].csv" in shown(Terminal(), 0)
