"""The columns of the node list."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from nodeplan.kube.node import Node
from nodeplan.nodes.diff import NodeDiff, SyncState
from nodeplan.steps import Operation
from nodeplan_tui.app.panes.styles import SYNC_LOOKS
from nodeplan_tui.app.widgets.lines import Tone

_ROLE_PREFIX = "node-role.kubernetes.io/"
_WORST_FIRST = ("invalid", "missing", "drifted", "orphaned", "in sync", "unmanaged")


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    text: Callable[[NodeDiff], str]
    tone: Callable[[NodeDiff], Tone] = lambda plan: Tone.PLAIN
    rank: Callable[[NodeDiff], Any] | None = None
    """What it is sorted by, where that is not its text."""
    is_number: bool = False


def _of_live(text: Callable[[Node], str]) -> Callable[[NodeDiff], str]:
    return lambda plan: text(plan.live) if plan.live else ""


def _status(node: Node) -> str:
    readiness = node.readiness
    if not node.spec.unschedulable:
        return readiness
    return "SchedulingDisabled" if readiness == "Ready" else f"{readiness},SchedulingDisabled"


def _status_tone(plan: NodeDiff) -> Tone:
    if plan.live is None or plan.live.readiness != "Ready":
        return Tone.BAD
    return Tone.CAUTION if plan.live.spec.unschedulable else Tone.PLAIN


def role_of(plan: NodeDiff) -> str:
    """As declared, or else as kubectl shows it."""
    if plan.resolved and plan.resolved.declared:
        return plan.resolved.declared.role.value
    labels = plan.live.labels if plan.live else {}
    return ",".join(key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX))


def profile_of(plan: NodeDiff) -> str:
    if plan.resolved is None:
        return ""
    unknown = plan.resolved.unknown_profiles
    return ",".join([f"{name}?" if name in unknown else name for name in plan.resolved.profiles])


def _sync(plan: NodeDiff) -> str:
    state = f"{SYNC_LOOKS[plan.state][0]} {plan.state}"
    if not plan.changes:
        return state
    totals = Counter([change.operation for change in plan.changes])
    return f"{state} {''.join([f'{kind.sign}{totals[kind]}' for kind in Operation if kind in totals])}"


def _seconds_old(plan: NodeDiff, now: datetime) -> float:
    created = plan.live and plan.live.metadata.creation_timestamp
    return (now - created.replace(tzinfo=created.tzinfo or UTC)).total_seconds() if created else -1


def _age(plan: NodeDiff) -> str:
    seconds = _seconds_old(plan, datetime.now(UTC))
    for unit, size in (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.0f}s" if seconds >= 0 else ""


def _muted(plan: NodeDiff) -> Tone:
    return Tone.MUTED


NAME = Column("NAME", lambda plan: plan.name, lambda plan: Tone.STRONG if plan.changes else Tone.PLAIN)
STATUS = Column("STATUS", _of_live(_status), _status_tone)
ROLE = Column("ROLE", role_of)
PROFILE = Column("PROFILE", profile_of)
TAINTS = Column(
    "TAINTS",
    _of_live(lambda node: str(len(node.taints))),
    rank=lambda plan: len(plan.live.taints) if plan.live else -1,
    is_number=True,
)
VERSION = Column("VERSION", _of_live(lambda node: node.status.node_info.kubelet_version), _muted)
AGE = Column("AGE", _age, _muted, lambda plan: _seconds_old(plan, datetime(9999, 1, 1, tzinfo=UTC)), True)
SYNC = Column(
    "SYNC",
    _sync,
    lambda plan: SYNC_LOOKS[plan.state][1],
    lambda plan: (_WORST_FIRST.index(plan.state), -len(plan.changes)),
)

USUAL = (NAME, STATUS, ROLE, PROFILE, TAINTS, VERSION, AGE, SYNC)
FIRST_TO_GO = (VERSION, AGE, TAINTS, ROLE, PROFILE)
"""When the pane is too narrow. Wide mode keeps them, and scrolls."""
WIDE = (
    Column("ARCH", _of_live(lambda node: node.status.node_info.architecture)),
    Column("OS-IMAGE", _of_live(lambda node: node.status.node_info.os_image)),
    Column("KERNEL", _of_live(lambda node: node.status.node_info.kernel_version)),
    Column("INTERNAL-IP", _of_live(lambda node: node.address("InternalIP"))),
    Column("EXTERNAL-IP", _of_live(lambda node: node.address("ExternalIP"))),
)


def label_column(key: str) -> Column:
    def text(node: Node) -> str:
        value = node.labels.get(key)
        return '""' if value == "" else value or ""

    return Column(key.rpartition("/")[2].upper(), _of_live(text), lambda plan: Tone.KEY)


def needs_attention(plan: NodeDiff) -> bool:
    return plan.state not in (SyncState.IN_SYNC, SyncState.UNMANAGED)
