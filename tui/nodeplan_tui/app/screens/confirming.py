"""The question before every write. It starts on No, and no single key says yes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Static

from nodeplan.cluster.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.plan.execute.executor import ApplyOptions
from nodeplan.plan.model import Action, Plan
from nodeplan.scheduling.simulator.room import Room
from nodeplan.text import LONGEST_REASON, counted
from nodeplan_tui.app.panes.plan_items import plan_items
from nodeplan_tui.app.panes.report import Report
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.render.document import Document, Line, Tone
from nodeplan_tui.render.impact_text import room_tone
from nodeplan_tui.render.plan_text import plan_findings
from nodeplan_tui.render.short_names import ShortNames


class Approval(NamedTuple):
    plan: Plan
    options: ApplyOptions


class Question(Dialog[Answer]):
    """A report with buttons below it, of which No has the focus."""

    AUTO_FOCUS = "#no"
    BINDINGS = [
        # With priority, what is typed ahead lands in the field that the focus has moved to.
        Binding("tab", "app.focus_next", "Next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", "Previous", show=False, priority=True),
        Binding("right", "app.focus_next", "Next", show=False),
        Binding("left", "app.focus_previous", "Previous", show=False),
        Binding("j,down", "move(1)", "Down", show=False),
        Binding("k,up", "move(-1)", "Up", show=False),
        Binding("ctrl+f,pagedown", "move(10)", "Page down", show=False),
        Binding("ctrl+b,pageup", "move(-10)", "Page up", show=False),
        Binding("g", "move_to_end(False)", "Top", show=False),
        Binding("G", "move_to_end(True)", "Bottom", show=False),
    ]

    def __init__(self, title: str, nodes: Collection[str]) -> None:
        """These `nodes` go by their short names."""
        super().__init__(title)
        self.report = Report(ShortNames(nodes))

    def action_move(self, rows: int) -> None:
        self.report.outline.action_move(rows)

    def action_move_to_end(self, is_last: bool) -> None:
        self.report.outline.move_to(self.report.outline.row_count if is_last else 0)


class Confirm(Question[Approval]):
    """Its answer is what to run, which may be a dry run. It opens with the settings of `proposed`."""

    BINDINGS = [Binding("d", "dry_run", "Dry run", show=False)]
    HINT = "tab shift+tab: move · enter: press · j k: rows · d: dry run · esc: No"

    def __init__(self, verb: str, what: str, target: Target, proposed: Approval) -> None:
        plan = proposed.plan
        super().__init__(f"{verb}?", plan.drain.nodes if plan.drain else [step.name for step in plan.cordons])
        self.proposed = proposed
        self._summary = Static()
        self._yes = Button(verb, "warning", id="yes", compact=True)
        self._dry_run = Button("Dry run", id="dry-run", compact=True)
        self._objection = Static(classes="objection")
        self._where: Line = [
            (f"{verb}: ", Tone.MUTED),
            (self.report.short_names.in_text(what), Tone.STRONG),
            ("\nContext: ", Tone.MUTED),
            (target.context, Tone.STRONG),
            (f" (live, {target.server})" if target.live else " (mock)", Tone.MUTED),
        ]

    def contents(self) -> Iterable[Widget]:
        yield from (Static(content(self._where)), self._summary, self.report, self._objection)
        yield from self.settings()
        no = Button("No", id="no", compact=True)
        yield Horizontal(no, *self.conditions(), self._yes, self._dry_run, classes="row")

    def settings(self) -> Iterable[Widget]:
        return ()

    def conditions(self) -> Iterable[Widget]:
        """What tab passes on the way from No to yes."""
        return ()

    def approval(self) -> Approval:
        """As the settings stand. Raises NodeplanError for what keeps it from running."""
        return self.proposed

    @property
    def has_consent(self) -> bool:
        return True

    def summary(self, plan: Plan) -> str:
        return f"{plan.summary}."

    def details(self, plan: Plan) -> Document:
        return plan_items(plan)

    def on_mount(self) -> None:
        self.describe(self.proposed.plan)
        self.check()

    def describe(self, plan: Plan) -> None:
        # The verdict stands above what scrolls.
        room = plan.impact.room
        tone = room_tone(room)
        if tone is Tone.GOOD and (plan.needs_consent or plan.impact.findings.found):
            # Green at the top would read as "safe".
            tone = Tone.PLAIN
        verdict = [(f"\n{room.headline}.", tone)] if room != Room() else []
        if plan.needs_consent and plan.impact.findings.found and not plan.drain:
            # The findings may push what the consent is for out of sight.
            verdict.insert(0, (f"\n{plan.impact.headline}.", Tone.ALARM))
        self._summary.update(content([(self.summary(plan), Tone.PLAIN), *verdict]))
        self.report.show([*plan_findings(plan), *self.details(plan)])

    def check(self) -> Approval | None:
        approval, objection = None, ""
        try:
            approval = self.approval()
        except NodeplanError as error:
            objection = str(error)
        self.show_objection(objection)
        self._yes.disabled = not (approval and self.has_consent)
        self._dry_run.disabled = not approval
        return approval

    def show_objection(self, objection: str) -> None:
        self._objection.update(plain(objection))
        self._objection.display = bool(objection)

    def approve(self, *, dry_run: bool) -> None:
        if (approval := self.check()) and (dry_run or self.has_consent):
            self.answer(approval._replace(options=replace(approval.options, dry_run=dry_run)))

    def on_input_changed(self) -> None:
        self.check()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.leave(event.input)

    def leave(self, field: Input) -> None:
        """What enter does in a field."""
        self.focus_next()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button in (self._yes, self._dry_run):
            self.approve(dry_run=event.button is self._dry_run)
        else:
            self.action_close()

    def action_dry_run(self) -> None:
        self.approve(dry_run=True)


class ConfirmApply(Confirm):
    """For a plan that may disrupt pods, typing the cluster's name is the consent."""

    def __init__(self, verb: str, what: str, target: Target, proposed: Approval) -> None:
        super().__init__(verb, what, target, proposed)
        batching = proposed.options.batching
        self._typed = Input(placeholder="the cluster's name", id="consent", compact=True)
        self._batch = _number(batching.batch, "all", "batch")
        self._pause = _number(batching.pause, "0", "pause")

    def settings(self) -> Iterable[Widget]:
        fields = (Label("Nodes at a time"), self._batch, Label("Seconds between"), self._pause)
        yield Horizontal(*fields, classes="row")
        if self.proposed.plan.needs_consent:
            asked = f"This may disrupt pods. To go on, press tab and type: {self.proposed.plan.cluster}"
            yield Static(content([(asked, Tone.ALARM)]))

    def conditions(self) -> Iterable[Widget]:
        return [self._typed] if self.proposed.plan.needs_consent else ()

    @property
    def has_consent(self) -> bool:
        return not self.proposed.plan.needs_consent or self._typed.value == self.proposed.plan.cluster

    def approval(self) -> Approval:
        plan, options = self.proposed
        batch = int(self._batch.value) if self._batch.value else None
        batching = replace(options.batching, batch=batch, pause=int(self._pause.value or 0))
        # The typed name is consent to the harm that the dialog showed. The executor refuses any other.
        return Approval(plan, replace(options, batching=batching, allow_disruption=plan.needs_consent))

    def leave(self, field: Input) -> None:
        if field is not self._typed:
            super().leave(field)
        elif self.has_consent:
            self.approve(dry_run=False)
        else:
            self.show_objection("That is not the cluster's name.")


def _number(value: float | None, placeholder: str, id: str) -> Input:
    return Input(f"{value:.0f}" if value else "", placeholder, restrict=r"[0-9]{0,6}", id=id, compact=True)


class ConfirmCordon(Confirm):
    """Also of an uncordon."""

    def __init__(self, verb: str, what: str, target: Target, proposed: Approval) -> None:
        super().__init__(verb, what, target, proposed)
        self.reason = Input(
            proposed.options.reason,
            "shift+tab to say why",
            id="reason",
            max_length=LONGEST_REASON,
            compact=True,
        )

    def settings(self) -> Iterable[Widget]:
        yield Horizontal(Label("Reason"), self.reason, classes="row")

    def summary(self, plan: Plan) -> str:
        nodes = counted(plan.size, "node")
        if plan.action is Action.UNCORDON:
            return f"{nodes} will take new pods again." + " Pods that have moved stay." * bool(plan.undoes)
        if not plan.has_changes:
            return "Already cordoned. A reason takes the place of the one that is recorded."
        return f"{nodes} will take no new pods; running pods stay."

    def approval(self) -> Approval:
        plan, options = self.proposed
        return Approval(plan, replace(options, reason=self.reason.value.strip()))
