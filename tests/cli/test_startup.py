"""The program as a whole: what it imports, how it is called, and how it ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nodeplan_tui.cli import run
from tests.support.commands import NODEPLAN, SAMPLES, nodeplan, start_nodeplan

KIND = SAMPLES / "kind"


@pytest.fixture
def on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(NODEPLAN).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("arguments", [["--help"], ["plan", "--help"], ["validate", SAMPLES / "gpu-fleet"]])
def test_neither_the_app_nor_a_client_is_imported(arguments):
    with start_nodeplan(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        _, log = process.communicate(timeout=60)
    assert process.returncode == 0
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.split("\n")}
    assert "click" in packages
    assert not packages & {"textual", "rich", "kubernetes", "aiohttp", "boto3"}


def test_it_runs_as_a_kubectl_plugin(program, on_the_path):
    command = [program("kubectl"), "nodeplan", "plan", KIND, "--mock", KIND / "state.yaml"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout) == (1, nodeplan(*command[2:]).out)


@pytest.mark.parametrize(
    ("typed", "completed"), [("unc", "uncordon"), ("apply --allow", "--allow-disruption")]
)
def test_bash_completes_commands_and_options(on_the_path, typed, completed):
    script = f"""
        eval "$(nodeplan completion bash)"
        COMP_WORDS=(nodeplan {typed}) COMP_CWORD={len(typed.split())}
        _nodeplan_completion nodeplan
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True) == f"{completed}\n"


def test_shared_options_may_come_before_the_command():
    mock = ["--mock", KIND / "state.yaml", "-o", "json"]
    assert nodeplan(*mock, "plan", KIND).json == nodeplan("plan", KIND, *mock).json


def test_a_mistyped_command_gets_the_near_one():
    ran = nodeplan("aply")
    assert ran.code == 2 and "Did you mean 'apply'?" in ran.err


@pytest.mark.parametrize(
    ("error", "said"), [(KeyError("x"), "unexpected KeyError"), (KeyboardInterrupt(), "Interrupted.")]
)
def test_a_bug_or_ctrl_c_is_never_taken_for_changes_found(monkeypatch, capsys, error, said):
    def fail(*_):
        raise error

    monkeypatch.setattr("nodeplan.operations.validate.validate_files", fail)
    assert run(["validate", str(KIND)]) == 2
    err = capsys.readouterr().err
    assert said in err and "Traceback" not in err


def test_nor_is_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with start_nodeplan("plan", KIND, "--mock", KIND / "state.yaml", stdout=writing) as process:
        os.close(writing)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 2 and "Traceback" not in err


def test_the_first_paint_waits_for_neither_pydantic_nor_the_client():
    script = "import sys, nodeplan_tui.app.shell; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "textual" in loaded and not loaded & {"pydantic", "kubernetes", "aiohttp"}
