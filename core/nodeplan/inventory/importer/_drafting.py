"""From live nodes to the profiles, pools and entries that describe them. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from nodeplan.inventory.diff.ownership import Key, is_another
from nodeplan.inventory.importer._groups import NodeGroup
from nodeplan.inventory.importer._kinds import (
    Chosen,
    Group,
    Member,
    find_kinds,
    names_a_place,
    shared_values,
    varying_keys,
)
from nodeplan.inventory.importer._naming import common_start, profile_names, unused
from nodeplan.inventory.importer._prefix import sort_under_prefix
from nodeplan.inventory.importer._records import carried_on, records_of
from nodeplan.inventory.importer._vendors import CONTROL_PLANE_ROLES
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.reasons import LeftOut, Rule


@dataclass(frozen=True, slots=True)
class DraftPool:
    name: str
    group: NodeGroup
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
    left_out: Sequence[LeftOut]
    strict_ignore: Sequence[str]
    """The taints that are left out, and that `plan --strict` would report."""
    continues_record: bool
    other_inventories: Sequence[str]
    """Those that have keys in the records under its prefix."""

    @property
    def doubtful(self) -> list[str]:
        """The keys of annotations left out because they may be secret, or a program's state."""
        return [each.key for each in self.left_out if each.reason.rule is Rule.DOUBTFUL]


def draft_inventory(nodes: Iterable[ImportNode], label_prefix: str | None, inventory: str) -> Draft:
    fleet = sorted(nodes, key=lambda node: node.name)
    prefix, sorted_fleet = sort_under_prefix(fleet, label_prefix, inventory)
    members = {
        name: Member(name, each.taken, not CONTROL_PLANE_ROLES.isdisjoint(each.node.labels))
        for name, each in sorted_fleet.nodes.items()
    }
    pooled = [(group, [members[name] for name in group.nodes]) for group in sorted_fleet.groups]
    in_pools = {name for group in sorted_fleet.groups for name in group.nodes}
    kinds = find_kinds([member for member in members.values() if member.name not in in_pools])
    varying = varying_keys([*(group for _, group in pooled), *kinds])

    profiles: dict[str, Chosen] = {}
    pools = _add_pools(profiles, pooled, varying)
    _add_kinds(profiles, kinds, varying)
    entries = [
        _entry(members[name], profiles[pool.profile], pool=pool.name)
        for pool in pools
        for name in pool.group.nodes
    ]
    entries = [entry for entry in entries if entry.values]
    free = {name: values for name, values in profiles.items() if values}
    for kind in kinds:
        usual = _profile_values(kind, varying, is_pool=False)
        own = next((name for name, values in free.items() if values == usual), "")
        for member in kind:
            name = own if own and usual.keys() <= member.values.keys() else _best_fit(member, free)
            entries.append(_entry(member, free.get(name, {}), profile=name))
    records = {record for node in fleet if (record := records_of(node).get(prefix))}
    has_record = any(carried_on(record, inventory) for record in records)
    others = sorted(
        {claim.inventory for record in records for claim in record if is_another(claim.inventory, inventory)}
    )
    strays = sorted({key for each in sorted_fleet.nodes.values() for _, key in each.stray_taints()})
    return Draft(prefix, profiles, pools, entries, sorted_fleet.left_out(), strays, has_record, others)


def _profile_values(group: Group, varying: set[Key], *, is_pool: bool) -> Chosen:
    """A rack that a few nodes happen to share is not their kind's, and a pool would give it to newcomers."""
    return {
        key: value
        for key, value in shared_values(group, allow_misfits=not is_pool).items()
        if key not in varying or (len(group) > 1 and not names_a_place(key))
    }


def _add_pools(
    profiles: dict[str, Chosen], pooled: Iterable[tuple[NodeGroup, Group]], varying: set[Key]
) -> list[DraftPool]:
    """Pools with the same values share a profile. An empty one is a place for that pool's first label."""
    names: dict[str, NodeGroup] = {}
    alike: dict[object, tuple[Chosen, list[str]]] = {}
    for node_group, group in pooled:
        name = unused([node_group.name], names)
        names[name] = node_group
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
