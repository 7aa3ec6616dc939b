"""The questions before a roll: what of an unfinished one, and whether to run its waves."""

from collections.abc import Iterable

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Static

from nodeplan.cluster.backend.protocol import Target
from nodeplan.operations.roll.preview import RollPreview
from nodeplan.operations.roll.status import RollStatus
from nodeplan_tui.app.panes.plan_items import diagnostic_items
from nodeplan_tui.app.screens.confirming import Question
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.render import roll_text as report
from nodeplan_tui.render.document import Item, Line, Tone


class UnfinishedRoll(Viewer[str]):
    BINDINGS = [Binding("r", "choose('resume')", "Resume"), Binding("a", "choose('abort')", "Abort")]
    FOOTER = ("r", "a")

    def __init__(self, status: RollStatus) -> None:
        super().__init__("A roll is unfinished", report.status_document(status))

    def action_choose(self, choice: str) -> None:
        self.answer(choice)


class ConfirmRoll(Question[bool]):
    """Like every question before a write, it starts on No. If refused, yes takes the advised flags."""

    HINT = "tab: move · enter: press · j k: rows · esc: No, back to the settings"

    def __init__(self, target: Target, preview: RollPreview, command: str) -> None:
        super().__init__("Roll?", [node.name for node in preview.nodes])
        decision = preview.decision
        shown = {str(finding.workload) for finding in preview.findings if finding.effect.is_grave}
        self._yes = Button(
            "Add those flags…" if decision.flags else "Roll",
            "warning",
            id="yes",
            compact=True,
            disabled=bool(decision.objections) and not decision.flags,
        )
        self._summary, *how = report.summary_lines(preview)
        self.report.show(
            [
                *report.roll_findings(preview),
                *(
                    Item([(str(each), Tone.BAD)], str(each))
                    for each in decision.objections
                    if each.subject not in shown
                ),
                *report.blocked_items(preview),
                *diagnostic_items(preview.diagnostics),
                *how,
                *report.change_lines(preview),
                *report.wave_items(preview),
            ]
        )
        self._refusal = decision.advice() if decision.objections else ""
        self._where: Line = [
            ("Context: ", Tone.MUTED),
            (target.context, Tone.STRONG),
            (f" (live, {target.server})" if target.live else " (mock)", Tone.MUTED),
            ("\nFor each node: ", Tone.MUTED),
            (command or "wait for your key", Tone.STRONG),
        ]

    def contents(self) -> Iterable[Widget]:
        yield from (Static(content(self._where)), Static(plain(self._summary)), self.report)
        if self._refusal:
            yield Static(content([(self._refusal, Tone.BAD)]))
        yield Horizontal(Button("No", id="no", compact=True), self._yes, classes="row")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button is self._yes)
