"""The answers of `whatif` as Documents."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nodeplan.scheduling.analysis.whatif import Answer
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Table, Tone, fold
from nodeplan_tui.render.impact_text import room_item

_MOST_ROWS = 30


def scenario_document(scenario: Answer, loss: Loss) -> Iterator[Block]:
    if scenario.nodes:
        were = "" if loss is Loss.FAILED else "were "
        yield f"If {listed(scenario.nodes)} {were}{loss}:"
    yield room_item(scenario.room)
    if scenario.unavailable:
        count = counted(len(scenario.unavailable), "workload")
        yield fold(f"Left with no ready replica: {count}", scenario.unavailable, Tone.BAD)


def each_document(scenarios: Sequence[Answer], loss: Loss, by: str) -> Iterator[Block]:
    """A row for each, then the worst in full. They come worst first."""
    shown = scenarios[:_MOST_ROWS]
    titles = by.rpartition("/")[2].upper(), "ROOM", "MOVING", "PENDING", "AFFECTED"
    yield Table(titles, [[(text, Tone.PLAIN) for text in _row(answer)] for answer in shown])
    if hidden := len(scenarios) - len(shown):
        yield f"and {hidden:,} more, none worse (-o json lists all)"
    worst = scenarios[0]
    if worst.room.verdict is not Verdict.FITS or worst.unavailable or worst.room.preempted:
        yield ""
        yield from scenario_document(worst, loss)
    counts = Counter(scenario.room.verdict for scenario in scenarios)
    yield ""
    totals = ", ".join(f"{counts[each]:,} {each.words}" for each in Verdict if counts[each])
    yield f"Each {by} {loss} in turn: {totals}."


def _row(scenario: Answer) -> tuple[str, ...]:
    room = scenario.room
    fewest, most = room.pending
    affected = [each.workload for each in room.workloads if each.verdict is not Verdict.FITS]
    affected += [f"{workload} (no ready replica)" for workload in scenario.unavailable]
    pending = f"{most:,}" if fewest == most else f"{fewest:,}-{most:,}"
    if room.verdict is Verdict.UNKNOWN:
        pending = "?"
    return scenario.name, room.verdict.words, f"{room.moving:,}", pending, listed(affected, 2)
