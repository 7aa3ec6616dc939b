"""The app as a real process on a real terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import contextmanager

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
        wait_until(lambda: text in self.read(), text)
        self._seen = b""

    def exit_code(self):
        wait_until(lambda: self.read() is not None and self.process.poll() is not None, "the end")
        return self.process.returncode


@contextmanager
def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 45, 160, 0, 0))
    with subprocess.Popen(
        [NODEPLAN, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "45"} | environment,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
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
    with on_a_terminal("demo") as terminal:
        terminal.expect("plan hurts")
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


def test_without_a_terminal_the_app_says_what_to_use():
    ran = nodeplan("demo")
    assert (ran.code, "needs a terminal" in ran.err) == (2, True)


def test_an_unknown_sample_lists_the_real_ones():
    ran = nodeplan("demo", "gpu")
    assert (ran.code, "gpu-fleet, homelab, kind" in ran.err) == (2, True)
