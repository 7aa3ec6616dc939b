"""Whether a roll may resume, and with what. The command and the app both ask here."""

import socket
from collections.abc import Collection
from pathlib import Path

from nodeplan.inventory.model import Inventory
from nodeplan.operations.roll.command import is_log_in_use
from nodeplan.operations.roll.preview import RollRefused
from nodeplan.operations.roll.record import NodeRecord, Record, Step
from nodeplan.operations.roll.settings import Wait
from nodeplan.text import listed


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
