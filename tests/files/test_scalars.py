import json
import subprocess
from pathlib import Path

import pytest

from nodeplan.files.scalars import typed
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.files.yaml_writer import dump_yaml

SPELLINGS = """
y Y n N yes YES yEs no No on On OFF true True tRUE 0 -0 +1 007 0644 0o17 0O17 089 00 0x1F 0X1f -0x1 0b11
-0b11 0b2 1_000 1__0 _1 1_ 0_8 0x_f 1.0 1.10 -1.5 +.5 .5 .5_5 ._5 5. . 1e3 1E-3 1e+3 1.5e300 1e999 1e e3 1e7
1000000.0 123456.7 0.1 0.00001 3.14159265358979 1:30 190:20:30.15 2024-01-02 2024-01-02T03:04:05Z 1.2.3
1,000 9223372036854775807 -9223372036854775808 -9223372036854775809 99999999999999999999999 inf NaN = ٣ 100m
0b-1
""".split()  # noqa: SIM905
ONLY_VALUES = ["~", "null", "NULL", "nUll", "", "18446744073709551615", "'1'", '"on"', "!!str 1", "!!int '1'"]


def read(text):
    return typed(parse_yaml(text.encode(), Path("file"))[0].content)


@pytest.fixture
def kubectl_reads(program):
    def run(spec):
        head = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"
        command = [program("kubectl"), "label", "--local", "-f", "-", "-o", "json", "a=b"]
        finished = subprocess.run(command, input=head + spec, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)["spec"]

    return run


@pytest.mark.parametrize(
    ("text", "value"),
    [("y", True), ("0644", 420), ("089", 89), ("1e3", 1000), ("1:30", "1:30"), (".inf", ".inf"), ("", None)],
)
def test_plain_scalars_have_go_yamls_meaning(text, value):
    assert repr(read(f"key: {text}")) == repr({"key": value})


def test_values_and_keys_are_read_as_kubectl_reads_them(kubectl_reads):
    lines = [f"- value: {text}" for text in [*SPELLINGS, *ONLY_VALUES]] + [
        f"- {text}: key" for text in SPELLINGS
    ]
    spec = "\n".join(["spec:", *lines, ""])
    for line, ours, theirs in zip(lines, read(spec)["spec"], kubectl_reads(spec), strict=True):
        ((key, value),), ((their_key, their_value),) = ours.items(), theirs.items()
        assert (key, isinstance(value, bool)) == (their_key, isinstance(their_value, bool)), line
        assert value == (float(their_value) if isinstance(value, float) else their_value), line


def test_kubectl_reads_written_text_back_as_text(kubectl_reads):
    spec = {text: text for text in [*SPELLINGS, *ONLY_VALUES, ".inf", "-.Inf", ".nan"]}
    assert kubectl_reads(dump_yaml({"spec": spec})) == spec
