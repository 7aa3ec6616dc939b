"""Entries of the journal, as `history` chooses and shows them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from nodeplan.kube.scope import short_name
from nodeplan.plan.journal import JournalEntry, JournalNode, is_of_roll
from nodeplan.steps import StepState
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Item, Table, Tone, fold

Shown = tuple[JournalEntry, list[JournalNode]]
"""An entry, with the nodes and changes in it that were asked for."""


@dataclass(frozen=True, slots=True)
class HistoryFilter:
    nodes: tuple[str, ...] = ()
    key: str = ""
    """A key, with or without its prefix and, for a taint, its effect."""
    cluster: str = ""
    """The inventory's name for it, or the context's."""

    def choose(self, entries: Iterable[JournalEntry]) -> Iterator[Shown]:
        for entry in entries:
            nodes = [
                node
                for node in entry.nodes
                if not self.nodes or {node.name, short_name(node.name)} & set(self.nodes)
            ]
            if self.key:
                nodes = [node for node in map(self._with_the_key, nodes) if node.changes]
            is_here = not self.cluster or self.cluster in (entry.cluster, entry.context, entry.cluster_id)
            if is_here and (nodes or not (self.nodes or self.key)):
                yield entry, nodes

    def _with_the_key(self, node: JournalNode) -> JournalNode:
        return replace(
            node, changes=[change for change in node.changes if self.key in _spellings(change.key)]
        )


def _spellings(key: str) -> set[str]:
    return {name for whole in (key, key.partition(":")[0]) for name in (whole, whole.rpartition("/")[2])}


def entry_json(entry: JournalEntry, nodes: list[JournalNode]) -> dict[str, Any]:
    return {**msgspec.to_builtins(replace(entry, nodes=nodes)), "outcome": entry.outcome}


def runs(entries: Iterable[JournalEntry]) -> Iterator[list[JournalEntry]]:
    """Each entry alone, but those of one roll that follow each other together."""
    by_run = groupby(entries, lambda entry: (entry.server, entry.reason) if is_of_roll(entry) else entry.id)
    return (list(run) for _, run in by_run)


def subject_of(run: Sequence[JournalEntry]) -> str:
    if len(run) == 1:
        return run[0].subject
    nodes = {node.name for entry in run for node in entry.nodes}
    return f"roll of {counted(len(nodes), 'node')}, in {counted(len(run), 'step')}"


def worst_of(run: Sequence[JournalEntry]) -> JournalEntry:
    return next((entry for entry in run if entry.outcome != StepState.APPLIED), run[0])


def history_table(entries: Iterable[JournalEntry]) -> list[Table]:
    """A row for each entry or roll. Nothing if there is none."""
    rows = [
        (
            entry.id,
            f"{entry.time.astimezone():%Y-%m-%d %H:%M}",
            entry.cluster,
            _context(entry),
            entry.user or "-",
            subject_of(run),
            _outcome(entry),
            entry.reason,
        )
        for run in runs(entries)
        for entry in [worst_of(run)]
    ]
    heading = ("ID", "WHEN", "CLUSTER", "CONTEXT", "USER", "CHANGES", "OUTCOME", "REASON")
    return [Table(heading, [[(text, Tone.PLAIN) for text in row] for row in rows])] if rows else []


def entry_item(entry: JournalEntry, nodes: Iterable[JournalNode]) -> Item:
    details = list(entry_facts(entry))
    for node in nodes:
        is_done = node.outcome is StepState.APPLIED
        fate = "" if is_done else f"  ({': '.join(filter(None, [node.outcome or 'not known', node.cause]))})"
        details += (line + fate for line in _node_lines(node))
    title = f"{entry.id}  {entry.time.astimezone():%Y-%m-%d %H:%M:%S}  {entry.size}: {_outcome(entry)}"
    return fold(title, [*details, *step_lines(entry)], Tone.STRONG)


def step_lines(entry: JournalEntry) -> Iterator[str]:
    for step in entry.steps:
        fate = "" if step.outcome is StepState.APPLIED else f"  ({step.outcome or 'not known'})"
        yield f"[{step.operation.sign}] {step.subject}: {step.summary}{fate}"


def entry_facts(entry: JournalEntry) -> Iterator[str]:
    yield f"cluster: {entry.cluster}, context {_context(entry)}, {entry.server}"
    facts = {"user": entry.user, "commit": entry.commit, "reason": entry.reason}
    yield from (f"{name}: {value}" for name, value in facts.items() if value)


def _node_lines(node: JournalNode) -> list[str]:
    lines = list(map(str, node.plan_changes))
    if node.cordoned is not None:
        lines.append(f"[~] {node.name}: {'cordon' if node.cordoned else 'uncordon'}")
    if node.surged:
        lines.append(f"[+] {node.name}: surge {listed(node.surged, 20)}")
    if node.evicted:
        lines.append(f"[-] {node.name}: evict {listed(node.evicted, 20)}")
    return lines or [f"[ ] {node.name}: it was that way already"]


def _context(entry: JournalEntry) -> str:
    return entry.context if entry.live else f"{entry.context} (mock)"


def _outcome(entry: JournalEntry) -> str:
    return f"{entry.outcome}, undoes {entry.undoes}" if entry.undoes else entry.outcome
