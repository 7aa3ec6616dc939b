"""The answers of `whatif` as lines of text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nodeplan.scheduling.analysis.whatif import Answer
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import counted, listed
from nodeplan_tui.render.impact_text import room_lines

_MOST_ROWS = 30


def scenario_lines(scenario: Answer, loss: Loss) -> Iterator[str]:
    if scenario.nodes:
        were = "" if loss is Loss.FAILED else "were "
        yield f"If {listed(scenario.nodes)} {were}{loss}:"
    yield from room_lines(scenario.room)
    if scenario.unavailable:
        yield f"Left with no ready replica: {counted(len(scenario.unavailable), 'workload')}"
        yield from (f"  {workload}" for workload in scenario.unavailable)


def each_lines(scenarios: Sequence[Answer], loss: Loss, by: str) -> Iterator[str]:
    """A row for each, then the worst in full. They come worst first."""
    shown = scenarios[:_MOST_ROWS]
    rows = [(by.rpartition("/")[2].upper(), "ROOM", "MOVING", "PENDING", "AFFECTED"), *map(_row, shown)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if hidden := len(scenarios) - len(shown):
        yield f"and {hidden:,} more, none worse (-o json lists all)"
    worst = scenarios[0]
    if worst.room.verdict is not Verdict.FITS or worst.unavailable or worst.room.preempted:
        yield ""
        yield from scenario_lines(worst, loss)
    counts = Counter(scenario.room.verdict for scenario in scenarios)
    yield ""
    totals = ", ".join(f"{counts[it]:,} {it.words}" for it in Verdict if counts[it])
    yield f"Each {by} {loss} in turn: {totals}."


def _row(scenario: Answer) -> tuple[str, ...]:
    room = scenario.room
    fewest, most = room.pending
    affected = [it.workload for it in room.workloads if it.verdict is not Verdict.FITS]
    affected += [f"{workload} (no ready replica)" for workload in scenario.unavailable]
    pending = f"{most:,}" if fewest == most else f"{fewest:,}-{most:,}"
    if room.verdict is Verdict.UNKNOWN:
        pending = "?"
    return scenario.name, room.verdict.words, f"{room.moving:,}", pending, listed(affected, 2)
