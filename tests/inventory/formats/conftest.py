from textwrap import dedent

import pytest

from nodeplan.errors import InputError
from nodeplan.inventory.load import load_inventory


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    """So that messages name files by their short paths."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return path

    return write_file


@pytest.fixture
def load(write):
    """Opens a `cluster.yaml` in which this text starts on line 2."""
    return lambda text: load_inventory(write("cluster.yaml", "cluster: prod\n" + dedent(text).lstrip("\n")))


@pytest.fixture
def refusal(load):
    def lines_of_the_error(text):
        with pytest.raises(InputError) as refused:
            load(text)
        return str(refused.value).split("\n")

    return lines_of_the_error
