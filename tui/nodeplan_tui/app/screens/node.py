"""One node: its health, events, load and pods."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.health.conditions import faults
from nodeplan.cluster.health.events import NodeEvent, read_events, read_heartbeat
from nodeplan.cluster.health.load import Amounts, read_pod_usage
from nodeplan.cluster.pods import Pod
from nodeplan.kube.node import Node
from nodeplan.kube.resources import DISRUPTION_BUDGETS, PODS
from nodeplan.kube.topology import instance_type_of, pool_of, zone_of
from nodeplan.nodes.cordon import Closure
from nodeplan.nodes.drain.preview import DrainOptions, Previewer
from nodeplan.scheduling.capacity.keepers import Keeper, autoscaler_keepers
from nodeplan_tui.app.panes import node_details as details
from nodeplan_tui.app.panes.node_columns import STATUS
from nodeplan_tui.app.panes.node_details import PodOrder
from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.screens.node_keys import NODE_KEYS
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import action_key, key
from nodeplan_tui.render.document import Item, Tone, branch, notes
from nodeplan_tui.render.node_columns import closure_text

_Read = TypeVar("_Read")
_SECONDS_BETWEEN_READS = 10
_WIDTH_AROUND_PODS = 10
"""The frame, the cursor's bar, the indent and the scrollbar."""


class NodeScreen(LiveViewer[None]):
    BINDINGS = [
        action_key("x", "maintenance.evict", "Evict the pod at the cursor", "Evict pod"),
        key("s", "next_order", "Sort the pods by cpu, memory or name", "Sort"),
        action_key("y", "views.show_node_yaml", "The node's YAML", "YAML"),
        *NODE_KEYS,
    ]
    FOOTER = ("x", "s", "W", "r", "c", "u", "enter", "y", "slash", "ctrl+s")
    SHORTENS_NAMES = False

    def __init__(self, session: Session, node: Node) -> None:
        super().__init__(f"Node {node.name}", session)
        self._node_name, fullness = node.name, session.readings.fullness(node)
        self._events: list[NodeEvent] | BackendError | None = None
        self._heartbeat: datetime | BackendError | None = None
        self._usage: dict[str, Amounts] | BackendError = {}
        self._previewer: Previewer | None = None
        self._keepers: tuple[str, Sequence[Keeper]] | None = None
        share_of = fullness.used_share if fullness.used else fullness.requested_share
        self._order = max((PodOrder.CPU, PodOrder.MEMORY), key=lambda each: share_of(each) or 0)
        self.outline.start_at = None if _is_sick(node) else Pod

    def chosen_nodes(self) -> Choice:
        return Choice.of((), self._node_name)

    def on_mount(self) -> None:
        self.run_worker(self._follow_events())
        self.run_worker(self._follow_usage())

    def on_resize(self) -> None:
        self.repaint()

    def action_next_order(self) -> None:
        orders = list(PodOrder)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self.outline.start_at = Pod
        self.outline.start_over()
        self.repaint()
        self.outline.reveal_cursor()

    async def prepare(self) -> None:
        state = await self.cluster_state()
        if node := state.nodes.get(self._node_name):
            self._previewer, self._keepers = await asyncio.to_thread(
                lambda: (
                    Previewer(state, DrainOptions()),
                    autoscaler_keepers(state, node) if state.has(PODS) else None,
                )
            )

    async def _follow_events(self) -> None:
        backend = self.session.require_backend()
        while True:
            self._events, self._heartbeat = await asyncio.gather(
                _or_error(read_events(backend, self._node_name)),
                _or_error(read_heartbeat(backend, self._node_name)),
            )
            self.repaint()
            await asyncio.sleep(_SECONDS_BETWEEN_READS)

    async def _follow_usage(self) -> None:
        readings = self.session.readings
        while True:
            live = await readings.listed()
            if self._node_name in readings.usage:
                pods = [pod for pod in live.pods_on(self._node_name) if pod.is_held]
                self._usage = await _or_error(read_pod_usage(self.session.require_backend(), pods))
                self.repaint()
            await asyncio.sleep(_SECONDS_BETWEEN_READS if readings.usage else 1)

    @property
    def _width(self) -> int:
        return self.app.size.width - _WIDTH_AROUND_PODS

    def items(self) -> Iterator[Item]:
        readings, plan = self.session.readings, self.session.fleet.plans.get(self._node_name)
        if not (plan and plan.live):
            yield from notes("This node is not in the cluster.", Tone.CAUTION)
            return
        node, entry = plan.live, Entry(plan, readings)
        pool, version = pool_of(node), node.status.node_info.kubelet_version
        facts = filter(None, [zone_of(node), pool and f"pool {pool}", instance_type_of(node), version])
        status = STATUS.text(entry).replace(",", ", "), STATUS.tone(entry)
        yield Item([status, *((f" · {fact}", Tone.MUTED) for fact in facts)], "status")
        yield from details.load_items(entry.fullness)
        if closure := entry.closure:
            said = closure_text(closure) if closure != Closure() else "who, when and why are not recorded"
            yield Item([("Cordoned: ", Tone.MUTED), (said, Tone.CAUTION)], "cordoned")
        if node.taints:
            yield Item([("Taints: ", Tone.MUTED), (", ".join(map(str, node.taints)), Tone.PLAIN)], "taints")
        yield from self._autoscaler_items()
        pods = readings.live.pods_on(node.name) if readings.live and readings.has_pods else ()
        title = f"Pods ({len(pods):,}), by {self._order}" if pods else "Pods"
        of_pods = branch(title, self._pod_items(), key="pods")
        health = [
            *branch("Conditions", [*details.condition_items(node), self._heartbeat_item(node)]),
            *branch("Events", self._event_items()),
        ]
        yield from (*health, *of_pods) if _is_sick(node) else (*of_pods, *health)
        yield from branch("Resources", details.resource_items(node, entry.fullness, pods, self._width))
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

    def _autoscaler_items(self) -> Iterator[Item]:
        if self._keepers:
            scaler, keepers = self._keepers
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
        elif not (live and self._previewer):
            yield from notes("Reading…", Tone.MUTED)
        elif pods := live.pods_on(self._node_name):
            if cause := live.unread.get(DISRUPTION_BUDGETS):
                yield from notes(f"Disruption budgets cannot be read: {cause}", Tone.CAUTION)
            if isinstance(usage := self._usage, BackendError):
                yield from notes(f"Their usage cannot be read: {usage}", Tone.CAUTION)
                usage = {}
            yield from details.pod_items(self._previewer, pods, usage, self._order, self._width)
        else:
            yield from notes("None.", Tone.MUTED)


def _is_sick(node: Node) -> bool:
    return node.readiness != "Ready" or bool(faults(node))


async def _or_error(reading: Awaitable[_Read]) -> _Read | BackendError:
    try:
        return await reading
    except BackendError as error:
        return error
