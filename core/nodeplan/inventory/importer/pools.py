"""The node pools that a provider or an autoscaler keeps. Their nodes come and go, so none is named."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nodeplan.inventory.diff.ownership import Key
from nodeplan.kube.node import Field, Node
from nodeplan.kube.topology import POOL_LABELS, as_pool_name, pool_labels

_FARGATE = ("eks.amazonaws.com/compute-type", "fargate")
_LAST_RESORTS = (
    (Field.ANNOTATION, "oci.oraclecloud.com/node-pool-id"),
    (Field.LABEL, "provisioner.cast.ai/managed-by"),
    (Field.LABEL, "spotinst.io/node-lifecycle"),
)
_MACHINE_OWNER = (Field.ANNOTATION, "cluster.x-k8s.io/owner-name")
"""A MachineSet outlives its nodes, but not a rollout, so a pattern of names is better."""
_GENERATED_NAME = re.compile(r"(.+?)(-[bcdfghjklmnpqrstvwxz2456789]{5,16})?-[bcdfghjklmnpqrstvwxz2456789]{5}")
"""The end of a Machine's name: its set's hash, and the suffix that the API server adds."""
_SELECTABLE = re.compile(r"[\w.-]*", re.ASCII)
_LONGEST_NAME = 40


class NodeGroup(NamedTuple):
    name: str
    selector: str
    annotation_selector: str
    nodes: Sequence[str]
    """The selectors and the pattern match exactly these."""
    pattern: str = ""


def is_for_one_pod(node: Node) -> bool:
    return node.labels.get(_FARGATE[0]) == _FARGATE[1]


def names_a_providers_pool(key: str) -> bool:
    """A bare `nodepool`, and `pool` under any domain, are as likely to be an admin's."""
    found = as_pool_name(key)
    return bool(found and (found["id"] or ("/" in key and not found["vague"])))


def names_a_pools_id(key: str) -> bool:
    return bool((found := as_pool_name(key)) and found["id"])


def has_known_pool(node: Node) -> bool:
    return any(key in node.labels for key in POOL_LABELS)


def node_groups(fleet: Sequence[Node], imported: Collection[Key]) -> Iterator[NodeGroup]:
    """A pool may not select on a key that the inventory sets, so `imported` keys make none."""
    free = list(fleet)
    if (Field.LABEL, _FARGATE[0]) not in imported and (names := [n.name for n in free if is_for_one_pod(n)]):
        yield NodeGroup(_FARGATE[1], "=".join(_FARGATE), "", names)
        free = [node for node in free if not is_for_one_pod(node)]
    keys = [(Field.LABEL, key) for key in pool_labels(fleet)] + list(_LAST_RESORTS)
    keys = [key for key in keys if key not in imported]
    named = list(_groups_by_name(fleet, [node for node in free if not any(_has(node, key) for key in keys)]))
    yield from named
    in_named = {name for group in named for name in group.nodes}
    keys += [] if _MACHINE_OWNER in imported else [_MACHINE_OWNER]
    yield from _groups_by_key([node for node in free if node.name not in in_named], keys)


def _groups_by_name(fleet: Sequence[Node], free: Sequence[Node]) -> Iterator[NodeGroup]:
    """Nodes that are called after their Machines, as Cluster API's and OpenShift's often are."""
    by_stem: dict[str, list[Node]] = {}
    for node in filter(_is_called_after_its_machine, free):
        if found := _GENERATED_NAME.fullmatch(node.name):
            by_stem.setdefault(found[1], []).append(node)
    if not by_stem:
        return
    starts = Counter(node.name[: dash.start()] for node in fleet for dash in re.finditer("-", node.name))
    owners = Counter(map(_owner, fleet))
    for stem, nodes in sorted(by_stem.items()):
        # The pattern must match no other node, and no other pool's selector may match these.
        sets = Counter(filter(None, map(_owner, nodes)))
        if starts[stem] == len(nodes) and all(owners[owner] == count for owner, count in sets.items()):
            yield NodeGroup(stem, "", "", [node.name for node in nodes], f"{stem}-*")


def _owner(node: Node) -> str:
    return node.annotations.get(_MACHINE_OWNER[1], "")


def _is_called_after_its_machine(node: Node) -> bool:
    machines = (value for key, value in node.annotations.items() if key.endswith("/machine"))
    return any(machine.rpartition("/")[2] == node.name for machine in machines)


def _groups_by_key(free: Sequence[Node], keys: Sequence[Key]) -> Iterator[NodeGroup]:
    earlier: list[Key] = []
    for field, key in keys:
        by_value: dict[str, list[Node]] = {}
        for node in free:
            if key in (values := node.values(field)) and _SELECTABLE.fullmatch(values[key]):
                by_value.setdefault(values[key], []).append(node)
        for value, nodes in sorted(by_value.items()):
            if own := [node.name for node in nodes if not any(_has(node, other) for other in earlier)]:
                terms = [(field, f"{key}={value}")]
                terms += [(on, f"!{name}") for on, name in earlier if any(_has(n, (on, name)) for n in nodes)]
                labels, annotations = (
                    ",".join(term for on, term in terms if on is wanted)
                    for wanted in (Field.LABEL, Field.ANNOTATION)
                )
                name = value if len(value) <= _LONGEST_NAME else f"pool-{value[-11:]}"
                yield NodeGroup(name or "pool", labels, annotations, own)
        earlier.append((field, key))


def _has(node: Node, key: Key) -> bool:
    return key[1] in node.values(key[0])
