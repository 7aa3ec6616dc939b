import asyncio
import io
import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from nodeplan.cluster.backend.errors import Unauthorized
from nodeplan.kube.resources import NODES
from tests.support.fault_proxy import answer
from tests.support.kubeconfigs import PLUGIN_VERSION, QUICK, StubPlugin, write_kubeconfig
from tests.support.waiting import eventually, wait_until

NEEDS_INPUT = 'case "$KUBERNETES_EXEC_INFO" in *true*) issue t;; *) echo "no input" >&2; exit 1;; esac'
APP = """
import asyncio
from textual.app import App
from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig
from nodeplan.kube.resources import NODES

class Busy(App):
    def on_mount(self):
        self.set_interval(0.005, self.bell)
        self.run_worker(self.read())

    async def read(self):
        async with LiveBackend(Kubeconfig.load().connection(), terminal=self.suspend) as backend:
            try:
                self.exit(await backend.get(NODES, "a"))
            except BackendError as error:
                self.exit(error)

print("result:", Busy().run())
"""


class Terminal:
    """Counts the times it was taken. Like Textual's, it is not given back after an exception."""

    taken = returned = 0

    @contextmanager
    def __call__(self):
        self.taken += 1
        yield
        self.returned += 1


async def test_a_plugin_gets_its_arguments_environment_and_cluster(connect, stub, stub_entry, tmp_path):
    plugin = StubPlugin(tmp_path, 'issue "$1-$REGION"')
    user = plugin.user(args=["a b;c"], env=[{"name": "REGION", "value": "eu"}], provideClusterInfo=True)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"port": 8}}
    await connect(user, {"extensions": [extension]}).get(NODES, "a")
    assert stub.requests()[0].headers["Authorization"] == "Bearer a b;c-eu"
    assert plugin.runs() == [{"interactive": False, "cluster": stub_entry | {"config": {"port": 8}}}]


async def test_an_absent_plugin_shows_its_install_hint(connect, tmp_path):
    user = StubPlugin(tmp_path).user("Always", command="./absent", installHint="Install it with brew.")
    terminal = Terminal()
    with pytest.raises(Unauthorized, match=r"absent cannot be run: No such file.*\nInstall it with brew"):
        await connect(user, terminal=terminal).get(NODES, "a")
    assert terminal.returned == 1


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ("SECRET", "did not print an ExecCredential"),
        ('{"apiVersion": "v0", "status": {"token": "SECRET"}}', "answered in v0"),
        (f'{{"apiVersion": "{PLUGIN_VERSION}", "status": {{}}}}', "neither a token nor a certificate"),
        (
            f'{{"apiVersion": "{PLUGIN_VERSION}", "status": {{"clientKeyData": "SECRET"}}}}',
            "without the other",
        ),
    ],
)
async def test_a_bad_answer_is_refused_and_not_quoted(connect, stub, tmp_path, printed, message):
    with pytest.raises(Unauthorized, match=message) as raised:
        await connect(StubPlugin(tmp_path, f"echo '{printed}'").user()).get(NODES, "a")
    assert "SECRET" not in str(raised.value)
    assert not stub.requests()


@pytest.mark.parametrize("ending", ["timeout", "close"])
async def test_a_plugin_that_hangs_is_stopped_with_its_children(connect, tmp_path, ending):
    # The pipe reads as ended once no process holds its other end.
    os.mkfifo(tmp_path / "alive")
    with io.FileIO(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)) as alive:
        plugin = StubPlugin(tmp_path, f"(echo; sleep 600) > '{tmp_path}/alive' & wait")
        backend = connect(
            plugin.user(), settings=replace(QUICK, plugin_timeout=2 if ending == "timeout" else 600)
        )
        request = asyncio.create_task(backend.get(NODES, "a"))
        await eventually(lambda: alive.read(1))
        if ending == "timeout":
            with pytest.raises(Unauthorized, match="did not finish in time"):
                await request
        else:
            request.cancel()
            await backend.close()
        await eventually(lambda: alive.read(1) == b"", "the plugin's child to end")


@pytest.mark.parametrize(
    ("mode", "script", "interactive", "taken"),
    [
        ("Never", "issue t", [False], 0),
        ("IfAvailable", "issue t", [False], 0),
        ("IfAvailable", "echo 'a warning' >&2; issue t", [False], 0),
        ("IfAvailable", NEEDS_INPUT, [False, True], 1),
        ("Never", "[ $RUN = 2 ] && issue t || ! echo 'cannot open /dev/tty' >&2", [False, False], 1),
        ("Always", "issue t", [True], 1),
    ],
)
async def test_the_terminal_is_taken_only_when_needed(connect, tmp_path, mode, script, interactive, taken):
    plugin, terminal = StubPlugin(tmp_path, script), Terminal()
    await connect(plugin.user(mode), terminal=terminal).get(NODES, "a")
    assert [run["interactive"] for run in plugin.runs()] == interactive
    assert terminal.taken == terminal.returned == taken


async def test_a_plugin_that_shows_an_address_and_waits_is_seen(connect, tmp_path, capfd):
    @contextmanager
    def sign_in():
        assert not capfd.readouterr().err
        (tmp_path / "signed-in").touch()
        yield

    script = f"echo 'Enter code ABCD' >&2; until [ -e '{tmp_path}/signed-in' ]; do sleep 0.02; done; issue t"
    plugin = StubPlugin(tmp_path, script)
    await connect(plugin.user("Never"), terminal=sign_in).get(NODES, "a")
    assert (capfd.readouterr().err, len(plugin.runs())) == ("Enter code ABCD\n", 1)


async def test_a_credential_that_never_worked_is_asked_for_again_on_the_terminal(connect, stub, tmp_path):
    plugin = StubPlugin(tmp_path)
    stub.on("GET", "", answer(401))
    await connect(plugin.user("IfAvailable"), terminal=Terminal()).get(NODES, "a")
    assert [run["interactive"] for run in plugin.runs()] == [False, True]


@pytest.mark.parametrize(("mode", "taken"), [("Never", 0), ("IfAvailable", 1)])
async def test_a_lasting_failure_does_not_keep_taking_the_terminal(connect, tmp_path, mode, taken):
    plugin, terminal = StubPlugin(tmp_path, "echo 'Run sso login' >&2; exit 1"), Terminal()
    backend = connect(plugin.user(mode), settings=replace(QUICK, refresh_cooldown=0), terminal=terminal)
    for _ in range(3):
        with pytest.raises(Unauthorized, match="Run sso login"):
            await backend.get(NODES, "a")
    assert terminal.taken == terminal.returned == taken


async def test_a_prompt_that_nobody_answers_times_out(connect, tmp_path):
    plugin, terminal = StubPlugin(tmp_path, "exec sleep 600"), Terminal()
    backend = connect(plugin.user("Always"), settings=replace(QUICK, prompt_timeout=0.1), terminal=terminal)
    with pytest.raises(Unauthorized, match="did not finish in time"):
        await backend.get(NODES, "a")
    assert terminal.returned == 1


async def test_a_plugin_that_must_prompt_is_not_run_without_a_terminal(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    plugin = StubPlugin(tmp_path)
    with pytest.raises(Unauthorized, match="needs a terminal"):
        await connect(plugin.user("Always")).get(NODES, "a")
    assert not plugin.runs()


@pytest.mark.parametrize(
    ("typed", "result", "sent"),
    [(b"hunter2\n", b"result: b'{}'", ["Bearer hunter2"]), (b"\x03", b"was interrupted", [])],
    ids=["password", "ctrl-c"],
)
def test_a_running_app_lends_its_real_terminal(stub, stub_entry, tmp_path, typed, result, sent):
    # The pause is long enough for the app to fill its output queue, were it left running.
    plugin = StubPlugin(tmp_path, "[ -t 0 ] || exit 1; sleep 0.5; printf 'Password: ' >&2; read p; issue $p")
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", stub_entry, plugin.user("IfAvailable"))
    keyboard, terminal = pty.openpty()
    app = subprocess.Popen(
        [sys.executable, "-c", f"import os; os.login_tty({terminal})\n{APP}"],
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        pass_fds=[terminal],
    )
    screen = bytearray()

    def shows(text):
        with suppress(OSError):
            if select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 65536))
        return text in screen

    try:
        wait_until(lambda: shows(b"Password: "), "the prompt")
        os.write(keyboard, typed)
        wait_until(lambda: shows(result), "the result")
    finally:
        app.kill()
        app.wait()
        os.close(keyboard)
        os.close(terminal)
    assert [seen.headers["Authorization"] for seen in stub.requests()] == sent
