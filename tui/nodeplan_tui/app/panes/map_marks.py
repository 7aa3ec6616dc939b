"""What the map can show of each node: its load, health, sync or version, a what-if's result, or a roll."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from nodeplan.cluster.health.conditions import faults
from nodeplan.cluster.health.load import Fullness
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.kube.node import Node
from nodeplan.kube.version import version_sort_key
from nodeplan_tui.app.panes.styles import SYNC_MARKS
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import BUSY, FULL, Tone

if TYPE_CHECKING:
    from nodeplan.scheduling.analysis.whatif import Answer
    from nodeplan.scheduling.simulator.scenario import Loss


class Mark(NamedTuple):
    place: int
    """In the legend."""
    sign: str
    tone: Tone
    words: str
    is_load: bool = False
    """Whether it only sorts the load, which a tile shows anyway."""


class Shown(NamedTuple):
    node: Node
    fullness: Fullness
    mark: Mark
    counts: bool
    """Whether it is in the totals, which are of the nodes that take pods."""


class MapView(NamedTuple):
    title: str
    nodes: Callable[[], Iterable[Shown]]


_LOADS = (
    (FULL, Mark(3, "█", Tone.BAD, f"{FULL:.0%} or more", True)),
    (BUSY, Mark(2, "▆", Tone.CAUTION, f"{BUSY * 100:.0f}–{FULL:.0%}", True)),
    (0.5, Mark(1, "▄", Tone.GOOD, f"50–{BUSY:.0%}", True)),
    (0, Mark(0, "▂", Tone.GOOD, "below 50%", True)),
)
_SYNC = {state: Mark(at, *SYNC_MARKS[state], state) for at, state in enumerate(SyncState)}
_NEWEST_FIRST = (("●", Tone.GOOD), ("▲", Tone.CAUTION), ("◆", Tone.KEY), ("■", Tone.BAD))
_READY, _UNKNOWN = Mark(0, "●", Tone.GOOD, "Ready"), Mark(4, "?", Tone.MUTED, "unknown", True)


def _trouble(node: Node, fullness: Fullness) -> Mark | None:
    if node.readiness != "Ready":
        return Mark(5, "×", Tone.ALARM, node.readiness)
    if fullness.is_overloaded:
        return Mark(6, "!", Tone.ALARM, "overloaded")
    if wrong := faults(node):
        return Mark(7, "▲", Tone.CAUTION, wrong[0])
    return Mark(8, "◆", Tone.KEY, "cordoned") if node.spec.unschedulable else None


def _by_load(node: Node, fullness: Fullness) -> Mark:
    share = fullness.fullest_share
    of_share = _UNKNOWN if share is None else next(mark for least, mark in _LOADS if share >= least)
    return _trouble(node, fullness) or of_share


def _view(title: str, session: Session, mark_of: Callable[[Entry], Mark]) -> MapView:
    def nodes() -> Iterator[Shown]:
        for plan in list(session.fleet.plans.values()):
            if node := plan.live:
                entry = Entry(plan, session.readings)
                yield Shown(node, entry.fullness, mark_of(entry), node.is_schedulable)

    return MapView(title, nodes)


def live_views(session: Session) -> list[MapView]:
    def by_version() -> Iterable[Shown]:
        versions = {node.status.node_info.kubelet_version for node in session.fleet.nodes.values()}
        marks = {
            version: Mark(at, *_NEWEST_FIRST[min(at, len(_NEWEST_FIRST) - 1)], version or "unknown")
            for at, version in enumerate(sorted(versions, key=version_sort_key, reverse=True))
        }
        return _view(
            "", session, lambda entry: marks.get(entry.node.status.node_info.kubelet_version, _UNKNOWN)
        ).nodes()

    return [
        _view("Load", session, lambda entry: _by_load(entry.node, entry.fullness)),
        _view("Health", session, lambda entry: _trouble(entry.node, entry.fullness) or _READY),
        MapView("Version", by_version),
        *([_view("Sync", session, lambda entry: _SYNC[entry.diff.state])] if session.inventory else []),
    ]


def after_scenario(subject: str, answer: "Answer", loss: "Loss") -> MapView:
    lost, gone = set(answer.nodes), Mark(9, "×", Tone.MUTED, loss)

    def nodes() -> Iterator[Shown]:
        for node, fullness in answer.node_loads:
            if node.name in lost:
                yield Shown(node, fullness._replace(requested=None), gone, False)
            else:
                is_new = node.name in answer.added
                mark = Mark(9, "+", Tone.KEY, "added") if is_new else _by_load(node, fullness)
                yield Shown(node, fullness, mark, node.is_schedulable)

    return MapView(subject, nodes)


def during_roll(session: Session, marks: Callable[[], Mapping[str, Mark]]) -> MapView:
    outside = Mark(9, "·", Tone.MUTED, "not in the roll", True)

    def nodes() -> Iterable[Shown]:
        by_name = marks()
        return _view("", session, lambda entry: by_name.get(entry.node.name, outside)).nodes()

    return MapView("Roll", nodes)
