"""The second half of a wave: run the command on each node, wait for it, apply the inventory, and open it."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from nodeplan.cluster.backend.errors import NotFound
from nodeplan.cluster.nodes import read_node, read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.kube.scope import Scope
from nodeplan.nodes.cordon import closure_of
from nodeplan.nodes.hold import is_being_removed
from nodeplan.operations.roll.command import Job, variables_for
from nodeplan.operations.roll.context import Context, NodeFailed, NodeMoved
from nodeplan.operations.roll.lease import LeaseLost
from nodeplan.operations.roll.node_health import what_is_missing
from nodeplan.operations.roll.record import NodeRecord, Step
from nodeplan.operations.roll.settings import Wait
from nodeplan.operations.roll.shown import plan_inventory
from nodeplan.operations.roll.successors import successor_of, uid_digest
from nodeplan.operations.roll.waiting import NotYet, until
from nodeplan.plan.build.inputs import NodeListing, read_node_listing
from nodeplan.plan.build.maintenance import build_cordon
from nodeplan.plan.model import Plan
from nodeplan.tasks import concurrently
from nodeplan.text import listed

_SECONDS_TO_REPORT = 30
"""After a reboot, a kubelet reports its node before its pods, which look as ready as they were until then."""


class NodesFailed(NodeplanError):
    title = "The roll stopped"


class Servicing:
    """When one node fails, the others of its wave still finish: a command is not cut off half-way."""

    def __init__(self, context: Context, before: Mapping[str, Node]) -> None:
        self._context, self._before = context, before
        self._back: list[NodeRecord] = []
        self._opening = asyncio.Lock()
        self._ready_at: dict[str, float] = {}

    async def run(self, nodes: Sequence[NodeRecord]) -> None:
        await concurrently(self._service, nodes, len(nodes))
        if failed := [node for node in nodes if node.failure]:
            others = f" It also failed on {listed([node.name for node in failed[1:]])}." if failed[1:] else ""
            raise NodesFailed(f"{failed[0].name}: {failed[0].failure}{others}")

    async def _service(self, node: NodeRecord) -> None:
        context, settings = self._context, self._context.record.settings
        concerned = [node]
        try:
            if node.step is Step.RUNNING:
                live = self._before[node.name]
                context.move(node, Step.RUNNING, "being serviced")
                variables = variables_for(live, context.inventory)
                try:
                    await context.service(
                        Job(live, variables, context.log_of(node.name), settings.run_timeout)
                    )
                finally:
                    node.command = None
                if context.lease.lapse:
                    node.step = Step.RETURNING
                    raise NodesFailed(f"Its command has succeeded. {context.lease.lapse}")
            context.move(node, Step.RETURNING, f"waiting until it {context.wait.words}")
            await context.save()
            await self._wait_until_back(node)
            self._back.append(node)
            async with self._opening:
                # Those that came back in the meantime share one plan.
                concerned, self._back = self._back, []
                if concerned:
                    await self._open(concerned)
        except LeaseLost:
            raise
        except NodeplanError as error:
            for each in concerned:
                each.failure = str(error)
                context.on_event(
                    NodeFailed(each.name, "\n  ".join([str(error), *getattr(error, "__notes__", ())]))
                )

    async def _wait_until_back(self, node: NodeRecord) -> None:
        await until(
            lambda: self._require_back(node),
            self._context.record.settings.ready_timeout,
            lambda what: self._context.on_event(NodeMoved(node.name, node.step, f"waiting for {what}")),
        )

    async def _require_back(self, node: NodeRecord) -> None:
        context = self._context
        if context.wait is Wait.REPLACED and not node.successor:
            nodes = await read_nodes(context.backend)
            if not (new := successor_of(node, nodes, context.record, context.inventory)):
                like = f" and has {node.pool}" if node.pool else ""
                raise NotYet(f"a new node that is Ready{like}, in place of {node.name}")
            node.successor = new.name
            context.record.known.append(uid_digest(new))
        name = node.successor or node.name
        try:
            live = await read_node(context.backend, name)
        except NotFound:
            raise NotYet(f"{name} to join the cluster again") from None
        if context.wait is Wait.REBOOT and live.status.node_info.boot_id in (node.boot_id, ""):
            raise NotYet(f"a new boot ID on {name}")
        if live.readiness != "Ready":
            self._ready_at.pop(name, None)
            raise NotYet(f"{name} to be Ready")
        ready_for = time.monotonic() - self._ready_at.setdefault(name, time.monotonic())
        patience = min(_SECONDS_TO_REPORT, context.record.settings.ready_timeout / 2 or _SECONDS_TO_REPORT)
        needs_restart = context.wait is Wait.REBOOT and ready_for < patience
        if missing := await what_is_missing(
            context.backend, node, live, context.record.min_ready, needs_restart=needs_restart
        ):
            raise NotYet(missing)

    async def _open(self, nodes: Sequence[NodeRecord]) -> None:
        context = self._context
        for node in nodes:
            context.move(
                node,
                Step.OPENING,
                "applying the inventory, and uncordoning" if context.inventory else "uncordoning",
            )
        await context.save()
        names = tuple(node.successor or node.name for node in nodes)
        listing = await self._listing()
        if plan := await plan_inventory(context, names, listing):
            await self._execute(plan)
            for change in plan.changes:
                said = f"applied [{change.operation.sign}] {change.description}"
                context.on_event(NodeMoved(change.node, Step.OPENING, said))
            # A label that was missing may bring a DaemonSet's pod back only now.
            for node in nodes if plan.changes else ():
                await self._wait_until_back(node)
            listing = await self._listing()
        closing, opening = [], []
        for node, live in zip(nodes, Scope(names).live(listing.nodes), strict=True):
            node.note = self._why_closed(node, live)
            if not node.note:
                opening.append(node.name)
            elif node.was_cordoned and live.name == node.name and not live.spec.unschedulable:
                closing.append(node.name)
        for chosen, cordoned in ((closing, True), (opening, False)):
            if chosen:
                await self._execute(await build_cordon(Scope(tuple(chosen)), listing, cordoned=cordoned))
        for node in nodes:
            context.move(node, Step.DONE, f"done; {node.note}" if node.note else "done")
        await context.save()

    def _why_closed(self, node: NodeRecord, live: Node) -> str:
        if live.name != node.name:
            return f"{live.name} has taken its place"
        if node.was_cordoned:
            return "it was cordoned before, and stays so"
        if is_being_removed(live):
            return "something else is removing it, so it stays cordoned"
        closure = closure_of(live)
        if closure and closure.reason and self._context.record.id not in closure.reason:
            return f"it stays cordoned for another reason: {closure.reason}"
        return ""

    async def _listing(self) -> NodeListing:
        context = self._context
        return await until(lambda: read_node_listing(context.backend), context.record.settings.ready_timeout)

    async def _execute(self, plan: Plan) -> None:
        if faults := plan.problems or list(map(str, (await self._context.execute(plan)).failures)):
            raise NodesFailed(" ".join(faults))
