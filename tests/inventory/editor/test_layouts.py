"""The exact text after an edit, for each way that an entry can be written."""

import json

import pytest

from nodeplan.errors import NodeplanError
from nodeplan.inventory.editor.editor import edit_nodes, edit_profile
from nodeplan.inventory.editor.edits import SetValue
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.editor.typed import typed

HEAD = "# Héad 😀\ncluster: c\nlabel_prefix: x.io\nprofiles:\n  web: {labels: {tier: web}}\nnodes:\n"
BLOCK = "- name: a\n  labels:\n    p: 1  # one\n    # about q\n    q: 2\n\n# the end\n"
LINES = "- name: a\n  labels: {\n    p: 1,  # one\n    q: 2\n  }\n"
NOTE = "- name: a\n  annotations:\n    note: |\n      one\n      two\n\n- name: b\n"
TAINTS = "- name: a\n  taints:\n  - key: k\n    effect: NoSchedule\n"

CASES = [
    (BLOCK, "p=x", BLOCK.replace("p: 1", "p: x")),
    (BLOCK, "r=x", BLOCK.replace("q: 2\n", "q: 2\n    r: x\n")),
    (BLOCK, "p-", BLOCK.replace("    p: 1  # one\n", "")),
    (BLOCK, "p-;q-", "- name: a\n    # about q\n\n# the end\n"),
    (BLOCK, "profile web", BLOCK.replace("name: a\n", "name: a\n  profile: web\n")),
    ("- name: a\n", "p=1.10;/no=", '- name: a\n  labels:\n    p: "1.10"\n    /no: ""\n'),
    ("- name: a\n  labels: # later\n", "p=x", "- name: a\n  labels: # later\n    p: x\n"),
    ("- name: a\n  labels: # ours\n    p: x\n", "p-", "- name: a\n  # ours\n"),
    ("- name: a\n  labels: ~\n", "p=x", "- name: a\n  labels:\n    p: x\n"),
    ("- name: a\n  labels: {}\n", "p=x", "- name: a\n  labels: {p: x}\n"),
    ("- name: a\n  labels:\n    p:  # bare\n", "p=x", "- name: a\n  labels:\n    p: x  # bare\n"),
    ("- profile: web\n  name: a\n", "profile", "- name: a\n"),
    ("-   name: a\n", "profile web", "-   name: a\n    profile: web\n"),
    ("- {name: a}  # c\n", "p=x;profile web", "- {name: a, profile: web, labels: {p: x}}  # c\n"),
    ("- { name: a, labels: { p: x } }\n", "q=z", "- { name: a, labels: { p: x, q: z } }\n"),
    ("- { name: a, labels: { p: x } }\n", "p-", "- { name: a }\n"),
    ("- {name: a, labels: {p: x}}\n", "p-;q=z", "- {name: a, labels: {q: z}}\n"),
    ("- {name: a, labels: {p: , q: }}\n", "p=x;q=z", "- {name: a, labels: {p: x , q: z }}\n"),
    ("- {name: a, labels: {x.io/p: 'v'}}\n", "p=x", "- {name: a, labels: {x.io/p: 'x'}}\n"),
    ('- {name: a, labels: {"p": "v"}}\n', "x.io/p=x", '- {name: a, labels: {"p": "x"}}\n'),
    ("- {name: a, labels: {p: 'v'}}\n", "q=True", "- {name: a, labels: {p: 'v', q: 'True'}}\n"),
    ("- {name: a}\n", "annotation k=a, b", '- {name: a, annotations: {k: "a, b"}}\n'),
    (LINES, "r=x", LINES.replace("q: 2\n", "q: 2,\n    r: x\n")),
    (LINES, "q-", "- name: a\n  labels: {\n    p: 1  # one\n  }\n"),
    (LINES, "p-", "- name: a\n  labels: {\n    q: 2\n  }\n"),
    (NOTE, "annotation note=x", "- name: a\n  annotations:\n    note: x\n\n- name: b\n"),
    (NOTE, "annotation k=x", NOTE.replace("two\n", "two\n    k: x\n")),
    (NOTE.replace("|", "|+"), "annotation k=x", NOTE.replace("|", "|+").replace("\n\n", "\n\n    k: x\n")),
    (TAINTS, "taint k=v:NoSchedule", TAINTS + "    value: v\n"),
    (TAINTS, "taint k:NoExecute", TAINTS + "  - key: k\n    effect: NoExecute\n"),
    (TAINTS, "taint k:NoSchedule-", "- name: a\n"),
    ("- name: a\n", "taint k=v:NoExecute", "- name: a\n  taints:\n  - k=v:NoExecute\n"),
    ("- {name: a, taints: [k:NoExecute]}\n", "taint k=v:NoExecute", "- {name: a, taints: [k=v:NoExecute]}\n"),
    ("- {name: a, labels: {p: &unused v}}\n", "p=x", "- {name: a, labels: {p: &unused x}}\n"),
    ("- {name: &n a, labels: {p: *n}}\n", "p=x", "- {name: &n a, labels: {p: x}}\n"),
    (
        "- {name: b, labels: &l {p: v}}\n- {name: a, labels: {<<: *l}}\n",
        "p=x",
        "- {name: b, labels: &l {p: v}}\n- {name: a, labels: {<<: *l, p: x}}\n",
    ),
    ("", "profile web", "  - name: a\n    profile: web\n"),
    ("- {name: b}\n# the end\n", "p=x", "- {name: b}\n- {name: a, labels: {p: x}}\n# the end\n"),
    ("-  name: b\n", "profile web", "-  name: b\n-  name: a\n   profile: web\n"),
]
SAVED_AS = {
    "lf": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.removesuffix("\n"),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("before", "lines", "after"), CASES)
def test_only_the_edit_changes(opened, saved, before, lines, after):
    inventory = opened(saved(HEAD + before))
    edit_nodes(inventory, {"a": typed(inventory, *lines.split(";"))})
    assert inventory.file.read_bytes().decode() == saved(HEAD + after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "profiles:\n    web:\n    db:\n",
            "profiles:\n    web:\n        labels:\n            p: x\n    db:\n",
        ),
        ("profiles:\n  web: {}  # c\n", "profiles:\n  web:  # c\n    labels:\n      p: x\n"),
        ("profiles: {web: {}, db: {}}\n", "profiles: {web: {labels: {p: x}}, db: {}}\n"),
        ("profiles:\n  web:\n    taints: []\n", "profiles:\n  web:\n    taints: []\n    labels: {p: x}\n"),
        ("---\n---\nprofiles: {web: {}}\n", "---\n---\nprofiles: {web: {labels: {p: x}}}\n"),
    ],
)
def test_a_profile_is_edited_in_place(opened, before, after):
    inventory = opened("cluster: c\n" + before)
    edit_profile(inventory, "web", typed(inventory, "p=x"))
    assert inventory.file.read_text() == "cluster: c\n" + after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  web:  # c\n    labels:\n      p: x\n", "  web: {}  # c\n"),
        ("  web:\n    labels: {p: x}", "  web: {}"),
        ("  web: {labels: {p: x}}\n", "  web: {}\n"),
        ("  web:\n    taints:\n    labels: {p: x}", "  web:\n    taints:\n"),
        (
            "  web:\n    labels: {\n      # c\n      p: x\n    }\n",
            "  web:\n    labels: {\n      # c\n    }\n",
        ),
    ],
)
def test_an_emptied_profile_does_not_look_cut_short(opened, before, after):
    inventory = opened("cluster: c\nprofiles:\n" + before)
    edit_profile(inventory, "web", typed(inventory, "p-"))
    assert inventory.file.read_text() == "cluster: c\nprofiles:\n" + after


@pytest.mark.parametrize("before", ["", "nodes: []\n", "nodes: null\n"])
def test_the_first_entry_starts_a_block_list(opened, before):
    inventory = opened("cluster: c\n" + before)
    edit_nodes(inventory, {"a": typed(inventory, "p=x")})
    assert inventory.file.read_text() == "cluster: c\nnodes:\n  - name: a\n    labels:\n      p: x\n"


def test_an_edit_to_the_last_entry_stays_with_it_when_another_is_added(opened):
    inventory = opened("cluster: c\nnodes:\n  - name: a")
    edit_nodes(inventory, {name: typed(inventory, f"p={name}") for name in "ba"})
    entries = "".join(f"\n  - name: {name}\n    labels:\n      p: {name}" for name in "ab")
    assert inventory.file.read_text() == f"cluster: c\nnodes:{entries}"


@pytest.mark.parametrize("indent", [None, 2])
def test_json_stays_json(opened, indent):
    inventory = opened(
        json.dumps({"cluster": "c", "nodes": [{"name": "a", "labels": {"p": "v"}}]}, indent=indent)
    )
    edit_nodes(inventory, {name: typed(inventory, "p-", "taint k:NoExecute") for name in "ab"})
    nodes = [{"name": name, "taints": ["k:NoExecute"]} for name in "ab"]
    assert json.loads(inventory.file.read_text()) == {"cluster": "c", "nodes": nodes}


@pytest.mark.parametrize(
    "value", ["two\nlines\n", "\x1b[2J", "a: b # c", "it's", " padded ", "\u2028", "null"]
)
def test_any_annotation_reads_back_as_it_was_given(opened, value):
    inventory = opened("cluster: c\nnodes:\n- name: a\n  annotations: {k: 'v'}\n- name: b\n")
    edit_nodes(inventory, {name: [SetValue(Field.ANNOTATION, "k", value)] for name in "ab"})
    nodes = load_inventory(inventory.file).nodes.values()
    assert [node.values[Field.ANNOTATION]["k"].value for node in nodes] == [value, value]


@pytest.mark.parametrize(
    ("entries", "line", "at"),
    [
        ("- {name: b, labels: &l {p: v}}\n- {name: a, labels: *l}\n", "p=x", 8),
        ("- {name: a, labels: &l {p: v}}\n- {name: b, labels: *l}\n", "p=x", 7),
        ("- {name: a, labels: &l {p: v}}\n- {name: b, labels: *l}\n", "p-", 7),
        ("- {name: a, labels: {p: &v v}}\n- {name: b, labels: {q: *v}}\n", "p=x", 7),
        ("- &a {name: a}\n- {<<: *a, name: b}\n", "profile web", 7),
        ("- {name: b, labels: &l {p: v, q: v}}\n- {name: a, labels: {<<: *l, p: w}}\n", "p-", 8),
        ("- &b {name: b, labels: {p: v}}\n- {<<: *b, name: a}\n", "q=x", 7),
    ],
)
def test_a_shared_value_is_refused(opened, entries, line, at):
    inventory = opened(HEAD + entries)
    with pytest.raises(NodeplanError, match=rf"cluster.yaml:{at}: .*alias or merge key.*by hand"):
        edit_nodes(inventory, {"a": typed(inventory, line)})
    assert inventory.file.read_text() == HEAD + entries


def test_a_layout_that_cannot_take_the_edit_is_refused(opened):
    # A line after this value would add a line break to it.
    text = HEAD + "- name: a\n  annotations:\n    note: |\n      last"
    inventory = opened(text)
    with pytest.raises(NodeplanError, match="without changing what is around it"):
        edit_nodes(inventory, {"a": typed(inventory, "p=x")})
    assert inventory.file.read_text() == text
