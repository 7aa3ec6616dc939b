"""`apply` as a real process on a pseudo-terminal."""

import json
import os
import pty
import signal
from contextlib import contextmanager

import pytest

from tests.cli.mock_site import mock_site
from tests.support.commands import nodeplan, start_nodeplan
from tests.support.objects import node_object
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

QUESTION = "Apply to the context mock (mock, mock://mock)? [y/N]"


@contextmanager
def asked(folder, *options):
    """An apply of three nodes that has come to its question. Its stdout is a pipe."""
    site = mock_site(folder, map(node_object, "abc"), {name: {"labels": {"x": "1"}} for name in "abc"})
    ours, theirs = pty.openpty()
    with start_nodeplan("apply", *site, *options, stdin=theirs, stderr=theirs) as process:
        try:
            terminal = Terminal(ours, process)
            wait_until(lambda: QUESTION in terminal.text, "the question")
            yield terminal
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_progress_shows_on_the_terminal_and_stays_out_of_the_results(tmp_path):
    with asked(tmp_path) as terminal:
        os.write(terminal.descriptor, b"y\n")
        out, _ = terminal.process.communicate(timeout=60)
        assert terminal.process.returncode == 0
        for words in ("Reading the inventory", "Applying  [", "1/3", "3/3"):
            assert words in terminal.text
    assert out.endswith("Result: 3 node changes applied.\n") and "Applying" not in out


@pytest.mark.parametrize("keys", [b"\n", b"n\n", b"\x04", None], ids=["enter", "no", "ctrl+d", "ctrl+c"])
def test_anything_but_yes_changes_nothing(tmp_path, keys):
    with asked(tmp_path) as terminal:
        if keys:
            os.write(terminal.descriptor, keys)
        else:
            terminal.process.send_signal(signal.SIGINT)
        assert terminal.process.wait(60) == 2
        assert "Traceback" not in terminal.text and "unexpected" not in terminal.text
    assert nodeplan("history").out == ""


def test_a_signal_at_the_question_still_prints_the_json(tmp_path):
    with asked(tmp_path, "-o", "json") as terminal:
        terminal.process.terminate()
        out, _ = terminal.process.communicate(timeout=60)
        assert terminal.process.returncode == 2 and "Nothing was changed." in terminal.text
    assert json.loads(out)["skipped"] == 3
