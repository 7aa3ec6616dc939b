"""The fleet as a map: a cell for each node."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from textual.binding import Binding

from nodeplan.cluster.health.conditions import faults
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.kube.topology import zone_of
from nodeplan.kube.version import version_sort_key
from nodeplan.text import counted
from nodeplan_tui.app.panes.node_columns import profile_of
from nodeplan_tui.app.panes.styles import SYNC_MARKS
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import BUSY, FULL, Item, Span, Tone

_MOST_NODES_WITH_GAPS = 500


class _Colouring(StrEnum):
    SYNC = "sync"
    LOAD = "load"
    HEALTH = "health"
    VERSION = "version"


class _Mark(NamedTuple):
    place: int
    """In the legend. A group's heading counts all but the first."""
    sign: str
    tone: Tone
    words: str


_SYNC = {state: _Mark(at, *SYNC_MARKS[state], state) for at, state in enumerate(SyncState)}
_MISSING = _SYNC[SyncState.MISSING]._replace(place=99)
_LOADS = (
    (FULL, _Mark(3, "●", Tone.ALARM, f"from {FULL:.0%}")),
    (BUSY, _Mark(2, "◕", Tone.CAUTION, f"from {BUSY:.0%}")),
    (0.5, _Mark(1, "◑", Tone.GOOD, "from 50%")),
    (0, _Mark(0, "○", Tone.GOOD, "below 50%")),
)
_NEWEST_FIRST = (("●", Tone.GOOD), ("▲", Tone.CAUTION), ("◆", Tone.KEY), ("■", Tone.BAD))


def _load_mark(entry: Entry) -> _Mark:
    share = entry.fullness.fullest_share
    if share is None:
        return _Mark(4, "?", Tone.MUTED, "unknown")
    return next(mark for least, mark in _LOADS if share >= least)


def _health_mark(entry: Entry) -> _Mark:
    node = entry.node
    if node.readiness != "Ready":
        return _Mark(1, "!", Tone.ALARM, "NotReady")
    if wrong := faults(node):
        return _Mark(2, "▲", Tone.CAUTION, wrong[0])
    return (
        _Mark(3, "◆", Tone.KEY, "cordoned") if node.spec.unschedulable else _Mark(0, "●", Tone.GOOD, "Ready")
    )


class Overview(LiveViewer[None]):
    BINDINGS = [
        Binding("z", "regroup", "Group by zone or profile"),
        Binding("c", "recolour", "Colour by sync, load, health or version"),
        Binding("o", "close", "Close"),
    ]
    HINT = "c: sync, load, health, version · z: zone, profile · esc: close"

    def __init__(self, session: Session) -> None:
        super().__init__("Overview", session)
        self._by_zone = session.inventory is None
        self._colouring = _Colouring.SYNC if session.inventory else _Colouring.LOAD

    def on_resize(self) -> None:
        self.repaint()

    def action_regroup(self) -> None:
        self._by_zone = not self._by_zone
        self.repaint()

    def action_recolour(self) -> None:
        every = list(_Colouring)
        self._colouring = every[(every.index(self._colouring) + 1) % len(every)]
        self.repaint()

    def items(self) -> Iterator[Item]:
        plans, mark_of = self.session.fleet.plans, self._mark_of()
        groups: dict[str, list[_Mark]] = defaultdict(list)
        for _, plan in sorted(plans.items()):
            mark = mark_of(Entry(plan, self.session.readings)) if plan.live else _MISSING
            groups[self._group_of(plan)].append(mark)
        about = " (requests of the fullest resource)" if self._colouring is _Colouring.LOAD else ""
        totals = sorted(Counter(mark for marks in groups.values() for mark in marks).items())
        legend = [(f"  {mark.sign} {count:,} {mark.words}", mark.tone) for mark, count in totals]
        yield Item([(f"By {self._colouring}", Tone.STRONG), (about, Tone.MUTED)], "colouring")
        yield Item(legend, "legend")
        gap = " " if len(plans) <= _MOST_NODES_WITH_GAPS else ""
        across = max((self.app.size.width - 12) // len(f"●{gap}"), 1)
        for group, marks in sorted(groups.items(), key=lambda group: (not group[0], group[0])):
            title = group or ("no zone" if self._by_zone else "no profile")
            counts = sorted(Counter(marks).items())
            notable = [f"{count:,} {mark.words}" for mark, count in counts if mark.place]
            facts = " · ".join([counted(len(marks), "node"), *notable])
            yield Item([(title, Tone.HEADING), (f"  {facts}", Tone.MUTED)], ("title", group))
            for start in range(0, len(marks), across):
                yield Item(_cells(marks[start : start + across], gap), (group, start))

    def _mark_of(self) -> Callable[[Entry], _Mark]:
        if self._colouring is _Colouring.SYNC:
            return lambda entry: _SYNC[entry.diff.state]
        if self._colouring is not _Colouring.VERSION:
            return _load_mark if self._colouring is _Colouring.LOAD else _health_mark
        versions = {node.status.node_info.kubelet_version for node in self.session.fleet.nodes.values()}
        marks = {
            version: _Mark(at, *_NEWEST_FIRST[min(at, len(_NEWEST_FIRST) - 1)], version or "unknown")
            for at, version in enumerate(sorted(versions, key=version_sort_key, reverse=True))
        }
        return lambda entry: marks[entry.node.status.node_info.kubelet_version]

    def _group_of(self, plan: NodeDiff) -> str:
        if self._by_zone:
            return zone_of(plan.live) if plan.live else ""
        return profile_of(plan)


def _cells(marks: list[_Mark], gap: str) -> list[Span]:
    return [((mark.sign + gap) * len(list(run)), mark.tone) for mark, run in groupby(marks)]
