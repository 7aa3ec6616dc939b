"""Past a limit, every reader refuses in one line: as a real process, whose memory is capped."""

import resource
import tracemalloc
from itertools import cycle
from pathlib import Path

import pytest

from nodeplan.errors import InputError
from nodeplan.files import yaml_reader
from nodeplan.files.disk import MEBIBYTE
from tests.support.commands import SAMPLES, nodeplan, start_nodeplan


def multiplied(first, levels):
    lines = [f"a0: &a0 {first}"]
    lines += [f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 10)}]" for level in range(levels)]
    return "\n".join(lines)


PAST_A_LIMIT = {
    "lists": (lambda: "a: " + "[" * 200_000, "deeper than the limit of 100 levels"),
    "blocks": (lambda: "- " * 200_000, "deeper than the limit of 100 levels"),
    "json": (lambda: '{"a":' * 200_000, "deeper than the limit of 100 levels"),
    "nested aliases": (
        lambda: "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "deeper than the limit of 100 levels",
    ),
    "aliased values": (lambda: multiplied("x", 12), "more than the limit of 5,000,000 values"),
    "aliased text": (lambda: multiplied("x" * 100_000, 5), "past the limit of 256,000,000 characters"),
}
READERS = {
    "inventory": ["validate"],
    "manifest": ["order"],
    "mock": ["plan", SAMPLES / "kind", "--mock"],
}


def refusal_under_a_cap(*arguments, mebibytes=1024):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MEBIBYTE,) * 2)

    with start_nodeplan(*arguments, preexec_fn=cap) as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out, err.count("\n")) == (2, "", 1), err
    return err


@pytest.mark.parametrize(("kind", "reader"), list(zip(PAST_A_LIMIT, cycle(READERS))))
def test_nesting_and_aliases_under_a_cap(tmp_path, reader, kind):
    text, words = PAST_A_LIMIT[kind]
    (tmp_path / "f.yaml").write_text(text())
    assert words in refusal_under_a_cap(*READERS[reader], tmp_path / "f.yaml")


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_every_reader_has_every_limit(tmp_path, reader, kind):
    text, words = PAST_A_LIMIT[kind]
    (tmp_path / "f.yaml").write_text(text())
    ran = nodeplan(*READERS[reader], tmp_path / "f.yaml")
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1) and words in ran.err


@pytest.mark.parametrize("reader", READERS)
def test_a_file_that_is_too_large(tmp_path, reader):
    with (tmp_path / "f.yaml").open("wb") as sparse:
        sparse.truncate(4096 * MEBIBYTE)
    limit = "1,536 MiB" if reader == "mock" else "64 MiB"
    assert limit in refusal_under_a_cap(*READERS[reader], tmp_path / "f.yaml")


def test_too_many_values_are_counted_before_they_take_memory(monkeypatch):
    monkeypatch.setattr(yaml_reader, "MOST_VALUES", 50_000)
    content = b"[" + b"[]," * 50_001 + b"]"
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="more than the limit"):
            yaml_reader.parse_yaml(content, Path("f.yaml"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < MEBIBYTE


def test_a_file_within_the_limits_but_past_the_cap(tmp_path):
    (tmp_path / "f.yaml").write_text("[" + "{a: b}," * 200_000 + "]")
    assert "needs more memory" in refusal_under_a_cap("validate", tmp_path / "f.yaml", mebibytes=80)
