"""The Label diff pane: the whole cluster's changes, folded, or one node's, old beside new."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState, by_message
from nodeplan.kube.managers import writers_of
from nodeplan.kube.node import Field
from nodeplan.text import counted
from nodeplan_tui.app.panes.pane import OutlinePane
from nodeplan_tui.app.panes.plan_items import Changes, FoldedChanges, remarks, section_items
from nodeplan_tui.app.panes.styles import OPERATION_TONES, shortened
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import plain
from nodeplan_tui.render.document import Block, Item, Tone, branch, notes
from nodeplan_tui.render.findings import findings_document
from nodeplan_tui.render.impact_text import impact_document

_QUIET_STATES = {
    SyncState.IN_SYNC: "In sync: nothing to change.",
    SyncState.UNMANAGED: "The inventory does not cover this node, so it is left alone.",
    SyncState.ORPHANED: "The inventory no longer covers this node. Press X to plan the clean-up.",
    SyncState.INVALID: "Nothing is written to this node until the inventory is fixed.",
    SyncState.MISSING: "A missing node is never created.",
}
_ADOPTING = "Press = and apply, and nodeplan will also remove such a key once it leaves the inventory."
_NOTHING = "nothing"
_WIDEST_COLUMN = 44


class DiffPane(OutlinePane):
    TITLE = "Label diff"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.is_whole = True
        self._folded = FoldedChanges()
        self._notable: dict[str, NodeDiff] = {}
        self._adoptable = 0
        self._revision = 0
        self._about = ""
        self._painted: object = None

    def absorb(self, touched: Collection[str]) -> None:
        for name in touched:
            old, new = self._notable.pop(name, None), self.session.fleet.plans.get(name)
            if new and any(_noted(new)):
                self._notable[name] = new
            if _noted(old) != _noted(new):
                self._folded.remove(old.changes if old else ())
                self._folded.add(new.changes if new else ())
                self._adoptable += (new.adoptable if new else 0) - (old.adoptable if old else 0)
                self._revision += 1

    def repaint(self, node: NodeDiff | None, whole: Mapping[str, Any] | None) -> None:
        """`whole` is that node with its managedFields, once it has been read."""
        session, analysis = self.session, self.session.analysis
        view = self._revision if self.is_whole else (node, id(whole))
        state = view, analysis.version, analysis.is_behind, session.fleet.is_listed, id(session.fleet.planner)
        if state != self._painted:
            self._painted = state
            items = list(self._cluster_items() if self.is_whole else self._node_items(node, whole))
            self.is_empty = self.is_whole and all(getattr(item, "key", None) == _NOTHING for item in items)
            about = f"{node.name if node else ''} · w: cluster"
            about = "whole cluster · w: one node" if self.is_whole else about
            if (about := "" if self.is_empty else about) != self._about:
                self._about, self.border_subtitle = about, plain(about)
            self.body.show(items)

    def _cluster_items(self) -> Iterator[Block]:
        inventory, analysis = self.session.inventory, self.session.analysis
        if inventory is None:
            yield Item([("There is no inventory to compare the cluster with.", Tone.MUTED)], _NOTHING)
            return
        nodes = [plan for plan in self._notable.values() if plan.problems or plan.warnings]
        yield from remarks(
            [*map(str, inventory.problems), *by_message(nodes, lambda node: node.problems)], ()
        )
        if size := self._folded.size:
            if impact := analysis.shown_impact:
                aside = [("checking again…", Tone.MUTED)] if analysis.is_behind else []
                if impact.findings.found:
                    yield from findings_document("If applied", impact.findings)
                    yield ""
                yield from impact_document(impact, aside)
            else:
                yield Item([("Impact: checking…", Tone.MUTED)], "impact")
            yield from branch(f"{counted(size, 'change')} to nodes", self._folded.items(), key="nodes")
        elif self.session.fleet.is_listed:
            yield Item([("No node changes.", Tone.GOOD)], _NOTHING)
        warnings = [*map(str, inventory.warnings), *by_message(nodes, lambda node: node.warnings)]
        for part, section in analysis.sections.items():
            if isinstance(section, NodeplanError):
                yield from remarks([f"{part}: {section}"], ())
            else:
                yield from section_items(section)
                warnings += section.warnings
        yield from remarks((), [*warnings, inventory.notice] if size and inventory.notice else warnings)
        if self._adoptable:
            keys = counted(self._adoptable, "declared key")
            yield from notes(f"{keys} already in place, set by someone else. {_ADOPTING}", Tone.MUTED)

    def _node_items(self, node: NodeDiff | None, whole: Mapping[str, Any] | None) -> Iterator[Block]:
        if node is None:
            yield from notes("No node is selected.", Tone.MUTED)
            return
        yield from remarks(node.problems, node.warnings)
        yield from (
            _side_by_side(node.changes, whole)
            if node.changes
            else notes(_QUIET_STATES[node.state], Tone.MUTED)
        )
        impact = self.session.analysis.impact
        if impact and node.changes:
            pods = [pod for pod in impact.pods if pod.node == node.name]
            hurt = (Item([(str(pod), Tone.BAD if pod.outcome.disrupts else Tone.CAUTION)]) for pod in pods)
            yield from branch("Impact of the whole plan on this node's pods", hurt)
            yield from () if impact.known else impact_document(impact)


def _noted(plan: NodeDiff | None) -> tuple[object, ...]:
    return (plan.changes, plan.problems, plan.warnings, plan.adoptable) if plan else ((), (), (), 0)


def _side_by_side(changes: Sequence[Change], whole: Mapping[str, Any] | None) -> Iterator[Item]:
    def shown(value: str | None) -> str:
        return "—" if value is None else shortened(value) or '""'

    keys = [
        change.key if change.field is Field.LABEL else f"{change.field} {change.key}" for change in changes
    ]
    key_width = min(max(map(len, keys)), _WIDEST_COLUMN)
    old_width = min(max(3, *(len(shown(change.old)) for change in changes)), _WIDEST_COLUMN // 2)
    yield Item([(f"  {'KEY':{key_width}}  {'OLD':{old_width}}  NEW", Tone.HEADING)], "heading")
    for key, change in zip(keys, changes, strict=True):
        line = [
            (f"{change.operation.sign} {key:{key_width}}  ", OPERATION_TONES[change.operation]),
            (f"{shown(change.old):{old_width}}  ", Tone.MUTED if change.old is None else Tone.BAD),
            (shown(change.value), Tone.MUTED if change.value is None else Tone.GOOD),
        ]
        writers = writers_of(whole, *change.target) if whole and change.old is not None else []
        aside = [(f"set by {writer.manager}", Tone.MUTED) for writer in writers[:1]]
        yield Item(line, change.target, aside, subject=Changes((change,)))
