from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.errors import InputError
from nodeplan.files.yaml_reader import parse_yaml, peek_text


def parsed(text):
    return [document.content for document in parse_yaml(text.encode(), Path("f.yaml"))]


_TREES = st.recursive(
    st.text(max_size=6),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab: #"), inner),
    max_leaves=12,
)


@given(tree=_TREES, flow=st.booleans())
def test_it_reads_what_pyyaml_writes(tree, flow):
    shared = {"once": tree, "again": tree}
    assert parsed(yaml.safe_dump(shared, default_flow_style=flow)) == [shared]


def test_own_keys_beat_merged_ones_and_the_first_merged_beats_the_later():
    [content] = parsed("a: &a {x: a, y: a}\nb: &b {x: b, y: b, z: b}\nc: {y: own, <<: [*a, *b]}\n")
    assert content["c"] == {"x": "a", "y": "own", "z": "b"}
    assert content["c"].lines == {"x": 1, "y": 3, "z": 2}


def test_empty_documents_are_left_out_and_lines_count_through_the_file():
    [document] = parse_yaml(b"---\n# only a comment\n---\nnull\n---\na:\n  - x\n  - y\n---\n", Path("f.yaml"))
    assert (document.line, document.at("a", 1).line) == (6, 8)


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b"a:\n\tb: hunter2\n", 2, "Indent with spaces, not tabs"),
        (b"a: b\nc: hunter2: x\n", 2, "quote a value that holds ': '"),
        (b"a:\xc2\xa0hunter2\nb: c\n", 2, "Line 1 holds a no-break space"),
        (b"a: 'hunter2\n", 2, "Close the quote. Is the file cut short?"),
        (b"a: [hunter2\n", 2, "Close the bracket"),
        (b"a: b\nc: !hunter2\n", 2, "Quote a value that starts with '!'"),
        (b"a: ! hunter2\n", 1, "Quote a value that starts with '!'"),
        (b"a: !!python/object/apply:os.getcwd []\n", 1, "this YAML tag is not supported"),
        (b"a: b\nc: *hunter2\n", 2, "Quote a value that starts with '*'"),
        (b"a: &hunter2 [*hunter2]\n", 1, "no finished anchor above it"),
        (b"a: {{hunter2}}\n", 1, "Quote a value that starts with '{' or '['"),
        (b"a: b\n<<: hunter2\n", 2, "'<<' takes a mapping"),
        (b"a: b\nc: hunter2\xe9\n", 2, "save the file as UTF-8"),
        (b"a: b\nc: d\na: hunter2\n", 3, "the key 'a' is already set on line 1"),
    ],
)
def test_a_fault_has_its_line_and_fix_and_quotes_no_value(content, line, words):
    with pytest.raises(InputError) as refused:
        parse_yaml(content, Path("f.yaml"))
    [problem] = refused.value.problems
    assert problem.location.line == line
    assert words in problem.message and "hunter2" not in problem.message


@pytest.mark.parametrize(
    ("text", "peeked"),
    [
        ("cluster: a\ncontext: prod\n", "prod"),
        ("---\n---\n'context': \"1.10\"\n", "1.10"),
        ('"\\x63ontext": prod\n', "prod"),
        ("<<: {context: prod}\n", "prod"),
        ("context: prod\nnodes: [broken\n", "prod"),
        ("cluster: a\n", ""),
        ("ssh: {context: inner}\n---\ncontext: later\n", ""),
        ("context:\n", None),
        ("context: [prod]\n", None),
        ("a: [\ncontext: prod\n", None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_peeking_at_one_key(tmp_path, text, peeked, encoding):
    (tmp_path / "f.yaml").write_text(text, encoding)
    assert peek_text(tmp_path / "f.yaml", "context") == peeked
