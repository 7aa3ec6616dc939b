"""`whatif --each` and `nodes --by` read a word alike."""

import json

import pytest

from tests.support.commands import nodeplan

ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
LABELS = {
    "a": {"eks.amazonaws.com/nodegroup": "system", "example.com/rack": "r1", ZONE: "z1", "zone": "dmz"},
    "b": {"karpenter.sh/nodepool": "spot", "example.com/rack": "r1", ZONE: "z2", "zone": "dmz"},
    "c": {"karpenter.sh/nodepool": "spot", "example.com/rack": "r2", OLD_ZONE: "z2"},
}


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("pool", {"system": ["a"], "spot": ["b", "c"]}),
        ("rack", {"r1": ["a", "b"], "r2": ["c"]}),
        ("example.com/rack", {"r1": ["a", "b"], "r2": ["c"]}),
        ("zone", {"z1": ["a"], "z2": ["b", "c"]}),
    ],
)
def test_both_commands_find_the_same_groups(tmp_path, word, expected):
    nodes = [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
        for name, labels in LABELS.items()
    ]
    (file := tmp_path / "nodes.json").write_text(json.dumps({"kind": "List", "items": nodes}))
    scenarios = nodeplan("whatif", "--each", word, "--mock", file, "-o", "json").json["scenarios"]
    groups = nodeplan("nodes", "--by", word, "--mock", file, "-o", "json").json["groups"]
    for found in (scenarios, groups):
        assert {group["name"]: group["nodes"] for group in found} == expected
