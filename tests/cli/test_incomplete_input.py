"""Input that is not all there ends in a clear error: never in a removal, a hang or a traceback."""

import os
from pathlib import Path

import pytest

from nodeplan.errors import InputError, Location
from nodeplan.files.disk import write_atomically
from tests.support.commands import SAMPLES, installed, start_nodeplan

PATTERNS = ["n", "n/**/*.yaml", "n/*/*.yaml"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "n" / "rack").mkdir(parents=True)
    (tmp_path / "n" / "rack" / "a.yaml").write_text("nodes: [{name: a}]\n")
    return tmp_path


def run(*arguments, **options):
    with start_nodeplan(*arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    return process.returncode, out + err


def validate(folder, pattern):
    (folder / "cluster.yaml").write_text(f"cluster: c\ninclude: ['{pattern}']\n")
    return run("validate", cwd=folder)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_broken_link_to_a_folder(folder, pattern):
    (folder / "n" / "sub").symlink_to("../shared")
    code, said = validate(folder, pattern)
    assert code == 2 and "n/sub: cannot be read: it is a broken link to ../shared." in said


@pytest.mark.parametrize("pattern", PATTERNS)
def test_links_that_loop(folder, pattern):
    for name in ("one", "two"):
        (folder / "n" / name).symlink_to(".")
    assert validate(folder, pattern) == (0, "c is valid: 1 node, 0 profiles.\n")


def test_a_pipe_among_the_included_files(folder):
    os.mkfifo(folder / "n" / "x.yaml")
    code, said = validate(folder, "n")
    assert code == 2 and "n/x.yaml: cannot be read: it is a pipe" in said


def test_a_pipe_in_place_of_the_clusters_file(tmp_path):
    os.mkfifo(tmp_path / "cluster.yaml")
    code, said = run("validate", tmp_path)
    assert code == 2 and "it is not a regular file" in said


def test_a_pipe_that_is_given_as_the_path_is_read_once():
    inventory = (SAMPLES / "kind" / "cluster.yaml").read_text()
    ran = installed(
        "apply", "/dev/stdin", "--yes", "--mock", SAMPLES / "kind" / "state.yaml", stdin=inventory
    )
    assert ran.code == 0, ran.err


def test_a_broken_link_to_a_kustodian_projects_nodes(tmp_path):
    (tmp_path / "cluster.yaml").write_text(
        "apiVersion: kustodian.io/v1\nkind: Cluster\nmetadata: {name: c}\n"
    )
    (tmp_path / "nodes").symlink_to("gone")
    code, said = run("validate", tmp_path)
    assert code == 2 and "nodes: cannot be read: it is a broken link" in said


def test_a_comma_in_a_flow_value(tmp_path):
    (tmp_path / "cluster.yaml").write_text("cluster: c\nnodes:\n- {name: a, annotations: {ports: 80,443}}\n")
    code, said = run("validate", cwd=tmp_path)
    assert code == 2 and "cluster.yaml:3: " in said and "Quote a value that holds a comma" in said


def test_stdin_is_closed():
    code, said = run("order", "-", preexec_fn=lambda: os.close(0))
    assert code == 2 and "stdin, which is closed" in said


def test_the_working_folder_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert str(Location(Path("/a/b.yaml"), 3)) == "/a/b.yaml:3"
    code, said = run("validate")
    assert code == 2 and "the working folder is gone" in said


def test_a_folder_to_write_to_is_a_loop_of_links(tmp_path):
    (tmp_path / "state").symlink_to("state")
    with pytest.raises(InputError, match="cannot be written: Too many levels of symbolic links"):
        write_atomically(tmp_path / "state" / "nodeplan" / "entry.json", b"", mode=0o600)
