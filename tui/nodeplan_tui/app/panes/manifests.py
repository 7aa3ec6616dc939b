"""The Manifest order pane: stages as a tree, with the reason for every position."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from nodeplan.steps import Operation
from nodeplan.text import counted
from nodeplan_tui.app.panes.pane import OutlinePane
from nodeplan_tui.app.panes.plan_items import remarks
from nodeplan_tui.app.panes.styles import OPERATION_TONES, diff_items, place, yaml_items
from nodeplan_tui.render.document import Item, Span, Tone, branch, notes

if TYPE_CHECKING:
    from nodeplan.addons.manifests.ordering import OrderedObject
    from nodeplan.operations.object_sets import ObjectSet


class ManifestsPane(OutlinePane):
    TITLE = "Manifest order"
    _painted: object = None

    def repaint(self) -> None:
        analysis = self.session.analysis
        state = analysis.object_sets, analysis.unfit, self.session.inventory is None
        if state != self._painted:
            self._painted = state
            self.is_empty = not (
                analysis.object_sets or (self.session.inventory and self.session.inventory.manifests)
            )
            self.border_subtitle = "enter: why · y: YAML" if analysis.object_sets else ""
            self.body.show(self._items())

    def _items(self) -> Iterator[Item]:
        sets = self.session.analysis.object_sets
        if sets is None and self.session.inventory:
            yield from notes("Reading…", Tone.MUTED)
        elif not sets:
            yield from notes(
                "No manifests. List their folders under 'manifests' in cluster.yaml.", Tone.MUTED
            )
        elif [each.title for each in sets] == ["Manifests"]:
            yield from self._stage_items(sets[0])
        else:
            for each in sets:
                yield from branch(each.title, self._stage_items(each))

    def _stage_items(self, objects: "ObjectSet") -> Iterator[Item]:
        if objects.ordering is None:
            yield from notes(objects.error, Tone.CAUTION)
            return
        highest = 0
        for stage in objects.ordering.stages:
            tiers = sorted({entry.tier for entry in stage})
            held_back = ", after what it needs" if tiers[0] < highest else ""
            why = f"  tier {', '.join(map(str, tiers))}{held_back}"
            highest = max(highest, tiers[-1])
            line = [(f"Stage {stage[0].stage}", Tone.HEADING), (why, Tone.MUTED)]
            children = partial(self._object_items, objects, stage)
            yield Item(line, stage[0].stage, children=children, is_open=True)
        yield from remarks((), objects.ordering.warnings)

    def _object_items(self, objects: "ObjectSet", stage: "list[OrderedObject]") -> Iterator[Item]:
        for entry in stage:
            line = [(str(entry.manifest), Tone.PLAIN)]
            if unfit := self.session.analysis.unfit.get(entry.manifest.key):
                line.append((" ! malformed" if unfit.malformed else " ! fits no node", Tone.ALARM))
            details = partial(self._detail_items, objects, entry)
            yield Item(line, entry.key, _difference(objects, entry), details, subject=entry.manifest)

    def _detail_items(self, objects: "ObjectSet", entry: "OrderedObject") -> Iterator[Item]:
        manifest = entry.manifest
        if unfit := self.session.analysis.unfit.get(manifest.key):
            yield from notes(
                unfit.reason if unfit.malformed else f"After the plan it {unfit.reason}", Tone.BAD
            )
        yield from notes(f"Tier {entry.tier}: {entry.tier_reason}")
        yield from notes(f"From {place(manifest.location)}", Tone.MUTED)
        yield from branch("Waits for", (Item([(str(edge), Tone.PLAIN)]) for edge in entry.after))
        waiting = (Item([(str(edge), Tone.PLAIN)]) for edge in entry.dependants)
        yield from branch(f"Needed by {counted(len(entry.dependants), 'other')}", waiting)
        if step := objects.compared and objects.compared.step_for(manifest):
            is_new = step.operation is Operation.ADD
            yield from branch(f"Diff: {step.summary}", diff_items(step.diff), is_open=not is_new)
        yield Item([("YAML", Tone.HEADING)], children=lambda: yaml_items(manifest.yaml()))


def _difference(objects: "ObjectSet", entry: "OrderedObject") -> list[Span]:
    if objects.compared is None:
        return []
    step = objects.compared.step_for(entry.manifest)
    if step is None:
        return [("unchanged", Tone.MUTED)]
    return [("new" if step.operation is Operation.ADD else "changed", OPERATION_TONES[step.operation])]
