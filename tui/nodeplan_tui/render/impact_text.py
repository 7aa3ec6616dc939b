"""An impact and its room as a Document."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.simulator.room import Room, Verdict, WorkloadRoom
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Item, Line, Tone, capped, fold
from nodeplan_tui.render.proposed import add_item, proposed_blocks

_MOST_WORKLOADS = 10


def room_tone(room: Room) -> Tone:
    """Room for those that move is no comfort to a pod that is lost or pushed out."""
    if room.verdict is Verdict.FITS and not (room.lost or room.preempted):
        return Tone.GOOD
    return Tone.ALARM if room.verdict is Verdict.NO_ROOM else Tone.CAUTION


def scheduler_message(reasons: Mapping[str, int]) -> str:
    """The reasons as in a FailedScheduling event, which sorts the counts as text."""
    return ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))


def room_document(room: Room, *, is_open: bool) -> Iterator[Block]:
    yield fold(room.headline, room_details(room), room_tone(room), is_open=is_open)
    yield from assumption_items([room])


def assumption_items(rooms: Iterable[Room]) -> Iterator[Item]:
    """What the verdicts rest on, which no fold may hide."""
    sentences = dict.fromkeys(sentence for room in rooms for sentence in room.assumptions)
    return (Item([(sentence, Tone.MUTED)]) for sentence in sentences)


def room_details(room: Room) -> Iterator[Block]:
    others = [each for each in room.workloads if each.verdict is not Verdict.FITS]
    yield from map(_workload_item, others[:_MOST_WORKLOADS])
    if hidden := others[_MOST_WORKLOADS:]:
        yield f"and {counted(len(hidden), 'more workload')}, none worse (-o json lists all)"
    if fitting := [each.workload for each in room.workloads if each.verdict is Verdict.FITS]:
        yield f"fits: {listed(fitting)}"
    said = {doubt for workload in room.workloads for doubt in (*workload.unknown, *workload.named_doubts)}
    yield from capped([f"Unknown: {doubt}" for doubt in room.unknown if doubt not in said])
    pods = {"Preempted": room.preempted, "May come back": room.returning, "Not replaced": room.lost}
    for title, notes in pods.items():
        yield from capped([f"{title}: {note}" for note in notes])
    if room.autoscaler:
        yield room.autoscaler


def _workload_item(workload: WorkloadRoom) -> Item:
    pods, pending = counted(len(workload.pods), "pod"), " Pending" if workload.pending else ""
    if not workload.pending:
        pods += f" ({listed(workload.pods, 2)})"
    elif len(workload.pods) > 1:
        pods = f"up to {workload.pending:,} of {pods}"
    details = list(capped([*map(str, workload.short), *workload.unknown]))
    if workload.reasons:
        said = [scheduler_message(workload.reasons)]
        details.append(fold("The scheduler would say", said, Tone.MUTED, is_open=False, in_text=False))
    return fold(f"{workload.verdict.words}: {workload.workload}, {pods}{pending}", details)


def impact_document(impact: Impact, aside: Line = ()) -> Iterator[Block]:
    """An impact and its room, or nothing if it is empty."""
    if impact.is_empty:
        return
    tone = Tone.CAUTION if impact.pods or impact.staying else Tone.HEADING
    headline = [(impact.headline, Tone.ALARM if impact.needs_consent else tone)]
    yield Item(headline, "impact", aside, lambda: _impact_details(impact), is_open=True)
    if impact.room != Room():
        yield from room_document(impact.room, is_open=not impact.findings.found)
    yield from proposed_blocks(impact.proposed)
    if impact.add:
        yield from ("", add_item(impact.add))


def _impact_details(impact: Impact) -> Iterator[Item]:
    for hurt in impact.by_workload():
        is_alike = len({pod.reason for pod in hurt.pods}) == 1
        pods = capped([f"{pod.pod} on {pod.node}" if is_alike else str(pod) for pod in hurt.pods])
        yield fold(str(hurt), pods, Tone.BAD if hurt.outcome.disrupts else Tone.CAUTION, is_open=False)
    for tone, sentences in (
        (Tone.BAD, (*impact.stranded_workloads, *impact.budgets, *impact.volumes)),
        (Tone.PLAIN, impact.gains),
        (Tone.CAUTION, _staying_lines(impact)),
        (Tone.MUTED, impact.not_checked),
    ):
        yield from (Item([(str(sentence), tone)]) for sentence in sentences)


def _staying_lines(impact: Impact) -> Iterator[str]:
    """A sentence for each new NoSchedule taint that leaves pods where they are."""
    by_taint = defaultdict(list)
    for group in impact.staying:
        by_taint[group.taint].append(group)
    for taint, groups in by_taint.items():
        pods = [pod for group in groups for pod in group.pods]
        nodes = listed([group.node for group in groups], 3)
        yield f"{taint} leaves {counted(len(pods), 'pod')} on {nodes} until a drain: {listed(pods, 3)}"
