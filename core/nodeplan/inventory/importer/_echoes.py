"""Keys that repeat a node's own name, address or versions. A program keeps those, and their siblings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.importer._kinds import Chosen, names_a_kind
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.kube.node import Field
from nodeplan.kube.topology import HOST_LABEL
from nodeplan.text import words

_NAMED_FOR_A_FACT = re.compile(
    r"host ?name|(node|instance) ?name|(node|instance|machine|provider) ?id"
    r"|(internal|external|private|public|node) ?(ip|addr|address)"
    r"|(kubelet|kube|kubernetes|k8s|kernel|containerd|runtime|os) ?version"
)
_VERSION = re.compile(r"((\d+\.\d+)\.\d+).*")
_HAS_DIGIT = re.compile(r"\d").search
"""`public-ip=true` says what a node has, and repeats nothing."""
_ENDPOINT = re.compile(r"(?:\w+://)?([\w.-]+):\d+(?:/.*)?|\w+://([\w.-]+)/?")


def echoing_keys(fleet: Iterable[tuple[ImportNode, Chosen]]) -> set[Key]:
    """One node can be called what others are labelled, so a key must echo on most nodes that have it.

    A plain word or a small number must echo on all of them, and on more than one.
    """
    holders: Counter[Key] = Counter()
    echoes: Counter[Key] = Counter()
    sure: set[Key] = set()
    for node, values in fleet:
        values = {key: value for key, value in values.items() if _can_echo(key)}
        if not values:
            continue
        named = {key for key in values if _is_named_for_a_fact(key) and _HAS_DIGIT(values[key])}
        facts = _facts(node) | {_bare(values[key]) for key in named if _is_distinct(values[key])}
        found = named | {key for key, value in values.items() if value and _bare(value) in facts}
        holders.update(values.keys())
        echoes.update(found)
        sure.update(named, (key for key in found if _is_distinct(values[key])))
    return {
        key
        for key, count in echoes.items()
        if (count * 2 > holders[key] if key in sure else count == holders[key] > 1)
    }


def sibling_of(key: str, echoes: Mapping[str, str]) -> str:
    """The echoing key that `key` is a sibling of, or nothing. `echoes` comes from `by_domain`."""
    domain, slash, name = key.rpartition("/")
    if not slash:
        return next((echo for domain, echo in echoes.items() if name.startswith(f"{domain}.")), "")
    return echoes.get(domain) or echoes.get(_any_beside(domain), "")


def by_domain(echoes: Iterable[Key], admins: Collection[str]) -> dict[str, str]:
    """An echoing key for each domain that has one, unless a person is known to use that domain."""
    found = {}
    for _, key in sorted(echoes, reverse=True):
        if (domain := key.rpartition("/")[0]) and domain not in admins:
            found[domain] = found[_any_beside(domain)] = key
    return found


def _any_beside(domain: str) -> str:
    """`*.vendor.io` of `agent.vendor.io`."""
    return f"*.{domain.partition('.')[2]}" if domain.count(".") > 1 else domain


@lru_cache(maxsize=4096)
def _is_named_for_a_fact(key: Key) -> bool:
    return bool(_NAMED_FOR_A_FACT.fullmatch(words(key[1].rpartition("/")[2])))


def _can_echo(key: Key) -> bool:
    return key[0] is not Field.TAINT and not names_a_kind(key)


def _facts(node: ImportNode) -> set[str]:
    info = node.status.node_info
    names = [node.name, node.labels.get(HOST_LABEL, "")]
    facts = {*names, *(name.partition(".")[0] for name in names)}
    for entry in node.status.addresses:
        facts.update((entry.address, re.sub("[.:]", "-", entry.address)))
    ids = (node.uid, info.machine_id, info.system_uuid, node.spec.provider_id)
    facts.update(each.rpartition("/")[2] for each in ids if isinstance(each, str))
    facts.add(str(node.spec.pod_cidr))
    facts.add(info.os_image.replace(" ", "-"))
    for version in (info.kubelet_version, info.kernel_version, info.container_runtime_version):
        if found := _VERSION.search(version):
            facts.update((found[0], found[1], found[1].replace(".", "-")))
    if found := _VERSION.search(info.kubelet_version):
        facts.update((found[2], found[2].replace(".", "-")))
    return set(map(_bare, facts))


@lru_cache(maxsize=4096)
def _bare(value: str) -> str:
    """Without a version's `v` or an address's port or prefix length, and as a label would spell it."""
    if endpoint := _ENDPOINT.fullmatch(value):
        value = endpoint[1] or endpoint[2]
    return re.sub(r"^v(?=\d)|/\d+$", "", value.lower()).replace("+", "-").replace("_", "-")


def _is_distinct(fact: str) -> bool:
    """A node called `gpu` or `3` may well be labelled so by a person."""
    return not fact.isalpha() and not (fact.isdecimal() and len(fact) < 6)
