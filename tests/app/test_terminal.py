"""The app as a real process on a real terminal."""

import fcntl
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios
from contextlib import contextmanager

import pytest

from tests.support.commands import NODEPLAN, SAMPLES, nodeplan
from tests.support.kubeconfigs import StubPlugin, write_kubeconfig
from tests.support.objects import node_object
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until


class AppTerminal(Terminal):
    def send(self, keys):
        os.write(self.descriptor, keys.encode())

    def read(self):
        return re.sub(r"\x1b\[[0-9;?<>]*[a-zA-Z]", "", self.text)

    def expect(self, text):
        """Among what came since the last one."""
        try:
            wait_until(lambda: text in self.read(), text, timeout=20)
        except AssertionError as error:
            raise AssertionError(f"{error}, after:\n{self.read()[-3000:]}") from None
        self._seen = b""

    def hang_up(self):
        """As a dropped SSH session does. The descriptor stays valid, for whoever closes it."""
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), self.descriptor)

    def exit_code(self):
        wait_until(lambda: self.read() is not None and self.process.poll() is not None, "the end")
        return self.process.returncode


@contextmanager
def on_a_terminal(*arguments, cwd=None, gets_sighup=True, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 45, 160, 0, 0))
    with subprocess.Popen(
        [NODEPLAN, *map(str, arguments)],
        cwd=cwd,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "45"} | environment,
        start_new_session=True,
        preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if gets_sighup else None,
    ) as process:
        try:
            yield AppTerminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_the_demo_hands_the_terminal_to_an_editor_and_changes_no_shipped_file(tmp_path, private_home):
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho "editing $1"; read -r tier\necho "  - {name: $tier}" >> "$2"\n')
    editor.chmod(0o755)
    shipped = (SAMPLES / "kind" / "cluster.yaml").read_text()
    with on_a_terminal("demo", "kind", VISUAL=str(editor)) as terminal:
        terminal.expect("No pod is hurt")
        terminal.send("e")
        terminal.expect("editing +22")
        terminal.send("typed-in-the-editor\n")
        terminal.expect("1 missing")
        terminal.send("\x03")
        assert terminal.exit_code() == 0
    assert (SAMPLES / "kind" / "cluster.yaml").read_text() == shipped
    assert list(private_home.iterdir()) == []


def test_keys_that_arrive_in_one_burst_go_where_they_were_meant():
    with on_a_terminal("demo", "gpu-fleet") as terminal:
        terminal.expect("plan harms")
        terminal.send("/drifted storage\rjr")
        terminal.expect("Drain: db-b01")


def test_a_credential_plugin_that_prompts_gets_the_terminal(cluster, tmp_path):
    cluster.add_nodes(node_object("behind-a-prompt"))
    plugin = StubPlugin(tmp_path, 'printf "Code: " >&2; read -r code; issue "$code-token"')
    server = {"server": cluster.server, "certificate-authority": str(cluster.ca_file)}
    write_kubeconfig(tmp_path / "config", server, plugin.user("Always"))
    with on_a_terminal("ui", tmp_path, "--kubeconfig", tmp_path / "config") as terminal:
        terminal.expect("Code: ")
        terminal.send("product\n")
        terminal.expect("behind-a-prompt")
        terminal.send("q")
        assert terminal.exit_code() == 0


RESTORED = ("\x1b[?1049l", "\x1b[?25h", "\x1b[?1000l")
"""The normal screen, the cursor, and no mouse reports."""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal_and_exits_with_2(number):
    with on_a_terminal("demo", "kind") as terminal:
        terminal.expect("kind-worker3")
        terminal.process.send_signal(number)
        assert terminal.exit_code() == 2
        assert all(code in terminal.text for code in RESTORED)
        assert "Interrupted." in terminal.read()


@pytest.mark.parametrize("how", ["ctrl+c", "SIGTERM", "hang-up"])
def test_an_interrupted_apply_says_what_it_did_and_finishes_its_journal(inventory, state, how):
    with on_a_terminal("ui", inventory, "--mock", state([*map(node_object, "abc")])) as terminal:
        terminal.expect("3 drifted")
        terminal.send("a")
        terminal.expect("Nodes at a time")
        terminal.send("\x1b[Z\x1b[Z1\t600\t\t\r")
        terminal.expect("applied")
        if how == "hang-up":
            terminal.hang_up()
            assert terminal.process.wait(60) == 2
        else:
            terminal.send("\x03") if how == "ctrl+c" else terminal.process.terminate()
            assert terminal.exit_code() == 2
            assert "Run the command again to finish" in terminal.text.rpartition(RESTORED[0])[2]
    assert "1 applied, 2 skipped" in nodeplan("history").out


def test_the_app_ends_when_its_terminal_is_gone_and_no_signal_says_so():
    with on_a_terminal("demo", "kind", gets_sighup=False) as terminal:
        terminal.expect("kind-worker3")
        terminal.hang_up()
        assert terminal.process.wait(20) == 2


def test_the_app_outlives_its_working_folder(inventory, state):
    mock = state([node_object("a")])
    with on_a_terminal("--mock", mock, cwd=inventory.parent) as terminal:
        terminal.expect("1 drifted")
        shutil.rmtree(inventory.parent)
        terminal.expect("Apply is off")
        inventory.parent.mkdir()
        inventory.write_text("cluster: back-again\n")
        terminal.expect("back-again")
        terminal.send(":q\r")
        assert terminal.exit_code() == 0


def test_latin_1_output_gets_a_line_that_asks_for_utf_8():
    with on_a_terminal("demo", PYTHONIOENCODING="latin-1") as terminal:
        assert terminal.exit_code() == 2
        assert "needs a terminal that takes UTF-8" in terminal.read()


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        (["--node", "a", "--node", "bb"], "error: There is no node 'bb'."),
        (["--node", "a", "-l", "zone=x"], "error: No node that --node names matches the selector zone=x."),
    ],
)
def test_a_scope_that_names_no_such_node_is_refused(inventory, state, scope, message):
    mock = state([node_object("a"), node_object("b", {"zone": "x"})])
    with on_a_terminal("ui", inventory, "--mock", mock, *scope) as terminal:
        assert terminal.exit_code() == 2
        assert message in terminal.read()


def test_without_a_terminal_the_app_says_what_to_use():
    ran = nodeplan("demo")
    assert (ran.code, "needs a terminal" in ran.err) == (2, True)


def test_an_unknown_sample_lists_the_real_ones():
    ran = nodeplan("demo", "gpu")
    assert (ran.code, "gpu-fleet, homelab, kind" in ran.err) == (2, True)
