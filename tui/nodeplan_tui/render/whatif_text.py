"""The answers of `whatif` as Documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodeplan.scheduling.analysis.question import Question
from nodeplan.scheduling.analysis.whatif import Answer
from nodeplan.scheduling.capacity.growth import enough_for_each
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Cell, Item, Table, Tone, capped, fold
from nodeplan_tui.render.findings import (
    findings_document,
    findings_table,
    load_document,
    unchecked_items,
    verdict,
)
from nodeplan_tui.render.impact_text import assumption_items, room_document, room_tone
from nodeplan_tui.render.proposed import add_item, proposed_blocks

_MOST_ROWS, _MOST_NAMES, _MOST_IN_A_TITLE = 30, 10, 3
_ROOM_WORDS = {
    Verdict.NO_ROOM: "some pods do not fit",
    Verdict.UNKNOWN: "room is unknown",
    Verdict.TIGHT: "room is tight",
    Verdict.FITS: "all pods fit",
}


@dataclass(frozen=True)
class Wording:
    """What was asked, so that an answer can say which nodes it took."""

    question: Question
    loss: Loss
    without: str = ""
    """Such as `without pool=old (3 nodes)`."""
    done: str = ""
    """What happens to the proposed workloads: `deployed` or `scaled`."""

    name: str = ""
    """What the chosen nodes are together, such as `zone a`."""

    @property
    def each(self) -> str:
        return self.question.each

    @property
    def given(self) -> str:
        more = self.question.more_nodes
        return ", ".join(filter(None, [self.without, more and f"with {more}"]))

    @property
    def setting(self) -> str:
        """What comes before the nodes are lost, to end a sentence with."""
        return "".join(f", {part}" for part in (self.given, self.done and f"once {self.done}") if part)

    @property
    def chosen(self) -> str:
        """The words that narrow the nodes, such as `that match pool=old`."""
        scope = self.question.scope
        parts = [
            "were named" if scope.names else "",
            f"match {scope.selector}" if str(scope.selector) else "",
        ]
        return f"that {' and '.join(filter(None, parts))}" if any(parts) else ""

    def subject(self, answer: Answer) -> str:
        """`If zone a fails (8 of 24 nodes)`."""
        count, of = len(answer.nodes), counted(len(self.question.nodes), "node")
        if not count:
            if self.done:
                return f"If {self.done}{self.given and f', {self.given}'}"
            return (
                f"Pending pods, {self.given}"
                if self.given.startswith("with ")
                else f"The cluster {self.given}"
            )
        is_one = True
        if self.each and self.each != "node":
            which, size = f"{self.each} {answer.name}", len(self.question.groups[answer.name])
            if count < size:
                which, of, is_one = (
                    f"the nodes of {which} {self.chosen}",
                    f"its {counted(size, 'node')}",
                    False,
                )
        elif self.name:
            which = self.name
        elif count > _MOST_IN_A_TITLE or (str(self.question.scope.selector) and not self.each):
            which, is_one = f"the nodes {self.chosen}", False
        else:
            which, is_one = ", ".join(answer.nodes), count == 1
        verbs = ("fail", "fails") if self.loss is Loss.FAILED else (f"are {self.loss}", f"is {self.loss}")
        return f"If {which} {verbs[is_one]} ({count:,} of {of}){self.setting}"


def answers_document(answers: Sequence[Answer], wording: Wording) -> Iterator[Block]:
    return _each_document(answers, wording) if wording.each else _scenario_document(answers[0], wording)


def _scenario_document(answer: Answer, wording: Wording) -> Iterator[Block]:
    verdict_line, *findings = findings_document(wording.subject(answer), answer.findings, answer.room)
    yield verdict_line
    if wording.done and answer.findings.found:
        # Whether it fits is what was asked, and the findings' summary does not say.
        yield Item([(f"{answer.room.headline}.", room_tone(answer.room))])
    yield from findings
    yield from proposed_blocks(answer.proposed)
    yield from growth_document(answer)
    yield ""
    yield from details_document(answer)
    yield from _taken(answer)


def growth_document(answer: Answer) -> Iterator[Block]:
    """The fewest nodes to add, and what would help where nodes cannot."""
    if not (growth := answer.growth) or not (growth.add or growth.beyond_help):
        return
    yield ""
    if growth.add:
        yield add_item(growth.add)
    if growth.beyond_help:
        cures = {each.workload: str(each.short[0]) for each in answer.room.workloads if each.short}
        cures |= {str(each.workload): str(each.fix) for each in answer.findings if each.fix}
        cures |= {str(key): cause for key, cause in growth.uncreated.items()}
        lines = [f"{key}: {cures.get(str(key), 'see its finding')}" for key in growth.beyond_help]
        title = f"More nodes like the cluster's cannot help {counted(len(lines), 'workload')}"
        yield fold(title, capped(lines), Tone.CAUTION)


def details_document(answer: Answer) -> Iterator[Block]:
    """What follows the findings: the load, and the room."""
    if answer.load:
        yield from load_document(answer.load)
        yield ""
    yield from room_document(
        answer.room, is_open=not answer.findings.found and answer.room.verdict is not Verdict.FITS
    )
    if answer.unavailable:
        title = f"Left with no ready replica: {counted(len(answer.unavailable), 'workload')}"
        yield fold(title, answer.unavailable, is_open=False)


def _taken(answer: Answer) -> Iterator[Block]:
    if answer.nodes and answer.nodes != (answer.name,):
        yield Item([(f"Nodes: {listed(answer.nodes, _MOST_NAMES)}", Tone.MUTED)])
    if len(answer.nodes) > _MOST_NAMES:
        yield fold(f"All {len(answer.nodes):,} nodes", answer.nodes, is_open=False, in_text=False)


def _each_document(answers: Sequence[Answer], wording: Wording) -> Iterator[Block]:
    """A row for each answer, worst first, then the findings of the worst and of every grave one."""
    yield _each_verdict(answers, wording)
    yield ""
    shown = answers[:_MOST_ROWS]
    titles = wording.each.rpartition("/")[2].upper(), "NODES", "ROOM", "PENDING", "WORKLOADS"
    yield Table(
        titles, [_row(answer, wording) for answer in shown], ("NODES", "PENDING"), prose=1, subjects=shown
    )
    if hidden := len(answers) - len(shown):
        yield f"and {hidden:,} more, none worse (-o json lists all)"
    worst = answers[0]
    yield from unchecked_items(worst.findings)
    yield from proposed_blocks(worst.proposed)
    growths = [answer.growth for answer in answers if answer.growth and answer.growth.add]
    if len(growths) > 1:
        yield from ("", add_item(enough_for_each(growths), f"To add for any of the {len(growths)} below"))
    if not worst.findings.found and room_tone(worst.room) is Tone.GOOD:
        yield from assumption_items(answer.room for answer in answers)
        return
    for answer in (
        worst,
        *(other for other in answers[1:] if other.findings.is_grave or (other.growth and other.growth.add)),
    ):
        table = [findings_table(answer.findings.found)] if answer.findings.found else []
        blocks = [*table, *_taken(answer), *growth_document(answer)]
        blocks += ["", *details_document(answer)] if answer is worst else []
        line = [(f"{wording.subject(answer)}: ", Tone.STRONG), verdict(answer.findings, answer.room)]
        yield ""
        yield Item(line, children=blocks.copy, is_open=True, subject=answer)


def _each_verdict(answers: Sequence[Answer], wording: Wording) -> Item:
    only = wording.chosen and f", taking only the nodes {wording.chosen}"
    subject = f"Each {wording.each} {wording.loss} in turn{only}{wording.setting}"
    grave = sum(answer.findings.is_grave for answer in answers)
    rooms = Counter(answer.room.verdict for answer in answers)
    room = ", ".join(f"{_ROOM_WORDS[each]} in {rooms[each]:,}" for each in Verdict if rooms[each])
    if grave:
        words, tone = f"a workload is lost, down or blocked in {grave:,} of {len(answers):,}", Tone.ALARM
    else:
        is_calm = all(verdict(answer.findings, answer.room)[1] is Tone.GOOD for answer in answers)
        words, tone = "no workload is found lost, down or blocked", Tone.GOOD if is_calm else Tone.CAUTION
    return Item([(f"{subject}: ", Tone.STRONG), (f"{words}; {room}", tone)])


def _row(answer: Answer, wording: Wording) -> list[Cell]:
    room, (fewest, most) = answer.room, answer.room.pending
    pending = f"{most:,}" if fewest == most else f"{fewest:,}-{most:,}"
    return [
        (answer.name, Tone.STRONG),
        (f"{len(answer.nodes):,} of {len(wording.question.groups[answer.name]):,}", Tone.PLAIN),
        (room.verdict.words, Tone.PLAIN),
        ("?" if room.verdict is Verdict.UNKNOWN else pending, Tone.PLAIN),
        verdict(answer.findings, room),
    ]
