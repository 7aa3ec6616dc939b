"""Generated fleets, as the API takes them."""

import random

import msgspec
from hypothesis import strategies as st

from nodeplan.kube.node import Node
from tests.support.objects import node_object

KINDS = {
    "system": (1, {"node-role.kubernetes.io/control-plane": ""}, []),
    "web": (44, {"acme.io/team": "shop", "ingress": "true"}, []),
    "batch": (30, {"acme.io/team": "data"}, ["dedicated=batch:NoSchedule"]),
    "db": (10, {"acme.io/team": "data", "acme.io/disk": "nvme"}, ["dedicated=db:NoSchedule"]),
    "gpu": (15, {"acme.io/team": "ml", "acme.io/cuda": "12.10"}, ["nvidia.com/gpu=present:NoSchedule"]),
}


def five_kinds(size, *, keys=("tier", "rack", "zone"), seed=0):
    """Names say nothing of the kind. Racks and zones cut across it, and a few nodes are odd."""
    pick = random.Random(seed)
    kinds = [kind for kind, (share, _, _) in KINDS.items() for _ in range(size * share // 100)]
    for number, kind in enumerate(kinds):
        _, labels, taints = KINDS[kind]
        rack = pick.randrange(24)
        values = (kind, f"r{rack}", "abc"[rack % 3])
        labels = labels | {f"acme.io/{key}": value for key, value in zip(keys, values, strict=True)}
        labels |= {"kubernetes.io/hostname": f"node-{number}", "acme.io/serial": f"s{number}"}
        labels |= {"acme.io/canary": "true"} if pick.random() < 0.04 else {}
        notes = {"acme.io/ticket": f"OPS-{number}"} if pick.random() < 0.02 else {}
        yield node_object(f"node-{number}", labels, taints, notes)


def written_by(node, manager, labels=(), annotations=(), *, taints=False):
    """The node, with one more entry in its managedFields."""
    keys = {"f:labels": labels, "f:annotations": annotations}
    fields = {"f:metadata": {part: {f"f:{key}": {} for key in names} for part, names in keys.items()}}
    fields |= {"f:spec": {"f:taints": {}}} if taints else {}
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    node["metadata"].setdefault("managedFields", []).append(entry | {"fieldsV1": fields})
    return node


def as_nodes(objects):
    return {node.name: node for node in msgspec.convert(list(objects), list[Node])}


_TRICKY = ["1.10", "no", "", "True", "null", "0123", "1e3", "y", "2024-01-02", "0x1F", "web"]
_KEYS = [
    "rack",
    "no",
    "1.10",
    "null",
    "profile",
    "labels",
    "x.io/rack",
    "x.io/tier",
    "x.io/on",
    "y.io/tier",
    "x.io.y/a",
]
_KEYS += ["node-role.kubernetes.io/worker", "node-role.kubernetes.io/control-plane", "kubernetes.io/os"]
_GROUPS = ["karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"]
_RECORDS = [
    '{"version":1,"labels":["x.io/tier","kubernetes.io/os"],"taints":["rack:NoSchedule"]}',
    '{"version":1,"labels":["karpenter.sh/nodepool"],"annotations":["note","x.io/token"]}',
    '{"version":1,"annotations":["nodeplan-owned","x.io/nodeplan-owned"]}',
    '{"version":2}',
    "garbage",
]
_VALUES = st.sampled_from(_TRICKY)
_TAINTS = st.tuples(st.sampled_from(_KEYS), st.sampled_from(["NoSchedule", "NoExecute"]))
_NOTES = st.one_of(_VALUES, st.text(max_size=12), st.sampled_from(["a: b, c # d", "<<", "=", "x\n\n", "- a"]))
_TRAITS = st.tuples(
    st.dictionaries(st.sampled_from(_KEYS), _VALUES, max_size=4),
    st.dictionaries(_TAINTS, _VALUES, max_size=2),
    st.dictionaries(st.sampled_from(["note", "X.io/Owner", "x.io/token", "true"]), _NOTES, max_size=2),
    st.dictionaries(st.sampled_from(_GROUPS), st.sampled_from(["a", "a-1", "no", ""]), max_size=2),
)
_RECORD_KEYS = st.sampled_from(["nodeplan-owned", "x.io/nodeplan-owned", "Z.io/nodeplan-owned"])
_NAMES = st.sampled_from(["1", "no", "null", "1.20", "web-1", "web-2", "web-10", "db-1", "db-2", "a.b.c"])


@st.composite
def fleets(draw):
    """A few kinds, with nodes that stray from them."""
    kinds = draw(st.lists(_TRAITS, min_size=1, max_size=3))
    has_groups, has_records = draw(st.booleans()), draw(st.booleans())
    nodes = []
    for name in draw(st.lists(_NAMES, min_size=1, unique=True)):
        kind, own = draw(st.sampled_from(kinds)), draw(st.none() | _TRAITS) or ({},) * 4
        labels, taints, notes, groups = (shared | mine for shared, mine in zip(kind, own, strict=True))
        taints = [{"key": key, "effect": effect, "value": value} for (key, effect), value in taints.items()]
        if has_records:
            notes |= draw(st.dictionaries(_RECORD_KEYS, st.sampled_from(_RECORDS), max_size=2))
        node = node_object(name, labels | (groups if has_groups else {}), taints, notes)
        nodes.append(written_by(node, "kubectl-taint", taints=True) if draw(st.booleans()) else node)
    return nodes
