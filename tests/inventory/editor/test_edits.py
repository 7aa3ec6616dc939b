import pytest

from nodeplan.inventory.editor.edits import RemoveValue, SetValue, completions, parse_edit
from nodeplan.kube.node import Field
from tests.support.objects import live_node

LABEL, TAINT, ANNOTATION = Field
INVENTORY = """\
cluster: c
label_prefix: x.io
profiles:
  web: {labels: {tier: web}, taints: [edge=on:NoSchedule], annotations: {owner: shop}}
"""


@pytest.mark.parametrize(
    ("field", "text", "edit"),
    [
        (LABEL, "rack=b2", SetValue(LABEL, "x.io/rack", "b2")),
        (LABEL, " rack = b2 ", SetValue(LABEL, "x.io/rack", "b2")),
        (LABEL, "/disktype=", SetValue(LABEL, "disktype", "")),
        (LABEL, "y.io/on=True", SetValue(LABEL, "y.io/on", "True")),
        (LABEL, "rack-", RemoveValue(LABEL, "x.io/rack")),
        (TAINT, "gpu=a:NoSchedule", SetValue(TAINT, "gpu:NoSchedule", "a")),
        (TAINT, "gpu:NoExecute", SetValue(TAINT, "gpu:NoExecute", "")),
        (TAINT, "gpu:NoExecute-", RemoveValue(TAINT, "gpu:NoExecute")),
        (TAINT, "gpu=a:NoExecute-", RemoveValue(TAINT, "gpu:NoExecute")),
        (ANNOTATION, "note=a=b -", SetValue(ANNOTATION, "note", "a=b -")),
        (ANNOTATION, "Y.io/Note-", RemoveValue(ANNOTATION, "Y.io/Note")),
    ],
)
def test_kubectls_spelling(opened, field, text, edit):
    assert parse_edit(field, text, opened(INVENTORY)) == edit


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        (LABEL, "", "key=value"),
        (LABEL, "rack", "key=value"),
        (LABEL, "=a", "'' is not a valid key"),
        (LABEL, "a b=c", "'a b' is not a valid key"),
        (LABEL, "/a/b=c", "not a valid prefix"),
        (LABEL, "rack=a-", "not a valid label or taint value"),
        (LABEL, "rack=" + "a" * 64, "the most is 63"),
        (TAINT, "gpu=a", "has no effect"),
        (TAINT, "gpu:noschedule", "Did you mean 'NoSchedule'"),
        (TAINT, "gpu-", "name the effect"),
        (ANNOTATION, "x.io/nodeplan-owned=1", "own record"),
        pytest.param(ANNOTATION, "note=" + "a" * 300_000, "262,144 bytes", id="too large"),
    ],
)
def test_a_fault_is_named(opened, field, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_edit(field, text, opened(INVENTORY))


def test_completions_are_spelled_as_typed_and_show_no_live_annotation_value(opened):
    inventory = opened(INVENTORY)
    annotations = {"y.io/token": "s3cret", "x.io/nodeplan-owned": "{}"}
    nodes = {
        name: live_node(name, {"disk": "ssd", "x.io/id": name}, ["gpu:NoExecute"], annotations)
        for name in map("n{}".format, range(60))
    }
    assert completions(LABEL, inventory, nodes) == ["tier", "tier=web", "/disk", "/disk=ssd", "id"]
    assert completions(TAINT, inventory, nodes) == ["edge", "edge=on:NoSchedule", "gpu", "gpu:NoExecute"]
    assert completions(ANNOTATION, inventory, nodes) == ["owner", "owner=shop", "y.io/token"]
