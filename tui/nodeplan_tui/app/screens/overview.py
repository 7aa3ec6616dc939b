"""The fleet as a map: a cell for each node."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from textual.binding import Binding

from nodeplan.nodes.diff import NodeDiff, SyncState
from nodeplan.text import counted
from nodeplan_tui.app.panes.node_columns import profile_of
from nodeplan_tui.app.panes.styles import SYNC_LOOKS
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.screens.status import totals
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item

_ZONE = "topology.kubernetes.io/zone"
_MOST_NODES_WITH_GAPS = 500


class FleetViewer(Viewer[None]):
    """A view of every node, drawn again at most once a second."""

    def __init__(self, title: str, session: Session) -> None:
        super().__init__(title)
        self.session = session
        self._is_outdated = False

    def items(self) -> Iterator[Item]:
        raise NotImplementedError

    def repaint(self) -> None:
        self._is_outdated = False
        self.outline.show(self.items())

    def on_mount(self) -> None:
        self.session.listeners.append(self._notice)
        self.set_interval(1, lambda: self.repaint() if self._is_outdated else None)
        self.repaint()

    def on_unmount(self) -> None:
        self.session.listeners.remove(self._notice)

    def _notice(self, touched: set[str]) -> None:
        self._is_outdated |= bool(touched)


class Overview(FleetViewer):
    BINDINGS = [Binding("z", "regroup", "Group by zone or profile"), Binding("o", "close", "Close")]
    HINT = "z: by zone or by profile · esc: close"
    _by_zone = False

    def on_resize(self) -> None:
        self.repaint()

    def action_regroup(self) -> None:
        self._by_zone = not self._by_zone
        self.repaint()

    def items(self) -> Iterator[Item]:
        plans = self.session.fleet.plans
        groups: dict[str, list[SyncState]] = defaultdict(list)
        for name in sorted(plans):
            groups[self._group_of(plans[name])].append(plans[name].state)
        yield Item(list(totals(self.session.fleet)), "totals")
        gap = " " if len(plans) <= _MOST_NODES_WITH_GAPS else ""
        across = max((self.app.size.width - 12) // len(f"●{gap}"), 1)
        for group, states in sorted(groups.items(), key=lambda group: (not group[0], group[0])):
            title = group or ("no zone" if self._by_zone else "no profile")
            counts = Counter(states)
            about = [f"{counts[it]:,} {it}" for it in SyncState if counts[it] and it is not SyncState.IN_SYNC]
            facts = " · ".join([counted(len(states), "node"), *about])
            yield Item([(title, Tone.HEADING), (f"  {facts}", Tone.MUTED)], ("title", group))
            for start in range(0, len(states), across):
                runs = (
                    (SYNC_LOOKS[state], len(list(run)))
                    for state, run in groupby(states[start : start + across])
                )
                yield Item([((sign + gap) * length, tone) for (sign, tone), length in runs], (group, start))

    def _group_of(self, plan: NodeDiff) -> str:
        if self._by_zone:
            return plan.live.labels.get(_ZONE, "") if plan.live else ""
        return profile_of(plan)
