import ast
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import nodeplan

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "library.md").read_text()


def output_of(code):
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)


def test_the_documented_example_prints_what_the_page_says():
    code, printed = re.findall(r"(?s)```\w+\n(.*?)```", PAGE)
    assert output_of(code) == printed


def test_the_names_are_those_documented_and_those_that_type_checkers_see():
    tables = re.findall(r"(?s)\| Name \| Use \|\n(.*?)\n\n", PAGE + "\n")
    assert sorted(re.findall(r"(?m)^\| `(\w+)", "\n".join(tables))) == sorted(nodeplan.__all__)
    imports = [
        it for it in ast.walk(ast.parse(Path(nodeplan.__file__).read_text())) if type(it) is ast.ImportFrom
    ]
    typed = {name.name: it.module for it in imports if it.module.startswith("nodeplan") for name in it.names}
    assert {name: getattr(import_module(module), name) for name, module in typed.items()} == {
        name: getattr(nodeplan, name) for name in dir(nodeplan)
    }
    with pytest.raises(AttributeError, match="Labeller"):
        _ = nodeplan.Labeller


def test_nothing_is_loaded_before_it_is_used_and_no_interface_ever():
    loaded = "print(*sorted(it for it in sys.modules if it.startswith({})))"
    assert output_of(f"import sys, nodeplan; {loaded.format(('nodeplan',))}") == "nodeplan\n"
    heavy = ("textual", "rich", "click", "kubernetes", "nodeplan_tui")
    assert output_of(f"import sys; from nodeplan import *; {loaded.format(heavy)}") == "\n"
