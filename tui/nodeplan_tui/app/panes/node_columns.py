"""The columns of the node list: the library's, with their colours and widths, and the inventory's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from nodeplan.cluster.health.conditions import faults
from nodeplan.cluster.health.load import allocatable_of, gpus_in, is_gpu
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.steps import Operation
from nodeplan.text import counted
from nodeplan_tui.app.panes.styles import SYNC_MARKS
from nodeplan_tui.app.state.readings import Entry
from nodeplan_tui.render import node_columns as core
from nodeplan_tui.render.document import Tone, load_tone
from nodeplan_tui.render.node_columns import Column, NodeFacts, age_of, role_labels

_WORST_FIRST = ("invalid", "missing", "drifted", "orphaned", "in sync", "unmanaged")
_WIDEST_CORDON = 36
_AGE_WIDTH = len("999d")
PERCENT_WIDTH = len("100% ")

Room = tuple[int, int]
"""The width of a cell, and of its brief form."""


@dataclass(frozen=True, eq=False)
class ListColumn(Column[Entry]):
    tone: Callable[[Entry], Tone] = lambda entry: Tone.PLAIN
    brief: Callable[[Entry], str] | None = None
    """The shorter form, for a narrow pane."""
    room: Callable[[Entry], Room] | None = None
    """The width kept for text that changes with time or with pods. Such text is not searched."""
    is_declared: bool = False
    """Whether it says anything of a node that is missing."""


def _listed(column: Column[NodeFacts], **more: Any) -> ListColumn:
    return ListColumn(**(vars(column) | more))


def _bar(column: Column[NodeFacts]) -> ListColumn:
    share = column.share
    assert share, "a bar needs a share"
    room = 8 + PERCENT_WIDTH, 5 + PERCENT_WIDTH
    return _listed(
        column, is_number=False, tone=lambda entry: load_tone(share(entry)), room=lambda entry: room
    )


def _used(column: Column[NodeFacts]) -> ListColumn:
    return _listed(column, share=None, tone=_bar(column).tone, room=lambda entry: (4, 4))


def _brief_status(entry: Entry) -> str:
    node, closure = entry.node, entry.closure
    words = [] if node.readiness == "Ready" else [node.readiness]
    words += [*faults(node), *["Overloaded"] * entry.is_overloaded]
    words += [f"Cordoned {age_of(closure.since)}".rstrip()] if closure else []
    return ",".join(words) or "Ready"


def status_tone(entry: Entry) -> Tone:
    if entry.node.readiness != "Ready" or entry.is_overloaded:
        return Tone.BAD
    return Tone.CAUTION if entry.node.spec.unschedulable or faults(entry.node) else Tone.PLAIN


def _cordon_room(entry: Entry) -> Room:
    closure = entry.closure
    width = min(len(core.closure_text(closure)) + 2, _WIDEST_CORDON) if closure and any(closure) else 0
    return width, width


def _gpu_room(entry: Entry) -> Room:
    node = entry.node
    offered = any(map(is_gpu, node.status.allocatable)) and gpus_in(allocatable_of(node))
    width = len(f"{offered}/{offered}") if offered else 0
    return width, width


def role_of(diff: NodeDiff) -> str:
    """A node's role as declared, or else as kubectl shows it."""
    if diff.resolved and diff.resolved.declared:
        return diff.resolved.declared.role.value
    return role_labels(diff.live) if diff.live else ""


def profile_of(diff: NodeDiff) -> str:
    if diff.resolved is None:
        return ""
    unknown = diff.resolved.unknown_profiles
    return ",".join([f"{name}?" if name in unknown else name for name in diff.resolved.profiles])


def _sync_state(entry: Entry) -> str:
    return f"{SYNC_MARKS[entry.diff.state][0]} {entry.diff.state}"


def _sync(entry: Entry) -> str:
    if not entry.diff.changes:
        return _sync_state(entry)
    sign, changes = SYNC_MARKS[entry.diff.state][0], entry.diff.changes
    if all(change.operation is Operation.ADOPT for change in changes):
        return f"{sign} {len(changes):,} to adopt"
    state = sign if entry.diff.state is SyncState.DRIFTED else f"{_sync_state(entry)}:"
    return f"{state} {counted(len(changes), 'change')}"


def _muted(entry: Entry) -> Tone:
    return Tone.MUTED


def _brief_zone(entry: Entry) -> str:
    """Zones of one region differ only at their ends."""
    region, _, end = core.ZONE.text(entry).rpartition("-")
    return f"…{end}" if region else end


NAME = _listed(
    core.NAME, tone=lambda entry: Tone.STRONG if entry.diff.changes else Tone.PLAIN, is_declared=True
)
STATUS = _listed(core.STATUS, tone=status_tone, brief=_brief_status)
ZONE, POOL, TYPE = _listed(core.ZONE, brief=_brief_zone), _listed(core.POOL), _listed(core.TYPE, tone=_muted)
ROLE = _listed(core.ROLE, text=lambda entry: role_of(entry.diff), is_declared=True)
PROFILE = ListColumn("PROFILE", lambda entry: profile_of(entry.diff), is_declared=True)
CPU, MEM = _bar(core.CPU), _bar(core.MEM)
PODS = _listed(core.PODS, room=lambda entry: (4, 4))
GPU = _listed(core.GPU, room=_gpu_room)
CPU_USED, MEM_USED = _used(core.CPU_USED), _used(core.MEM_USED)
TAINTS = _listed(core.TAINTS, room=lambda entry: (2, 2))
VERSION = _listed(core.VERSION, tone=_muted)
AGE = _listed(core.AGE, tone=_muted, room=lambda entry: (_AGE_WIDTH, _AGE_WIDTH))
CORDONED = _listed(core.CORDONED, tone=lambda entry: Tone.CAUTION, room=_cordon_room)
SYNC = ListColumn(
    "SYNC",
    _sync,
    lambda entry: (_WORST_FIRST.index(entry.diff.state), -len(entry.diff.changes)),
    tone=lambda entry: SYNC_MARKS[entry.diff.state][1],
    brief=_sync_state,
    is_declared=True,
)

BY_LOAD = (CPU, MEM, PODS, GPU, CPU_USED, MEM_USED)
USUAL = (NAME, STATUS, *BY_LOAD, ZONE, POOL, TYPE, ROLE, PROFILE, TAINTS, VERSION, AGE, CORDONED, SYNC)
WIDE = tuple(map(_listed, core.WIDE_COLUMNS))


@cache
def label_column(key: str) -> ListColumn:
    return _listed(core.label_column(key), tone=lambda entry: Tone.KEY)
