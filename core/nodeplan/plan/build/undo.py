"""The steps that take back an entry of the journal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

from nodeplan.cluster.backend.protocol import Target
from nodeplan.cluster.identity import WrongCluster
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import Problem
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import once_each
from nodeplan.inventory.diff.ownership import (
    NO_NAMES,
    UNNAMED,
    Key,
    UnreadableRecord,
    owners_in,
    parse_record,
    record_of,
)
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.kube.node import Node
from nodeplan.nodes.cordon import CordonStep, closure_of
from nodeplan.plan.journal import Journal, JournalEntry, JournalNode, is_of_roll
from nodeplan.plan.model import Action, Plan
from nodeplan.text import listed

_NOTICE = (
    "Undo leaves the YAML alone, so the next plan will show these changes again. "
    "It cannot bring pods back, and leaves manifests, releases and tags as they are."
)
_ONE_LINE_NOTICE = "Undo cannot bring pods back."
_REDO = (
    "This takes back an undo, and so puts back what that undid. "
    "To go further back, choose an earlier apply from the history."
)
_KILLED = (
    "That run was killed, so it is not known which nodes it wrote. "
    "This takes its values off every node that has them, whoever set them since."
)
_OPPOSITES = {Action.CORDON: Action.UNCORDON, Action.DRAIN: Action.UNCORDON, Action.UNCORDON: Action.CORDON}

WholeNode = Callable[[str], Mapping[str, Any] | None]
"""A node with its managedFields, where they were read."""


def plan_undo(entry: JournalEntry, nodes: Mapping[str, Node], target: Target) -> Plan:
    """Keys that changed since, and nodes that were replaced, are skipped with a warning."""
    return undo_steps(entry, nodes, target, "", lambda name: None)


def undo_steps(
    entry: JournalEntry, nodes: Mapping[str, Node], target: Target, cluster_id: str, whole: WholeNode
) -> Plan:
    _require_same_cluster(entry, nodes, target, cluster_id)
    undoing = _Undoing(entry, whole)
    for done in entry.nodes:
        if done.may_be_written:
            undoing.add(done, nodes.get(done.name))
    notice = _NOTICE if any(step.record_key for step in undoing.steps) else _ONE_LINE_NOTICE
    return Plan(
        entry.cluster,
        action=_OPPOSITES.get(entry.kind, Action.APPLY),
        nodes=tuple(undoing.steps),
        cordons=tuple(undoing.cordons),
        own_diagnostics=(
            *(Diagnostic.error("invalid_node", message) for message in once_each(undoing.invalid.items())),
            *(Diagnostic.warning("changed_since", message) for message in once_each(undoing.skipped)),
            *([Diagnostic.warning("undo_limits", notice)] if undoing.steps else []),
        ),
        undoes=entry.id,
        invalid=tuple(undoing.invalid),
    )


class ChosenUndo(NamedTuple):
    entry: JournalEntry
    diagnostics: tuple[Diagnostic, ...]
    """What to know before taking it back."""


def choose_undo(journal: Journal, entry_id: str | None, *, live: bool, inventory: str = "") -> ChosenUndo:
    """The latest apply, without an id. `inventory` is the name of the one in view, if any."""
    problems: list[Problem] = []
    entry = (
        journal.latest(live=live, on_problem=problems.append) if entry_id is None else journal.find(entry_id)
    )
    what = f"Undoing {entry.id}: {entry.size} of {entry.cluster}{', itself an undo' if entry.undoes else ''}."
    said = [Diagnostic.note("undoing", what)]
    said += [Diagnostic.warning("unreadable_entry", f"skipped {problem}") for problem in problems]
    if inventory and entry.change_count and entry.cluster not in (inventory, entry.context):
        foreign = f"That was done with the inventory {entry.cluster}, not {inventory}."
        said.append(Diagnostic.warning("other_inventory", foreign))
    if entry_id is None:
        said += _later_cordons(journal, entry)
    if entry.undoes and entry.kind is Action.APPLY:
        said.append(Diagnostic.warning("redo", _REDO))
    if any(node.outcome is None for node in entry.nodes):
        said.append(Diagnostic.warning("killed_run", _KILLED))
    return ChosenUndo(entry, (*said, *earlier_runs(journal, entry)))


def latest_cordon(journal: Journal, target: Target, cluster_id: str) -> JournalEntry | None:
    """This cluster's latest cordon, uncordon or drain, unless it was undone or an apply came after it."""
    undone = set()
    for entry in journal.read():
        if entry.ran_on(target, cluster_id) and entry.may_have_written and not is_of_roll(entry):
            if entry.kind is Action.APPLY:
                return None
            if not (entry.undoes or entry.id in undone):
                return entry
            undone.add(entry.undoes)
    return None


def earlier_runs(journal: Journal, entry: JournalEntry) -> Iterator[Diagnostic]:
    for earlier in journal.resumed_by(entry) if entry.kind is Action.APPLY and not entry.undoes else ():
        yield Diagnostic.warning(
            "resumed_apply",
            f"This apply carried on from {earlier.id} ({earlier.outcome}), and its undo covers only its own "
            f"changes. For the rest: nodeplan undo {earlier.id}",
        )


def _later_cordons(journal: Journal, entry: JournalEntry) -> Iterator[Diagnostic]:
    for later in takewhile(lambda each: each.id > entry.id, journal.read()):
        if (
            later.kind is not Action.APPLY
            and later.ran_on(entry.target, entry.cluster_id)
            and later.may_have_written
            and not is_of_roll(later)
        ):
            names = listed([node.name for node in later.nodes if node.may_be_written])
            yield Diagnostic.warning(
                "later_cordon",
                f"The later {later.kind} of {names} stays. To take that back: nodeplan undo {later.id}",
            )


def _require_same_cluster(
    entry: JournalEntry, nodes: Mapping[str, Node], target: Target, cluster_id: str
) -> None:
    if not entry.identity.may_undo_on(target, cluster_id, nodes):
        evidence = ", which has another cluster_id" if entry.identity.has_another_id(cluster_id) else ""
        raise WrongCluster(
            f"The {entry.kind} {entry.id} was made on another cluster: {entry.context} ({entry.server}), not "
            f"{target.context} ({target.server}){evidence}. "
            "Use that context, or choose from: nodeplan history"
        )


@dataclass
class _Undoing:
    entry: JournalEntry
    whole: WholeNode
    steps: list[NodeStep] = field(default_factory=list)
    cordons: list[CordonStep] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    invalid: dict[str, str] = field(default_factory=dict)

    def add(self, done: JournalNode, node: Node | None) -> None:
        if node is None or node.uid != done.uid:
            fate = "deleted" if node is None else "replaced by another of its name"
            self.skipped.append((done.name, f"skipped: it was {fate}."))
        elif done.cordoned and self._is_another_cordon(node):
            self.skipped.append((done.name, "skipped: it was cordoned again since. Use uncordon for that."))
        elif done.cordoned is not None:
            self.cordons.append(CordonStep.of(node, not done.cordoned))
        else:
            try:
                self._add_changes(done, node)
            except UnreadableRecord as error:
                self.invalid[node.name] = f"its {done.record_key} {error}"

    def _is_another_cordon(self, node: Node) -> bool:
        closure = closure_of(node, self.whole(node.name))
        return closure is not None and (closure.by, closure.reason) != (self.entry.user, self.entry.reason)

    def _add_changes(self, done: JournalNode, node: Node) -> None:
        record, name = parse_record(node.annotations.get(done.record_key)), self.entry.cluster
        owners = owners_in(record)
        changes: list[Change] = []
        restored: dict[Key, str | None] = {}

        def is_as(key: Key, is_owned: bool, owner: str) -> bool:
            # A later write may have put the inventory's name to a key that had none.
            return owners.get(key) in (
                ((*NO_NAMES, name) if owner in NO_NAMES else (owner,)) if is_owned else (None,)
            )

        for past in done.changes:
            key, value = (past.field, past.key), node.values(past.field).get(past.key)
            if value == past.value and is_as(
                key, past.owned_after and bool(done.record_key), past.owner_after
            ):
                restored[key] = past.owner_before if past.owned_before else None
                changes.append(
                    Change.between(
                        node.name, *key, value, past.old, done.record_key, restored[key] or UNNAMED
                    )
                )
            elif value != past.old or not is_as(key, past.owned_before, past.owner_before):
                self.skipped.append((node.name, f"skipped: the {past.field} {past.key} has changed since."))
        after = {**owners, **restored}
        if name in after.values():
            # Beside keys that have its name, the inventory would not know an unnamed one for its own.
            after |= {key: name for key, owner in restored.items() if owner == UNNAMED}
        if changes:
            self.steps.append(
                NodeStep(node, tuple(changes), done.record_key, record, record_of(after), done.former_taints)
            )
