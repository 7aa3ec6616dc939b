"""A change typed on one line, in the forms of `kubectl label`, `taint` and `annotate`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.identity import ClusterIdentity
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.annotation_limit import excess_of_annotations
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.node_diff import once_each
from nodeplan.inventory.diff.ownership import (
    UnreadableRecord,
    format_record,
    is_another,
    owners_for,
    parse_record,
    record_of,
)
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Field, Node
from nodeplan.kube.syntax import check_entry, check_key, parse_taint
from nodeplan.plan.build.builder import OnStage, build, quietly
from nodeplan.plan.build.inputs import NodeListing, checked_out_commit
from nodeplan.plan.model import Plan
from nodeplan.steps import Operation


class Wanted(NamedTuple):
    field: Field
    key: str
    """A taint's is `key:Effect` or, to remove it with any effect, only `key`."""
    value: str | None
    """None removes it."""

    def keys_on(self, node: Node) -> list[str]:
        if self.field is Field.TAINT and ":" not in self.key:
            return [taint.identity for taint in node.taints if taint.key == self.key]
        return [self.key]


def is_change(word: str) -> bool:
    """No node's name has one of these signs, or ends in a dash."""
    return "=" in word or ":" in word or word.endswith("-")


def parse_wanted(field: Field, words: Iterable[str]) -> list[Wanted]:
    wanted: dict[str, Wanted] = {}
    for word in words:
        try:
            each = _parse_taint(word) if field is Field.TAINT else _parse_pair(field, word)
        except ValueError as error:
            raise NodeplanError(f"Cannot read {word[:80]!r}: {error}") from error
        if wanted.setdefault(each.key, each) != each:
            raise NodeplanError(f"The {field} {each.key} is given twice, in different ways. Keep one.")
    for each in wanted.values():
        if each.value is not None and ":" in each.key and each.key.partition(":")[0] in wanted:
            raise NodeplanError(f"The taint {each.key} is both set and removed. Name the effect to remove.")
    return list(wanted.values())


def _parse_pair(field: Field, word: str) -> Wanted:
    key, equals, value = word.partition("=")
    if not (equals or word.endswith("-")):
        raise ValueError("write key=value, or key- to remove it.")
    key = key if equals else key[:-1]
    if value.encode(errors="replace").decode() != value:
        raise ValueError("its value is not UTF-8 text.")
    check_entry(field, key, value)
    return Wanted(field, key, value if equals else None)


def _parse_taint(word: str) -> Wanted:
    removes, text = word.endswith("-"), word.removesuffix("-")
    if removes and ":" not in text and "=" not in text:
        return Wanted(Field.TAINT, check_key(text), None)
    taint = parse_taint(text)
    return Wanted(Field.TAINT, taint.identity, None if removes else taint.value)


def changes_for(
    wanted: Iterable[Wanted], node: Node, record_key: str = "", inventory: str = ""
) -> list[Change]:
    """Also those with nothing to do, whose `old` is their `value`."""
    # `gpu-` and `gpu:NoSchedule-` name one taint.
    values = {(each.field, key): each.value for each in wanted for key in each.keys_on(node)}
    return [
        Change.between(node.name, field, key, node.values(field).get(key), value, record_key, inventory)
        for (field, key), value in values.items()
    ]


async def build_one_line(
    wanted: Sequence[Wanted],
    nodes: Sequence[Node],
    listing: NodeListing,
    *,
    overwrite: bool = False,
    inventory: Inventory | None = None,
    saves: bool = False,
    on_stage: OnStage = quietly,
) -> Plan:
    """`inventory` is one for this cluster. If the change `saves` into it, that inventory owns the keys."""
    steps = [step for node in nodes if (step := _step(wanted, node, inventory if saves else None)).writes]
    _refuse_excess(steps)
    if not overwrite:
        _refuse_updates(steps)
    said = [Diagnostic.warning("not_found", each) for each in once_each(_not_found(wanted, nodes))]
    plan = Plan(listing.backend.target.context, nodes=tuple(steps), own_diagnostics=tuple(said))
    if inventory and saves:
        plan = replace(
            plan,
            cluster=inventory.cluster,
            identity=ClusterIdentity(pinned_context=inventory.context, pinned_id=inventory.cluster_id),
            sources=inventory.sources,
            commit=await checked_out_commit(inventory.file.parent),
        )
    elif inventory:
        reverted = once_each(_reverted(steps, inventory))
        plan = plan.with_diagnostics(
            *(Diagnostic.warning("inventory_would_revert", each) for each in reverted)
        )
    return await build(plan, listing, on_stage)


def _step(wanted: Sequence[Wanted], node: Node, owner: Inventory | None) -> NodeStep:
    if owner is None:
        return NodeStep(node, tuple(each for each in changes_for(wanted, node) if each.old != each.value))
    name, record_key = owner.cluster, owner.record_key
    try:
        record = parse_record(node.annotations.get(record_key))
    except UnreadableRecord as error:
        raise NodeplanError(f"{node.name}: its annotation {record_key} {error}.") from error
    resolved = owner.resolve(node.name, node)
    declared = [(field, key) for field in Field for key in resolved.values[field]] if resolved else []
    owners = owners_for(record, name, declared, sets_keys=True)
    changes = tuple(
        change
        for change in changes_for(wanted, node, record_key, name)
        if change.old != change.value or (change.value is not None and owners.get(change.target) != name)
    )
    for change in changes:
        if change.old is not None and is_another(owners.get(change.target), name):
            raise NodeplanError(
                f"{node.name}: the inventory {owners[change.target]} set the {change.field} {change.key}, so "
                f"nothing was changed. Save it there, or declare it in {name} and apply with --adopt."
            )
    written = {change.target: None if change.value is None else name for change in changes}
    return NodeStep(
        node, changes, record_key, record, record_of({**owners, **written}) if changes else record
    )


def _refuse_updates(steps: Iterable[NodeStep]) -> None:
    updates = (change for step in steps for change in step.changes if change.operation is Operation.UPDATE)
    if found := once_each(
        (update.node, f"the {update.field} {update.key} already has the value {update.old!r}.")
        for update in updates
    ):
        raise NodeplanError(
            "\n".join([*found[:10], "Nothing was changed. To replace a value, add --overwrite."])
        )


def _refuse_excess(steps: Iterable[NodeStep]) -> None:
    for step in steps:
        record = format_record(step.owned_after)
        if excess := excess_of_annotations(step.after().annotations, step.record_key, record):
            raise NodeplanError(f"{step.name}: {excess}")


def _not_found(wanted: Sequence[Wanted], nodes: Iterable[Node]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        for each in wanted:
            if each.value is None and node.values(each.field).keys().isdisjoint(each.keys_on(node)):
                yield node.name, f"there is no {each.field} {each.key} to remove."


def _reverted(steps: Iterable[NodeStep], inventory: Inventory) -> Iterator[tuple[str, str]]:
    differ = Differ(inventory)
    for step in steps:
        changed = {change.target for change in step.changes}
        for change in differ.diff_node(step.after()).changes:
            if change.target in changed:
                yield (
                    step.name,
                    f"the next apply of the inventory {inventory.cluster} would revert the {change.field} "
                    f"{change.key}. To keep the change, add --save.",
                )
