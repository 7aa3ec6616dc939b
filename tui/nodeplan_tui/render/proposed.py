"""Proposed workloads as a table, and the nodes to add as a line."""

from collections.abc import Iterator, Sequence

from nodeplan.scheduling.capacity.proposal import Proposed, Rollout
from nodeplan.scheduling.framework.obstacles import AddNodes
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan_tui.render.document import Block, Cell, Item, Table, Tone, notes

_ROOM_TONES = {Verdict.FITS: Tone.GOOD, Verdict.NO_ROOM: Tone.ALARM}


def proposed_blocks(proposed: Sequence[Proposed]) -> Iterator[Block]:
    if proposed:
        yield from ("", _table(proposed))
        yield from notes("MORE is how many further replicas would fit.", Tone.MUTED)


def _table(proposed: Sequence[Proposed]) -> Table:
    numbers = "NOW", "WANTED", "PLACED", "MORE"
    rolls = any(each.rollout is not Rollout.NONE for each in proposed)
    titles = "WORKLOAD", *numbers, "ROOM", *(["ROLLOUT"] if rolls else [])
    return Table(titles, [_row(each)[: len(titles)] for each in proposed], numbers)


def _row(each: Proposed) -> list[Cell]:
    fewest, most = each.placed_range
    return [
        (str(each.workload), Tone.STRONG),
        (f"{each.running:,}", Tone.PLAIN),
        (f"{each.wanted:,}", Tone.PLAIN),
        (f"{fewest:,}" if fewest == most else f"{fewest:,}-{most:,}", Tone.PLAIN),
        (f"{each.more:,}", Tone.PLAIN),
        (each.room.words, _ROOM_TONES.get(each.room, Tone.CAUTION)),
        ("" if each.rollout is Rollout.NONE else each.rollout.replace("_", " "), Tone.PLAIN),
    ]


def add_item(add: Sequence[AddNodes], lead: str = "Fewest nodes to add") -> Item:
    return Item([(f"{lead}: ", Tone.STRONG), (" and ".join(map(str, add)), Tone.KEY)], "add")
