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
from nodeplan_tui.app.panes.styles import BUSY, FULL, SYNC_LOOKS
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Span, Tone
from nodeplan_tui.app.widgets.outline import Item

_MOST_NODES_WITH_GAPS = 500


class _Colouring(StrEnum):
    SYNC = "sync"
    LOAD = "load"
    HEALTH = "health"
    VERSION = "version"


class _Look(NamedTuple):
    place: int
    """In the legend. A group's heading counts all but the first."""
    sign: str
    tone: Tone
    words: str


_SYNC = {state: _Look(at, *SYNC_LOOKS[state], state) for at, state in enumerate(SyncState)}
_MISSING = _SYNC[SyncState.MISSING]._replace(place=99)
_LOADS = (
    (FULL, _Look(3, "●", Tone.ALARM, f"from {FULL:.0%}")),
    (BUSY, _Look(2, "◕", Tone.CAUTION, f"from {BUSY:.0%}")),
    (0.5, _Look(1, "◑", Tone.GOOD, "from 50%")),
    (0, _Look(0, "○", Tone.GOOD, "below 50%")),
)
_NEWEST_FIRST = (("●", Tone.GOOD), ("▲", Tone.CAUTION), ("◆", Tone.KEY), ("■", Tone.BAD))


def _load_look(entry: Entry) -> _Look:
    share = entry.fullness.fullest_share
    if share is None:
        return _Look(4, "?", Tone.MUTED, "unknown")
    return next(look for least, look in _LOADS if share >= least)


def _health_look(entry: Entry) -> _Look:
    node = entry.node
    if node.readiness != "Ready":
        return _Look(1, "!", Tone.ALARM, "NotReady")
    if wrong := faults(node):
        return _Look(2, "▲", Tone.CAUTION, wrong[0])
    return (
        _Look(3, "◆", Tone.KEY, "cordoned") if node.spec.unschedulable else _Look(0, "●", Tone.GOOD, "Ready")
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
        plans, look_of = self.session.fleet.plans, self._look_of()
        groups: dict[str, list[_Look]] = defaultdict(list)
        for _, plan in sorted(plans.items()):
            look = look_of(Entry(plan, self.session.readings)) if plan.live else _MISSING
            groups[self._group_of(plan)].append(look)
        about = " (requests of the fullest resource)" if self._colouring is _Colouring.LOAD else ""
        totals = sorted(Counter(look for looks in groups.values() for look in looks).items())
        legend = [(f"  {look.sign} {count:,} {look.words}", look.tone) for look, count in totals]
        yield Item([(f"By {self._colouring}", Tone.STRONG), (about, Tone.MUTED)], "colouring")
        yield Item(legend, "legend")
        gap = " " if len(plans) <= _MOST_NODES_WITH_GAPS else ""
        across = max((self.app.size.width - 12) // len(f"●{gap}"), 1)
        for group, looks in sorted(groups.items(), key=lambda group: (not group[0], group[0])):
            title = group or ("no zone" if self._by_zone else "no profile")
            notable = [f"{count:,} {it.words}" for it, count in sorted(Counter(looks).items()) if it.place]
            facts = " · ".join([counted(len(looks), "node"), *notable])
            yield Item([(title, Tone.HEADING), (f"  {facts}", Tone.MUTED)], ("title", group))
            for start in range(0, len(looks), across):
                yield Item(_cells(looks[start : start + across], gap), (group, start))

    def _look_of(self) -> Callable[[Entry], _Look]:
        if self._colouring is _Colouring.SYNC:
            return lambda entry: _SYNC[entry.diff.state]
        if self._colouring is not _Colouring.VERSION:
            return _load_look if self._colouring is _Colouring.LOAD else _health_look
        versions = {node.status.node_info.kubelet_version for node in self.session.fleet.nodes.values()}
        looks = {
            version: _Look(at, *_NEWEST_FIRST[min(at, len(_NEWEST_FIRST) - 1)], version or "unknown")
            for at, version in enumerate(sorted(versions, key=version_sort_key, reverse=True))
        }
        return lambda entry: looks[entry.node.status.node_info.kubelet_version]

    def _group_of(self, plan: NodeDiff) -> str:
        if self._by_zone:
            return zone_of(plan.live) if plan.live else ""
        return profile_of(plan)


def _cells(looks: list[_Look], gap: str) -> list[Span]:
    return [((look.sign + gap) * len(list(run)), look.tone) for look, run in groupby(looks)]
