"""What programs can be written against: names, arguments, flags, exit codes and JSON keys.

`python surface.py`, with a release installed, prints that release's. It uses only what every release has.
"""

import contextlib
import inspect
import io
import json
import os
import tempfile
from pathlib import Path

import click

import nodeplan
from nodeplan_tui.cli import run
from nodeplan_tui.cli.commands import nodeplan as commands

SITE = Path(__file__).with_name("site")
_RUNS = [
    "validate SITE",
    "plan SITE",
    "apply SITE --yes",
    "apply SITE --yes --allow-disruption",
    "history",
    "undo --yes --allow-disruption",
    "import NEW",
    "cordon a --yes",
    "uncordon a --yes",
    "drain a --yes",
    "order SITE/settings.yaml",
]
_METHODS = {
    "Labeler": "get_labels sync_labels apply_plan apply_change",
    "Planner": "plan",
    "Journal": "find latest",
    "Inventory": "resolve",
    "LiveBackend": "open",
    "MockBackend": "from_file",
    "Backend": "close list_page get watch discover openapi patch apply evict _patch _apply _evict",
}
_MADE_BY_CALLERS = {"Change", "Journal", "Labeler", "MockBackend", "Planner", "Rollout", "Backend"}


def surface():
    return sorted({*_library(), *_flags(commands, "nodeplan"), *_outputs()})


def _library():
    for name in nodeplan.__all__:
        yield f"library {name}"
        if inspect.isfunction(thing := getattr(nodeplan, name)) or name in _MADE_BY_CALLERS:
            yield from _arguments(name, thing)
        for method in _METHODS.get(name, "").split():
            yield from _arguments(f"{name}.{method}", getattr(thing, method))
    yield f"library Backend must define {sorted(nodeplan.Backend.__abstractmethods__)}"


def _arguments(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield from (f"library {name} runs without {it.name}" for it in parameters if it.default is not it.empty)
    needed = sum(it.default is it.empty for it in parameters)
    yield from (f"library {name} needs fewer than {most}" for most in range(needed + 1, 6))
    for place, it in enumerate(parameters):
        yield (
            f"library {name}({it.name}=)"
            if it.kind is it.KEYWORD_ONLY
            else f"library {name}({place}: {it.name})"
        )


def _flags(command, path):
    yield from (f"{path} {flag}" for it in command.params for flag in it.opts if flag.startswith("-"))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield f"{path} {name}"
            yield from _flags(command.get_command(context, name), f"{path} {name}")


def _outputs():
    with tempfile.TemporaryDirectory() as folder:
        for line in _RUNS:
            words = [it.replace("SITE", str(SITE)).replace("NEW", f"{folder}/new") for it in line.split()]
            with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
                code = run([*words, "--mock", str(SITE / "state.yaml"), "-o", "json"])
            yield f"{line}: exits with {code}"
            yield from (f"{line}: {key}" for key in _keys(json.loads(out.getvalue()), ""))


def _keys(content, path):
    yield f"{path or '.'} is {type(content).__name__}"
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _keys(value, f"{path}.{key}")
    elif isinstance(content, list):
        for item in content:
            yield from _keys(item, f"{path}[]")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state
        print(*surface(), sep="\n")
