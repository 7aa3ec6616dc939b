import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.errors import InputError
from nodeplan.files.json_reader import parse_json

_SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=6)
_KEYS = st.sampled_from(["items", "kind", "", "é"])
_VALUES = st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner), max_leaves=12)


@given(objects=st.lists(st.dictionaries(_KEYS, _VALUES), max_size=3), indent=st.sampled_from([None, "\t"]))
def test_it_reads_a_stream_of_what_the_library_writes(objects, indent):
    stream = "".join(json.dumps(each, indent=indent) for each in objects)
    assert [document.content for document in parse_json(stream, Path("f.json"))] == objects


def test_each_object_and_each_item_has_its_line():
    first, second = parse_json('{}\r\n\r\n{"items": [\r\n{},\r\n\r\n{}]}', Path("f.json"))
    assert [first.line, second.line, *second.content["items"].lines] == [1, 3, 4, 6]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ('{"a": 1,\n}', 2, "double quotes"),
        ('{"items": [\n{}', 2, "Expecting ','"),
        ('{"items": [\n{"a": 1, "a": 2}]}', 1, "the key 'a' is set twice"),
        ('{"a": NaN}', 1, "not finite"),
        ('{"a": 1e999}', 1, "not finite"),
        ('{"a": "\\ud800"}', 1, "surrogate pair"),
    ],
)
def test_a_fault_has_its_line(content, line, words):
    with pytest.raises(InputError) as refused:
        parse_json(content, Path("f.json"))
    [problem] = refused.value.problems
    assert problem.location.line == line and words in problem.message
