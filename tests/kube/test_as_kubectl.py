"""A manifest is read as kubectl reads it, or refused with its line."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from nodeplan.errors import InputError
from nodeplan.kube.object_files import parse_objects

HEAD = "apiVersion: x.io/v1\nkind: X\nmetadata: {name: m}\na: &a {k: a, ka: 1}\nb: &b {k: b, kb: 1}\n"
READ = {
    "s: {<<: *a, <<: *b}": {"k": "b", "ka": 1, "kb": 1},
    "s: {k: own, <<: *a}": {"k": "a", "ka": 1},
    "s: {<<: *a, k: own}": {"k": "own", "ka": 1},
    "s: {k: own, <<: [*a, *b], kb: 2}": {"k": "a", "ka": 1, "kb": 2},
    "s: {<<: {k: own, <<: *b}}": {"k": "b", "kb": 1},
    "s: {'<<': 1}": {"<<": 1},
    "m: &m <<\ns: {*m : 1}": {"<<": 1},
    "s: |\n  no final line break": "no final line break\n",
    "s: [y, Off, 0123, 0o17, 1e3, 1_000, 1:30, 2024-01-02]": [
        True,
        False,
        83,
        15,
        1000,
        1000,
        "1:30",
        "2024-01-02",
    ],
    "s: {a: , b: ~, ? c}": {"a": None, "b": None, "c": None},
}
REFUSED = {
    "s: {ports: 80,443}": "Quote a value that holds a comma",
    "s: [{a: [1, 2], b:1}]": "put a space after a key's colon",
    "s: {k: 1, <<: *a, k: 2}": "already set",
    "s: {<<: *a, k: 1, k: 2}": "already set",
    "s: {<<: {'y': 1}, y: 2}": "with and without quotes",
    "s: {! '<<': *a}": "tag is not supported",
    "--- {s: *a}": "no finished anchor above it in its document",
    "s: !!int abc": "not of the type",
    "s: [.inf]": "Put it in quotes",
    "s: {null: 1}": "means null",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", READ)
def test_what_is_read(text, encoding):
    [found] = parse_objects((HEAD + text).encode(encoding), Path("f.yaml"))
    assert found.content["s"] == READ[text]


@pytest.mark.parametrize("text", READ)
def test_kubectl_reads_the_same(program, text):
    command = [program("kubectl"), "patch", "--local", "--type=merge", "-p={}", "-f=-", "-o=json"]
    ran = subprocess.run(
        command, input=HEAD + text, env={"KUBECONFIG": os.devnull}, capture_output=True, text=True, check=True
    )
    assert json.loads(ran.stdout)["s"] == READ[text]


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_refused(text):
    with pytest.raises(InputError) as refused:
        parse_objects((HEAD + text).encode(), Path("f.yaml"))
    [problem] = refused.value.problems
    assert problem.location.line == 6 and REFUSED[text] in problem.message
