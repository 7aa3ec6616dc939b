"""One node: its health, events, load and pods."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from datetime import datetime
from typing import TypeVar

from textual.binding import Binding

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.health.conditions import status_words
from nodeplan.cluster.health.events import NodeEvent, read_events, read_heartbeat
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.nodes.cordon import Closure
from nodeplan.nodes.drain.preview import DrainOptions, Previewer
from nodeplan.scheduling.capacity.keepers import autoscaler_keepers
from nodeplan_tui.app.panes import node_details as details
from nodeplan_tui.app.panes.node_columns import status_tone
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import Item, Tone, branch, notes
from nodeplan_tui.render.node_columns import closure_text

_Read = TypeVar("_Read")
_SECONDS_BETWEEN_READS = 10
_WIDTH_AROUND_PODS = 10
"""The frame, the cursor's bar, the indent and the scrollbar."""


class NodeScreen(LiveViewer[None]):
    BINDINGS = [Binding("y", "yaml", "YAML")]
    HINT = "enter: open or fold · y: YAML · /: search · esc: close"

    def __init__(self, session: Session, name: str, show_yaml: Callable[[], Awaitable[None]]) -> None:
        super().__init__(f"Node {name}", session)
        self._node_name, self._show_yaml = name, show_yaml
        self._events: list[NodeEvent] | BackendError | None = None
        self._heartbeat: datetime | BackendError | None = None

    def on_mount(self) -> None:
        self.run_worker(self._follow_events())

    def on_resize(self) -> None:
        self.repaint()

    def action_yaml(self) -> None:
        self.run_worker(self._show_yaml())

    async def _follow_events(self) -> None:
        backend = self.session.require_backend()
        while True:
            self._events, self._heartbeat = await asyncio.gather(
                _or_error(read_events(backend, self._node_name)),
                _or_error(read_heartbeat(backend, self._node_name)),
            )
            self.repaint()
            await asyncio.sleep(_SECONDS_BETWEEN_READS)

    def items(self) -> Iterator[Item]:
        readings, plan = self.session.readings, self.session.fleet.plans.get(self._node_name)
        if not (plan and plan.live):
            yield from notes("This node is not in the cluster.", Tone.CAUTION)
            return
        node, entry = plan.live, Entry(plan, readings)
        yield Item([(", ".join(status_words(node)), status_tone(entry))], "status")
        yield self._heartbeat_item(node)
        if closure := entry.closure:
            said = closure_text(closure) if closure != Closure() else "who, when and why are not recorded"
            yield Item([("Cordoned: ", Tone.MUTED), (said, Tone.CAUTION)], "cordoned")
        if node.taints:
            yield Item([("Taints: ", Tone.MUTED), (", ".join(map(str, node.taints)), Tone.PLAIN)], "taints")
        yield from self._autoscaler_items(node)
        yield from branch("Conditions", details.condition_items(node))
        yield from branch("Events", self._event_items())
        pods = readings.live.pods_on(node.name) if readings.live and readings.has_pods else ()
        yield from branch("Resources", details.resource_items(node, entry.fullness, pods))
        yield from branch(f"Pods ({len(pods):,})" if pods else "Pods", self._pod_items(), key="pods")
        yield from branch("System", details.system_items(node))

    def _heartbeat_item(self, node: Node) -> Item:
        lease = self._heartbeat
        reports = [each.last_heartbeat_time for each in node.status.conditions if each.type == "Ready"]
        times = [moment for moment in (lease, *reports) if isinstance(moment, datetime)]
        text = details.moment(max(times, key=datetime.timestamp)) if times else "not recorded"
        line = [("Last heartbeat: ", Tone.MUTED), (text, Tone.PLAIN)]
        if isinstance(lease, BackendError) and not isinstance(lease, NotFound):
            # A healthy kubelet reports its status only every five minutes.
            line.append((f", by its status. Its Lease cannot be read: {lease}", Tone.MUTED))
        return Item(line, "heartbeat")

    def _autoscaler_items(self, node: Node) -> Iterator[Item]:
        readings = self.session.readings
        if not (readings.live and readings.has_pods):
            return
        if found := autoscaler_keepers(readings.live.snapshot(self.session.fleet.nodes), node):
            scaler, keepers = found
            if not keepers:
                said = "no annotation, budget or minimum size keeps this node"
                yield Item([(f"{scaler}: ", Tone.MUTED), (said, Tone.PLAIN)], "autoscaler")
            for keeper in keepers:
                lead = f"{scaler} keeps this node for "
                yield Item([(lead, Tone.MUTED), (str(keeper), Tone.CAUTION)], f"kept for {keeper}")

    def _event_items(self) -> Iterator[Item]:
        if isinstance(self._events, BackendError):
            yield from notes(f"They cannot be read: {self._events}", Tone.CAUTION)
        else:
            yield from (
                notes("Reading…", Tone.MUTED) if self._events is None else details.event_items(self._events)
            )

    def _pod_items(self) -> Iterator[Item]:
        readings, live = self.session.readings, self.session.readings.live
        if readings.pods_error:
            yield from notes(f"They cannot be read: {readings.pods_error}", Tone.CAUTION)
        elif not (live and readings.is_listed):
            yield from notes("Reading…", Tone.MUTED)
        elif pods := live.pods_on(self._node_name):
            if cause := live.unread.get(DISRUPTION_BUDGETS):
                yield from notes(f"Disruption budgets cannot be read: {cause}", Tone.CAUTION)
            state = live.snapshot(self.session.fleet.nodes)
            previewer = Previewer(state, DrainOptions())
            width = self.app.size.width - _WIDTH_AROUND_PODS
            yield from details.pod_items(previewer, pods, width)
        else:
            yield from notes("None.", Tone.MUTED)


async def _or_error(reading: Awaitable[_Read]) -> _Read | BackendError:
    try:
        return await reading
    except BackendError as error:
        return error
