"""An impact and its room as lines of text, for the commands and the app. Two spaces indent a detail."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.simulator.room import PodNote, Room, Verdict, WorkloadRoom
from nodeplan.text import counted, listed

_MOST_LINES, _MOST_WORKLOADS = 10, 25


def capped(lines: Sequence[str], indent: str) -> Iterator[str]:
    yield from (indent + line for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"{indent}and {len(lines) - _MOST_LINES:,} more (-o json lists all)"


def scheduler_message(reasons: Mapping[str, int]) -> str:
    """As in a FailedScheduling event, which sorts the counts as text."""
    return ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))


def room_lines(room: Room) -> Iterator[str]:
    yield f"Room: {room.summary}"
    fitting = [it.workload for it in room.workloads if it.verdict is Verdict.FITS]
    others = [it for it in room.workloads if it.verdict is not Verdict.FITS]
    for workload in others[:_MOST_WORKLOADS]:
        yield from _workload_lines(workload)
    if hidden := others[_MOST_WORKLOADS:]:
        yield f"  and {counted(len(hidden), 'more workload')}, none worse (-o json lists all)"
    if fitting:
        yield f"  fits: {listed(fitting)}"
    of_workloads = {
        doubt for workload in room.workloads for doubt in (*workload.unknown, *workload.named_doubts)
    }
    yield from capped([f"Unknown: {it}" for it in room.unknown if it not in of_workloads], "  ")
    yield from _notes("Preempted", room.preempted)
    yield from _notes("May come back", room.returning)
    yield from _notes("Not replaced", room.lost)
    if room.autoscaler and room.verdict is not Verdict.FITS:
        yield f"  An autoscaler may add nodes: {room.autoscaler}."
    yield from (f"  {assumption}" for assumption in room.assumptions)


def _workload_lines(workload: WorkloadRoom) -> Iterator[str]:
    pods = counted(len(workload.pods), "pod")
    if not workload.pending:
        pods += f" ({listed(workload.pods, 2)})"
    else:
        pods = (
            f"up to {workload.pending:,} of {pods} Pending" if len(workload.pods) > 1 else f"{pods} Pending"
        )
    yield f"  {workload.verdict.words}: {workload.workload}, {pods}"
    yield from capped([*map(str, workload.short), *workload.unknown], "    ")
    if workload.reasons:
        yield f"    The scheduler would say: {scheduler_message(workload.reasons)}"


def _notes(title: str, notes: Sequence[PodNote]) -> Iterator[str]:
    return capped([f"{title}: {note}" for note in notes], "  ")


# An impact as lines of text, for the commands and the app. Two spaces indent a detail.


def impact_lines(impact: Impact) -> Iterator[str]:
    """None for an impact that is empty."""
    if impact.is_empty:
        return
    yield impact.headline
    for workload in impact.by_workload():
        yield f"  {workload}"
        yield from capped([f"{pod.pod} on {pod.node}" for pod in workload.pods], "    ")
    findings = (*impact.stranded_workloads, *impact.budgets, *impact.volumes, *impact.gains)
    yield from (f"  {finding}" for finding in (*findings, *staying_lines(impact), *impact.not_checked))
    if impact.room != Room():
        yield from room_lines(impact.room)


def staying_lines(impact: Impact) -> Iterator[str]:
    """A sentence for each new NoSchedule taint that leaves pods where they are."""
    by_taint = defaultdict(list)
    for group in impact.staying:
        by_taint[group.taint].append(group)
    for taint, groups in by_taint.items():
        pods = [pod for group in groups for pod in group.pods]
        nodes = listed([group.node for group in groups], 3)
        yield f"{taint} leaves {counted(len(pods), 'pod')} on {nodes} until a drain: {listed(pods, 3)}"
