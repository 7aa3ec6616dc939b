"""From live nodes to the profiles, pools and entries that describe them. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from nodeplan.errors import NodeplanError
from nodeplan.importing._kinds import (
    Chosen,
    Group,
    Member,
    find_kinds,
    names_a_place,
    shared_values,
    varying_keys,
)
from nodeplan.importing._naming import common_start, profile_names, unused
from nodeplan.importing._sorting import CONTROL_PLANE_ROLES, Origin, records_of, sorted_values
from nodeplan.inventory.model import record_key_for
from nodeplan.kube.node import Field, Node
from nodeplan.kube.syntax import is_kubernetes_key
from nodeplan.nodes.ownership import Key
from nodeplan.text import listed

_GROUP_LABELS = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
)
"""A node that has several belongs to the first one's pool."""


@dataclass(frozen=True, slots=True)
class DraftPool:
    name: str
    selector: str
    profile: str


@dataclass(frozen=True, slots=True)
class DraftNode:
    name: str
    is_controller: bool
    profile: str
    values: Chosen
    pool: str = ""


@dataclass(frozen=True, slots=True)
class Draft:
    label_prefix: str
    profiles: Mapping[str, Chosen]
    pools: Sequence[DraftPool]
    nodes: Sequence[DraftNode]
    """Those that need an entry."""
    doubtful: Sequence[str]
    """The keys of annotations left out because they may be secret, or a program's state."""
    continues_record: bool


def draft_inventory(nodes: Iterable[Node], label_prefix: str | None) -> Draft:
    fleet = sorted(nodes, key=lambda node: node.name)
    prefix = _choose_prefix(fleet, label_prefix)
    members, doubtful = _members(fleet, prefix)
    # A pool may not select on a key that the inventory sets.
    declared = {key for member in members.values() for key in member.values}
    labels = [label for label in _GROUP_LABELS if (Field.LABEL, label) not in declared]
    node_groups = _node_groups(fleet, labels)
    pooled = {selector: [members[node.name] for node in group] for selector, group in node_groups.items()}
    in_pools = {member.name for group in pooled.values() for member in group}
    kinds = find_kinds([member for member in members.values() if member.name not in in_pools])
    varying = varying_keys([*pooled.values(), *kinds])

    profiles: dict[str, Chosen] = {}
    pools = _add_pools(profiles, pooled, varying)
    _add_kinds(profiles, kinds, varying)
    entries = [
        _entry(member, profiles[pool.profile], pool=pool.name)
        for pool in pools
        for member in pooled[pool.selector]
    ]
    entries = [entry for entry in entries if entry.values or entry.is_controller]
    free = {name: values for name, values in profiles.items() if values}
    for kind in kinds:
        usual = _profile_values(kind, varying, is_pool=False)
        own = next((name for name, values in free.items() if values == usual), "")
        for member in kind:
            name = own if own and usual.keys() <= member.values.keys() else _best_fit(member, free)
            entries.append(_entry(member, free.get(name, {}), profile=name))
    has_record = any(record_key_for(prefix) in node.annotations for node in fleet)
    return Draft(prefix, profiles, pools, entries, doubtful, has_record)


def _choose_prefix(fleet: Sequence[Node], wanted: str | None) -> str:
    """That of an earlier inventory's records, or else the one that most labels have."""
    records = [(prefix, node.name, owned) for node in fleet for prefix, owned in records_of(node).items()]
    if wanted is not None:
        if names := [name for prefix, name, owned in records if prefix == wanted and owned is None]:
            raise NodeplanError(
                f"The annotation {record_key_for(wanted)} cannot be read on {listed(names)}. "
                "Remove it there, or choose another label prefix."
            )
        return wanted
    domains = Counter(
        key.rpartition("/")[0]
        for node in fleet
        for (field, key), _, origin in sorted_values(node, None)
        if field is Field.LABEL and origin is Origin.PERSON and not is_kubernetes_key(key)
    )
    recorded = Counter(prefix for prefix, _, _ in records)
    unreadable = {prefix for prefix, _, owned in records if owned is None}
    wishes = [prefix for counts in (recorded, domains) for prefix, _ in counts.most_common()]
    usable = (prefix for prefix in [*wishes, ""] if prefix not in unreadable and prefix == prefix.lower())
    return next(usable, unused(["nodeplan"], unreadable))


def _members(fleet: Iterable[Node], prefix: str) -> tuple[dict[str, Member], list[str]]:
    members, doubtful = {}, set()
    for node in fleet:
        values = {}
        for key, value, origin in sorted_values(node, prefix):
            if origin is Origin.PERSON:
                values[key] = value
            elif origin is Origin.DOUBTFUL:
                doubtful.add(key[1])
        members[node.name] = Member(node.name, values, not CONTROL_PLANE_ROLES.isdisjoint(node.labels))
    return members, sorted(doubtful)


def _node_groups(fleet: Sequence[Node], labels: Sequence[str]) -> dict[str, list[Node]]:
    """By selector, each of which matches exactly its own nodes."""
    groups = {}
    for rank, label in enumerate(labels):
        by_value: dict[str, list[Node]] = {}
        for node in fleet:
            if label in node.labels:
                by_value.setdefault(node.labels[label], []).append(node)
        for value, nodes in sorted(by_value.items()):
            earlier = [other for other in labels[:rank] if any(other in node.labels for node in nodes)]
            if own := [node for node in nodes if node.labels.keys().isdisjoint(earlier)]:
                groups[",!".join([f"{label}={value}", *earlier])] = own
    return groups


def _profile_values(group: Group, varying: set[Key], *, is_pool: bool) -> Chosen:
    """A rack that a few nodes happen to share is not their kind's, and a pool would give it to newcomers."""
    return {
        key: value
        for key, value in shared_values(group, allow_misfits=not is_pool).items()
        if key not in varying or (len(group) > 1 and not names_a_place(key))
    }


def _add_pools(
    profiles: dict[str, Chosen], pooled: Mapping[str, Group], varying: set[Key]
) -> list[DraftPool]:
    """Pools with the same values share a profile. An empty one is a place for that pool's first label."""
    names: dict[str, str] = {}
    alike: dict[object, tuple[Chosen, list[str]]] = {}
    for selector, group in pooled.items():
        name = unused([selector.partition(",")[0].partition("=")[2] or "pool"], names)
        names[name] = selector
        values = _profile_values(group, varying, is_pool=True)
        alike.setdefault(frozenset(values.items()) or name, (values, []))[1].append(name)
    pools = []
    for values, users in alike.values():
        profile = unused([common_start(users), users[0]], profiles)
        profiles[profile] = values
        pools += [DraftPool(name, names[name], profile) for name in users]
    return pools


def _add_kinds(profiles: dict[str, Chosen], kinds: Iterable[Group], varying: set[Key]) -> None:
    shared = [(_profile_values(kind, varying, is_pool=False), kind) for kind in kinds if len(kind) > 1]
    for values, kind in sorted(shared, key=lambda pair: -len(pair[1])):
        if values and values not in profiles.values():
            others = [other for other, _ in shared if other != values]
            profiles[unused(list(profile_names(values, kind, others)), profiles)] = values


def _best_fit(member: Member, profiles: Mapping[str, Chosen]) -> str:
    """For a node that is alone of its kind, or lacks a key of it: the largest profile it has all of."""
    fitting = [name for name, values in profiles.items() if values.items() <= member.values.items()]
    return max(fitting, key=lambda name: len(profiles[name]), default="")


def _entry(member: Member, given: Chosen, *, profile: str = "", pool: str = "") -> DraftNode:
    own = {key: value for key, value in member.values.items() if given.get(key) != value}
    return DraftNode(member.name, member.is_controller, profile, own, pool)
