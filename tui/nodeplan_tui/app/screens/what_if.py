"""The what-if workbench: change the question, and see the answer change."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from textual.widget import Widget
from textual.widgets import Static

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.proposing import read_asked_proposal, read_proposed_files
from nodeplan.errors import NodeplanError
from nodeplan.kube.scope import Scope
from nodeplan.scheduling.analysis.question import Addition, Question
from nodeplan.scheduling.analysis.whatif import Answer
from nodeplan.scheduling.capacity.growth import enough_for_each
from nodeplan.scheduling.findings.model import Finding, count_effects
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.text import counted, listed
from nodeplan_tui.app.panes.map_marks import after_scenario
from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.screens.fleet_map import MapScreen
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.screens.node_keys import CORDON_KEYS
from nodeplan_tui.app.screens.what_if_questions import (
    Going,
    count_prompt,
    file_prompt,
    going_picker,
    model_picker,
)
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.app.widgets.lines import content, flowed
from nodeplan_tui.render.document import Block, Line, Span, Tone, notes
from nodeplan_tui.render.findings import verdict
from nodeplan_tui.render.whatif_text import Wording, answers_document


@dataclass(frozen=True)
class _Asked:
    going: Going
    additions: tuple[Addition, ...] = ()
    file: Path | None = None
    manifests: Sequence[Manifest] = ()


class WhatIfScreen(LiveViewer[Sequence[str]]):
    """The workbench. Its answer is the nodes to mark in the list."""

    BINDINGS = [
        key("s", "choose_nodes", "Choose the nodes that go: some, a zone, a pool, or each in turn", "Nodes"),
        key("tab", "next_loss(1)", "Switch between drained, removed and failed", "How"),
        key("shift+tab", "next_loss(-1)", "Switch the other way"),
        key("plus", "add_nodes", "Add nodes: any kind, or those that the answer found", "Add"),
        key("f", "propose", "Propose a file or folder of manifests", "File"),
        key("x", "clear", "Take back the added nodes and the file", "Clear"),
        key("enter", "open_row", "Open a fold, or ask about this row's nodes alone"),
        key("m", "map", "Show the result on the map", "Map"),
        key("o", "go_to_nodes", "Mark this finding's nodes in the list, else all that go", "Mark"),
        key("W", "close", "Close"),
        *CORDON_KEYS,
    ]
    FOOTER = ("s", "tab", "plus", "f", "r", "m", "ctrl+s", "x", "o", "c", "slash")

    def __init__(self, session: Session, going: Going, loss: Loss = Loss.DRAINED) -> None:
        super().__init__("What if", session)
        self._first, self._asked, self._loss = going, _Asked(going), loss
        self._question: Question | None = None
        self._answers: dict[Loss, list[Answer]] = {}
        self._error = ""
        self._bench = Static(classes="bench")

    def contents(self) -> Iterable[Widget]:
        yield from (self._bench, *super().contents())

    @property
    def has_answer(self) -> bool:
        return self._loss in self._answers

    def chosen_nodes(self) -> Choice:
        going, answer = self._asked.going, self.outline.subject_of(Answer)
        if going.each:
            names = list(answer.nodes) if answer else []
            return Choice([name for name in names if name in self.session.fleet.nodes], self._name_of(answer))
        return Choice(list(going.names), going.words)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "clear":
            return bool(self._asked.additions or self._asked.file)
        return action not in ("open_row", "next_loss") or self.focused is self.outline

    def action_next_loss(self, step: int) -> None:
        losses = list(Loss)
        self._loss = losses[(losses.index(self._loss) + step) % len(losses)]
        self.outline.start_over()
        (self.repaint if self.has_answer else self.start_over)()

    async def action_choose_nodes(self) -> None:
        def choose(going: Going | None) -> None:
            if going:
                self._ask(replace(self._asked, going=going))

        await self.app.push_screen(
            going_picker(self.session.fleet.nodes, self._first, self._asked.going), choose
        )

    async def action_add_nodes(self) -> None:
        def add(additions: Sequence[Addition] | None) -> None:
            if additions:
                self._ask(replace(self._asked, additions=(*self._asked.additions, *additions)))

        def choose(chosen: str | Sequence[Addition] | None) -> None:
            if isinstance(chosen, str):
                self.app.push_screen(count_prompt(chosen), add)
            else:
                add(chosen)

        await self.app.push_screen(model_picker(self.session.fleet.nodes, self._fewest_to_add()), choose)

    async def action_propose(self) -> None:
        async def propose(file: Path | None) -> None:
            if file is None:
                return
            try:
                manifests = await asyncio.to_thread(read_proposed_files, [file])
            except NodeplanError as error:
                self.tell(str(error), Tone.BAD)
                return
            # The cursor's node was nobody's choice, and the first question of a file is whether it fits.
            going = Going() if self._asked.going.is_of_cursor else self._asked.going
            self._ask(replace(self._asked, going=going, file=file, manifests=manifests))

        await self.app.push_screen(
            file_prompt(self._asked.file, self.session.file.parent if self.session.inventory else None),
            propose,
        )

    def action_clear(self) -> None:
        going = self._asked.going
        self._ask(_Asked(going if going.names or going.each else self._first))

    def action_open_row(self) -> None:
        if self._asked.going.each and not self.outline.is_on_a_fold and (names := self.chosen_nodes().names):
            answer = self.outline.subject_of(Answer)
            going = Going(tuple(names), self._name_of(answer), is_group=True, within=self._asked.going.each)
            self._ask(replace(self._asked, going=going))
        else:
            self.outline.action_toggle_row()

    def action_close(self) -> None:
        if (each := self._asked.going.within) and self.focused is self.outline:
            self._ask(replace(self._asked, going=Going.in_turn(each)))
        else:
            super().action_close()

    def action_map(self) -> None:
        answers = self._answers.get(self._loss, ())
        answer = self.outline.subject_of(Answer) or next(iter(answers), None)
        if answer and answer.node_loads:
            subject = self.report.short_names.in_text(self._wording().subject(answer))
            self.app.push_screen(MapScreen(self.session, set(), after_scenario(subject, answer, self._loss)))
        elif answer:
            self.tell("There is no load to show. With many scenarios, press enter on one first.")

    def action_go_to_nodes(self) -> None:
        finding = self.outline.subject_of(Finding)
        names = finding.nodes if finding else self.chosen_nodes().names or ()
        if known := [name for name in names if name in self.session.fleet.nodes]:
            self.answer(known)
        else:
            self.tell("This row is about no node.")

    async def prepare(self) -> None:
        asked, state = self._asked, await self.cluster_state()
        names, each = asked.going.names, asked.going.each
        try:
            proposal = None
            if asked.file:
                proposal = await read_asked_proposal(
                    self.session.require_backend(), state, asked.manifests, None, {}
                )
            question = await asyncio.to_thread(
                Question, state, Scope(names), each, asked.additions, (), proposal
            )
            # Each in turn takes long, so the other losses wait until they are asked for.
            others = [loss for loss in Loss if loss is not self._loss] if names else []
            for loss in (self._loss, *others):
                answers = await self.in_thread(partial(_answers, question, loss))
                self._answers = {**(self._answers if names else {}), loss: answers}
                self._question, self._error = question, ""
                self.repaint()
        except NodeplanError as error:
            self._answers, self._error = {}, str(error)

    def repaint(self) -> None:
        self.outline.start_at = Answer if self._asked.going.each else Finding
        width, short = self.app.size.width - 4, self.report.short_names.in_line
        settings, tabs = flowed(map(short, self._settings()), width), flowed(self._tabs(), width)
        self._bench.update(content([*settings, ("\n" if tabs else "", Tone.PLAIN), *tabs]))
        super().repaint()

    def items(self) -> Iterator[Block]:
        if error := self.session.fleet.interruption:
            yield from notes(f"The nodes are stale, and so is this: {error}", Tone.ALARM)
        if self._error:
            yield from notes(self._error, Tone.ALARM)
        elif self._question and self.has_answer:
            yield from answers_document(self._answers[self._loss], self._wording())
            yield from (item for each in self._question.warnings for item in notes(each, Tone.CAUTION))
        else:
            yield from self.progress_items()

    def _ask(self, asked: _Asked) -> None:
        self._asked, self._answers, self._error = asked, {}, ""
        self.tell("")
        self.outline.start_over()
        self.refresh_bindings()
        self.start_over()

    def _wording(self) -> Wording:
        assert self._question, "there is an answer"
        going, done = self._asked.going, "deployed" if self._asked.file else ""
        return Wording(self._question, self._loss, "", done, going.words if going.is_group else "")

    def _name_of(self, answer: Answer | None) -> str:
        each = self._asked.going.each
        return "" if answer is None else answer.name if each == "node" else f"{each} {answer.name}"

    def _fewest_to_add(self) -> list[Addition]:
        growths = (answer.growth for answer in self._answers.get(self._loss, ()) if answer.growth)
        return [Addition(each.count, each.like) for each in enough_for_each(growths)]

    def _settings(self) -> Iterator[Line]:
        asked = self._asked
        added = listed([f"{counted(each.number, 'node')} like {each.like}" for each in asked.additions], 2)
        for title, value in (
            ("Nodes", asked.going.words),
            ("Added", added),
            ("File", asked.file.name or "." if asked.file else ""),
        ):
            if value:
                yield [(f"{title} ", Tone.MUTED), (f"{value} ", Tone.STRONG)]

    def _tabs(self) -> Iterator[Line]:
        going = self._asked.going
        for loss in Loss if going.names or going.each else ():
            sign, tone = ("•", Tone.HEADING) if loss is self._loss else (" ", Tone.MUTED)
            brief = [_in_brief(self._answers[loss][0])] if going.names and loss in self._answers else []
            yield [(f"({sign}) {loss.capitalize()}", tone), *brief, (" ", Tone.PLAIN)]


def _answers(question: Question, loss: Loss, on_stage: Callable[[str], None]) -> list[Answer]:
    on_stage("Simulating")
    return question.answers(loss, on_stage)


def _in_brief(answer: Answer) -> Span:
    findings, tone = answer.findings.found, verdict(answer.findings, answer.room)[1]
    worst = count_effects(each for each in findings if each.effect is findings[0].effect)
    return f" {worst or ('no harm' if tone is Tone.GOOD else 'in doubt')}", tone
