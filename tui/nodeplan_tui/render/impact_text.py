"""An impact as lines of text, for the commands and the app. Two spaces indent a detail."""

from collections import defaultdict
from collections.abc import Iterator

from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.simulator.room import Room
from nodeplan.text import counted, listed
from nodeplan_tui.render.room_text import capped, room_lines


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
