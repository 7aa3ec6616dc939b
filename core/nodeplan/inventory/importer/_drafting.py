"""From live nodes to an inventory's prefix, profiles, pools and entries, with their names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.ownership import Key, is_another
from nodeplan.inventory.importer._kinds import (
    Chosen,
    Group,
    Member,
    find_kinds,
    names_a_kind,
    names_a_place,
    shared_values,
    short_name,
    varying_keys,
)
from nodeplan.inventory.importer._records import carried_on, records_of
from nodeplan.inventory.importer._sorting import SortedFleet, sort_fleet
from nodeplan.inventory.importer._vendors import is_vendors_domain
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.pools import NodeGroup
from nodeplan.inventory.importer.reasons import LeftOut, Rule
from nodeplan.inventory.importer.shapes import names_a_team
from nodeplan.inventory.model import record_key_for
from nodeplan.kube.node import Field
from nodeplan.kube.syntax import is_kubernetes_key
from nodeplan.kube.topology import CONTROL_PLANE_ROLES
from nodeplan.text import listed

_SAYS_NOTHING = re.compile(r"|true|yes|on|enabled|present|[^a-z]*", re.IGNORECASE)
_CONTEXT = re.compile(r"(?:arn:.*:cluster/|gke_[^_]+_[^_]+_|.*@)?(?P<cluster>.+?)(?:\.[^.]+\.eksctl\.io)?")


def cluster_name(context: str) -> str:
    """The cluster's name, without what kubeadm and the clouds' tools add: a person has to type it."""
    found = _CONTEXT.fullmatch(context)
    return found["cluster"] if found else context


def profile_names(values: Chosen, group: Group, others: Sequence[Chosen]) -> Iterator[str]:
    """The most telling first."""
    if all(member.is_controller for member in group):
        yield "control-plane"
    keys = sorted(
        (key for key in values if key[0] is not Field.ANNOTATION and not names_a_place(key)),
        key=lambda key: (key[0] is not Field.LABEL, key),
    )
    distinct = [key for key in keys if all(other.get(key) != values[key] for other in others)]
    kinds = [key for key in keys if names_a_kind(key)]
    yield from (_word(key, values[key]) for key in kinds if key in distinct)
    if kinds and distinct:
        yield f"{_word(kinds[0], values[kinds[0]])}-{_word(distinct[0], values[distinct[0]])}"
    yield from (_word(key, values[key]) for key in [*kinds, *(distinct if others else ())])
    stems = {member.stem for member in group}
    if len(stems) == 1 and len(stem := stems.pop()) > 2:
        yield stem
    yield "general"


def common_start(names: Sequence[str]) -> str:
    """`web` of `web-1a` and `web-1b`."""
    columns = zip(*(name.split("-") for name in names), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def unused(wishes: Sequence[str], taken: Collection[str]) -> str:
    wishes = [wish for wish in wishes if wish]
    numbered = (f"{wishes[0]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for names in (wishes, numbered) for name in names if name not in taken)


def _word(key: Key, value: str) -> str:
    if value.lower() in ("false", "no", "off"):
        return f"no-{short_name(key)}"
    return short_name(key) if _SAYS_NOTHING.fullmatch(value) else value.lower()


# Choosing `label_prefix`. No prefix costs only longer keys, so a doubt means none.


_NOBODYS_DOMAINS = ("example.com", "example.net", "example.org")


def sort_under_prefix(
    fleet: Sequence[ImportNode], wanted: str | None, inventory: str
) -> tuple[str, SortedFleet]:
    """The prefix given, else that of an earlier inventory's records, else the admin's own domain."""
    records = [(prefix, node.name, owned) for node in fleet for prefix, owned in records_of(node).items()]
    if names := [name for prefix, name, owned in records if prefix == wanted and owned is None]:
        raise NodeplanError(
            f"The annotation {record_key_for(wanted or '')} cannot be read on {listed(names)}. "
            "Remove it there, or choose another label prefix."
        )
    unusable = {prefix for prefix, _, owned in records if owned is None or prefix != prefix.lower()}
    if wanted is None:
        recorded = Counter(prefix for prefix, _, _ in records if prefix not in unusable)
        wanted = max(recorded, key=recorded.__getitem__, default=None)
    sorted_fleet = sort_fleet(fleet, wanted, inventory)
    if wanted is None:
        usable = (prefix for prefix in [*_admins_domains(sorted_fleet), ""] if prefix not in unusable)
        wanted = next(usable, unused(["nodeplan"], unusable))
    return wanted, sorted_fleet


def _admins_domains(fleet: SortedFleet) -> list[str]:
    """The most used first."""
    nodes = fleet.nodes.values()
    counts = Counter(_domain(key) for node in nodes for field, key in node.taken if field is Field.LABEL)
    by_hand = {key for node in nodes for _, key in node.proven}
    own = {_domain(key) for key in by_hand if names_a_team(key)}
    programs = {
        _company(_domain(each.key))
        for each in fleet.left_out()
        if each.field is not Field.TAINT and each.reason.rule not in (Rule.DOUBTFUL, Rule.BOOKKEEPING)
    }
    return [
        domain
        for domain, count in counts.most_common()
        if count >= counts[""]
        and (domain in own or domain in _NOBODYS_DOMAINS)
        and _company(domain) not in programs
        and not (is_kubernetes_key(f"{domain}/x") or is_vendors_domain(domain))
    ]


def _domain(key: str) -> str:
    return key.rpartition("/")[0]


def _company(domain: str) -> str:
    return ".".join(domain.split(".")[-2:])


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
