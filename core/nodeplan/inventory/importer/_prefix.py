"""Choosing `label_prefix`. No prefix costs only longer keys, so a doubt means none."""

from collections import Counter
from collections.abc import Sequence

from nodeplan.errors import NodeplanError
from nodeplan.inventory.importer._naming import unused
from nodeplan.inventory.importer._records import records_of
from nodeplan.inventory.importer._sorting import SortedFleet, sort_fleet
from nodeplan.inventory.importer._vendors import is_vendors_domain
from nodeplan.inventory.importer.nodes import ImportNode
from nodeplan.inventory.importer.reasons import Rule
from nodeplan.inventory.importer.shapes import names_a_team
from nodeplan.inventory.model import record_key_for
from nodeplan.kube.node import Field
from nodeplan.kube.syntax import is_kubernetes_key
from nodeplan.text import listed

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
