"""Follows each guide in docs/guides from top to bottom, with the installed command.

| Fenced block | What the test does |
|---|---|
| `sh` | Runs each line in bash, answering "y". It must exit with 0, or with N if it ends in `# exits N` |
| `yaml` whose first line is `# FILE.yaml` | Writes that file |
| `text` | Finds each line in the output of the `sh` block before it. `…` stands for any text |
| any other | Nothing |

A guide about a live cluster has a module in `setups`, named after it, with `set_up(cluster, folder)` and
perhaps `check(cluster, folder)`. It runs in an empty folder, with a real server, scheduler and controllers.
`set_up` may return environment variables for the commands.
Any other guide runs beside a copy of `sample-clusters`, with no cluster.
"""

import os
import pty
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.commands import NODEPLAN, SAMPLES

GUIDES = {file.stem: file for file in sorted((Path(__file__).parents[2] / "docs/guides").glob("*.md"))}
LIVE = [file.stem.replace("_", "-") for file in sorted((Path(__file__).parent / "setups").glob("*.py"))]
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def run(command, folder, environment):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"y\n")
        ran = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=folder,
            env=environment,
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    expected = re.search(r"# exits (\d)\b", command)
    assert ran.returncode == (int(expected[1]) if expected else 0), f"$ {command}\n{ran.stdout}"
    return ran.stdout


def follow(guide, folder, *programs, **variables):
    path = [
        *(str(Path(program).parent) for program in (NODEPLAN, *programs)),
        variables.get("PATH", os.environ["PATH"]),
    ]
    environment = os.environ | variables | {"PATH": os.pathsep.join(path)}
    output = None
    for indent, language, body in _BLOCK.findall(guide):
        body = re.sub(f"(?m)^{indent}", "", body)
        if language == "sh":
            commands = body.replace("\\\n", "").splitlines()
            output = "".join(run(command, folder, environment) for command in commands)
        elif language == "yaml" and (named := re.match(r"# (\S+\.ya?ml)\n", body)):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(body)
        elif language == "text":
            for line in body.splitlines():
                pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("…"))
                assert re.search(pattern, re.sub(" +", " ", output)), f"{line!r} is not in:\n{output}"
    assert output is not None, "The guide has no command."


@pytest.mark.parametrize("name", LIVE)
def test_a_guide_on_a_real_cluster(name, busy_cluster, program, tmp_path):
    setup = import_module(f"tests.docs.setups.{name.replace('-', '_')}")
    variables = setup.set_up(busy_cluster, tmp_path) or {}
    follow(
        GUIDES[name].read_text(),
        tmp_path,
        program("kubectl"),
        KUBECONFIG=str(busy_cluster.kubeconfig),
        **variables,
    )
    if hasattr(setup, "check"):
        setup.check(busy_cluster, tmp_path)


def test_the_guides_that_need_no_cluster(tmp_path):
    for name in sorted(GUIDES.keys() - LIVE):
        shutil.copytree(SAMPLES, tmp_path / name / SAMPLES.name)
        follow(GUIDES[name].read_text(), tmp_path / name)


@pytest.mark.parametrize(
    "guide",
    [
        "```sh\nnodeplan validate\n```",
        "```sh\nnodeplan --version  # exits 1\n```",
        "```sh\nnodeplan --version\n```\n```text\nkubectl …\n```",
        "Only prose.",
    ],
)
def test_a_wrong_guide_fails(tmp_path, guide):
    with pytest.raises(AssertionError):
        follow(guide, tmp_path)
