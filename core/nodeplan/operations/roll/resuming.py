"""Resuming a roll: whether it may, and catching up with what has happened to its nodes."""

import socket
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from nodeplan.cluster.health.conditions import faults
from nodeplan.cluster.nodes import read_nodes
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.kube.topology import zone_of
from nodeplan.nodes.drain.preview import Previewer
from nodeplan.nodes.hold import is_being_removed
from nodeplan.operations.roll.command import is_log_in_use
from nodeplan.operations.roll.context import Context
from nodeplan.operations.roll.draining import build_wave, read_cluster
from nodeplan.operations.roll.limits import Limit, Limits, Obstacle
from nodeplan.operations.roll.preview import RollRefused, RollStopped, retired_by
from nodeplan.operations.roll.record import NodeRecord, Record, Step
from nodeplan.operations.roll.settings import Wait, most_unavailable
from nodeplan.operations.roll.successors import successor_of
from nodeplan.operations.roll.waiting import NotYet, TimedOut, until
from nodeplan.operations.roll.waves import Blocked, Wave, objections_of
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import Decision
from nodeplan.scheduling.findings.model import Findings
from nodeplan.scheduling.simulator.room import Room
from nodeplan.text import listed

BEING_REMOVED = "something else is removing it"


def why_gone(node: NodeRecord, nodes: Mapping[str, Node]) -> str:
    if node.name not in nodes:
        return "it has left the cluster"
    return "" if nodes[node.name].uid == node.uid else "it is now another node of the same name"


async def resumed_wave(context: Context) -> tuple[Wave, Plan | None, Previewer] | None:
    """The plan drains the nodes whose command has yet to succeed. None if none is in progress after all."""
    await _let_reboots_end(context)
    listing, previewer = await read_cluster(context)
    for node in context.record.in_progress:
        _catch_up(context, node, listing.nodes)
    if not (nodes := context.record.in_progress):
        return None
    names = [node.name for node in nodes if node.step in (Step.DRAINING, Step.RUNNING)]
    _require_allowed(context, names, previewer)
    plan = await build_wave(context, names, listing, previewer) if names else None
    wave = Wave(
        tuple(node.name for node in nodes),
        next((zone_of(listing.nodes[node.name]) for node in nodes if node.name in listing.nodes), ""),
        Obstacle(Limit.RESUMED, "these nodes were in progress"),
        plan.impact.room if plan else Room(),
        (plan and plan.drain) or previewer.step([]),
        plan.impact.findings if plan else Findings(),
    )
    return wave, plan, previewer


async def _let_reboots_end(context: Context) -> None:
    """The command runs again, which it cannot while its first run has the machine down."""
    cut_off = [node for node in context.record.at(Step.RUNNING) if node.was_ready and not node.failure]

    async def are_back() -> None:
        nodes = await read_nodes(context.backend)
        cut_off[:] = [
            node
            for node in cut_off
            if not why_gone(node, nodes)
            and nodes[node.name].readiness != "Ready"
            and not _is_replaced(context, node, nodes)
        ]
        if cut_off:
            raise NotYet(f"{listed([node.name for node in cut_off])} to be Ready")

    try:
        await until(are_back, context.record.settings.ready_timeout, context.on_wait)
    except TimedOut:
        for node in cut_off:
            node.failure = "It did not become Ready. The next --resume runs the command all the same."
        raise


def _is_replaced(context: Context, node: NodeRecord, nodes: Mapping[str, Node]) -> bool:
    live = nodes[node.name]
    is_awaited = context.wait is Wait.REPLACED and live.readiness != "Ready"
    return is_awaited and successor_of(node, nodes, context.record, context.inventory) is not None


def _catch_up(context: Context, node: NodeRecord, nodes: Mapping[str, Node]) -> None:
    if gone := why_gone(node, nodes):
        if node.step is Step.DRAINING or not (context.wait is Wait.REPLACED or node.name in nodes):
            context.skip(node, gone)
        elif node.step is Step.RUNNING:
            node.step = Step.RETURNING
    elif node.step is Step.RUNNING and _is_replaced(context, node, nodes):
        node.step = Step.RETURNING
    elif is_being_removed(nodes[node.name]) and context.wait is not Wait.REPLACED:
        context.skip(node, BEING_REMOVED)
    elif nodes[node.name].spec.unschedulable:
        return
    elif node.step in (Step.DRAINING, Step.RUNNING):
        # It is in service, so it takes its turn within the limits like any other.
        node.step, node.failure = Step.WAITING, ""
    elif node.failure and context.wait is not Wait.REPLACED:
        context.warn_once(
            f"{node.name} was uncordoned by hand, so its pods and conditions are not waited for."
        )
        node.node_pods, node.faults = {}, tuple(faults(nodes[node.name]))


def _require_allowed(context: Context, names: Sequence[str], previewer: Previewer) -> None:
    """Other nodes may have gone down since the wave was planned."""
    record = context.record
    most = most_unavailable(record.settings.max_unavailable, len(record.nodes))
    limits = Limits(previewer, most, retired_by(record), previewer.state.pods_on)
    ready = [name for name in names if name not in limits.not_ready]
    limits.serviced([node.name for node in record.in_progress])
    if blocked := [Blocked(name, why) for name in ready if (why := limits.against(name))]:
        raise RollStopped(Decision.against(objections_of(blocked)))


# Whether a roll may resume, and with what. The command and the app both ask here.


def keeps_its_wait(record: Record) -> bool:
    """A roll by hand may never have been told what to wait for, so its first command needs that said."""
    return record.has_command or record.settings.wait is not Wait.READY


def require_same_work(
    record: Record, inventory: Inventory | None, *, has_command: bool, drops_inventory: bool = False
) -> None:
    """Raises RollRefused unless the roll would go on as it began."""
    if record.has_command and not has_command:
        raise RollRefused("Nothing was changed: give --run again. A command is never kept in the cluster.")
    require_same_inventory(record, inventory, drops_inventory=drops_inventory)


def require_same_inventory(record: Record, inventory: Inventory | None, *, drops_inventory: bool) -> None:
    found = inventory.cluster if inventory else ""
    if found == record.inventory or (drops_inventory and not found):
        return
    if not record.inventory:
        raise RollRefused(
            f"Nothing was changed: the roll began with no inventory, so it cannot take {found}."
        )
    raise RollRefused(
        f"Nothing was changed: the roll began with the inventory {record.inventory}, and "
        f"{f'this is {found}' if found else 'there is none here'}. Resume it in that inventory's folder or "
        "with --inventory PATH, or go on without one with --no-inventory."
    )


def commands_in_doubt(record: Record) -> list[NodeRecord]:
    """The nodes whose command has no recorded end, and ran where this machine cannot look."""

    def is_in_doubt(node: NodeRecord) -> bool:
        if node.command:
            return _is_running_here(node) is None
        # Not every record says where its commands ran.
        return record.has_command and not (node.failure or record.stopped)

    return [node for node in record.at(Step.RUNNING) if is_in_doubt(node)]


def doubt_text(nodes: Collection[NodeRecord]) -> str:
    hosts = sorted({node.command.host if node.command else "the machine that ran the roll" for node in nodes})
    return f"The command for {listed([node.name for node in nodes])} may still be running on {listed(hosts)}"


def require_commands_ended(record: Record, ended: Collection[str], holder: str = "") -> None:
    """Raises RollRefused. `ended` has the nodes whose command the admin has seen to be over."""
    said = "Nothing was changed"
    said += f": a roll is running on {holder}, or was killed there less than 30 s ago." if holder else "."
    for node in record.at(Step.RUNNING):
        if node.command and _is_running_here(node):
            raise RollRefused(
                f"{said} The command for {node.name} is still running on this machine, and writes to "
                f"{node.command.log}. Resume once it has ended."
            )
    if doubtful := [node for node in commands_in_doubt(record) if node.name not in ended]:
        raise RollRefused(f"{said} {doubt_text(doubtful)}. Once it has ended, add --command-ended.")


def _is_running_here(node: NodeRecord) -> bool | None:
    """None where that cannot be known."""
    if node.command and node.command.host == socket.gethostname():
        return is_log_in_use(Path(node.command.log))
    return None
