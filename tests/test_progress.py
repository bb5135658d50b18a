import io
import sys
import time

import pytest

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
            assert bool(progress.wipe()) == bool(stream.getvalue())
        assert not progress.wipe()
        return stream.getvalue()

    assert shown(Terminal(), 60) == shown(io.StringIO(), 0) == ""
    assert "Reading [a].csv" in shown(Terminal(), 0)


@pytest.mark.parametrize(("stream", "text"), [(Terminal, "3/10"), (io.StringIO, "Scored 3 of 10")])
def test_scoring_is_counted_on_a_terminal_and_in_a_log(monkeypatch, caplog, stream, text):
    caplog.set_level("INFO", "annotaudit")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.01)
    written, deadline = sys.stderr.getvalue, time.monotonic() + 20
    with progress.shown(10):
        progress.advance(3)
        while text not in written() + caplog.text and time.monotonic() < deadline:
            time.sleep(0.02)
    assert text in written() + caplog.text


def test_a_log_gets_lines_on_long_work_and_scoring_inside_it_takes_over(monkeypatch, caplog):
    def wait_for(text):
        deadline = time.monotonic() + 20
        while text not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.02)
        assert text in caplog.text

    caplog.set_level("INFO", "annotaudit")
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.02)
    with progress.shown():
        progress.step("Reading b.parquet", 4, 1)
        wait_for("Reading b.parquet, 25%...")
        with progress.shown(10):
            progress.advance(3)
            wait_for("Scored 3 of 10")
