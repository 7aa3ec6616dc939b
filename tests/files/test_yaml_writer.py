from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.files.diff import unified_diff
from nodeplan.files.scalars import typed
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.files.yaml_writer import dump_yaml, dump_yaml_documents

_TEXT = st.text() | st.text("01789.e_:-+xyno~<= \n#")
_DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | _TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner),
    max_leaves=10,
)


def test_the_style_is_block_with_literal_text_and_no_aliases():
    shared = ["é"]
    assert dump_yaml_documents([{"z": shared, "a": shared}, {"script": "one\ntwo\n"}]) == (
        "z:\n- é\na:\n- é\n---\nscript: |\n  one\n  two\n"
    )


@given(_DATA)
def test_both_readers_get_back_what_was_written(value):
    text = dump_yaml({"value": value})
    assert (
        yaml.safe_load(text) == typed(parse_yaml(text.encode(), Path("file"))[0].content) == {"value": value}
    )


def test_a_diff_ignores_the_order_of_keys():
    assert unified_diff({"a": 1, "b": [{"c": 1, "d": 2}]}, {"b": [{"d": 2, "c": 1}], "a": 1}) == ()
    assert unified_diff({"a": 1, "b": 2}, {"b": 3, "a": 1}) == ("@@ -1,2 +1,2 @@", "-b: 2", "+b: 3", " a: 1")
    assert unified_diff(None, {"a": 1}) == ("@@ -0,0 +1 @@", "+a: 1")
