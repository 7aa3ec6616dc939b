"""The question before every write. It starts on No, and no single key says yes."""

from collections.abc import Iterable
from dataclasses import replace

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Label, Static

from nodeplan.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.maintenance.drain import DrainAction, DrainOptions
from nodeplan.plan.batches import Rollout
from nodeplan.plan.model import Plan
from nodeplan_tui.app.panes.plan_items import plan_items
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import Line, Tone, content, plain
from nodeplan_tui.app.widgets.outline import Item, Outline

_ACTION_TONES = {
    DrainAction.REFUSED: Tone.ALARM,
    DrainAction.BLOCKED: Tone.CAUTION,
    DrainAction.EVICT: Tone.PLAIN,
    DrainAction.SKIP: Tone.MUTED,
}


class _Tick(Checkbox):
    """Textual's own shows an X either way, and tells its state by colour alone."""

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "✓" if self.value else " "


class Confirm(Dialog[Answer]):
    AUTO_FOCUS = "#no"
    BINDINGS = [
        Binding("right", "app.focus_next", "Next", show=False),
        Binding("left", "app.focus_previous", "Previous", show=False),
        Binding("j,down", "scroll_details(1)", "Down", show=False),
        Binding("k,up", "scroll_details(-1)", "Up", show=False),
        Binding("g", "scroll_details_to(False)", "Top", show=False),
        Binding("G", "scroll_details_to(True)", "Bottom", show=False),
    ]
    HINT = "tab: move · enter: press · j k: scroll · esc: No"

    def __init__(
        self, verb: str, what: str, target: Target, summary: str, details: Iterable[Item], approval: Answer
    ) -> None:
        super().__init__(f"{verb}?")
        self.approval = approval
        self.details = Outline(details)
        self.summary = Static(plain(summary))
        self.yes = Button(verb, "warning", id="yes", compact=True)
        self._where: Line = [
            (f"{verb}: ", Tone.MUTED),
            (what, Tone.STRONG),
            ("\nContext: ", Tone.MUTED),
            (target.context, Tone.STRONG),
            (f" (live, {target.server})" if target.live else " (mock)", Tone.MUTED),
        ]

    def contents(self) -> Iterable[Widget]:
        yield from (Static(content(self._where)), self.summary, self.details)
        yield from self.settings()
        yield Horizontal(Button("No", id="no", compact=True), *self.conditions(), self.yes, classes="row")

    def on_mount(self) -> None:
        # An earlier toast would cover a part of the question.
        self.app.clear_notifications()

    def settings(self) -> Iterable[Widget]:
        return ()

    def conditions(self) -> Iterable[Widget]:
        """What tab passes on the way from No to yes."""
        return ()

    def approve(self) -> None:
        if not self.yes.disabled:
            self.answer(self.approval)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.approve() if event.button is self.yes else self.action_close()

    def action_scroll_details(self, lines: int) -> None:
        self.details.scroll_relative(y=lines, animate=False)

    def action_scroll_details_to(self, end: bool) -> None:
        self.details.scroll_to(y=self.details.max_scroll_y if end else 0, animate=False)


class ConfirmApply(Confirm[Rollout]):
    """With `name_to_type`, the plan is disruptive and that name is the consent."""

    def __init__(
        self,
        verb: str,
        what: str,
        target: Target,
        summary: str,
        details: Iterable[Item],
        rollout: Rollout,
        name_to_type: str | None,
    ) -> None:
        super().__init__(verb, what, target, summary, details, rollout)
        self._name_to_type = name_to_type
        self._typed = Input(placeholder="the cluster's name", id="consent", compact=True)
        self._batch = Input(placeholder="all", restrict=r"[0-9]{0,6}", id="batch", compact=True)
        self._pause = Input(placeholder="0", restrict=r"[0-9]{0,5}", id="pause", compact=True)
        self._objection = Label(classes="objection")
        self.yes.disabled = name_to_type is not None

    def settings(self) -> Iterable[Widget]:
        fields = (Label("Nodes at a time"), self._batch, Label("Seconds between"), self._pause)
        yield Horizontal(*fields, classes="row")
        yield self._objection
        if self._name_to_type is not None:
            asked = f"This may disrupt pods. To go on, press tab and type: {self._name_to_type}"
            yield Static(content([(asked, Tone.ALARM)]))

    def conditions(self) -> Iterable[Widget]:
        return () if self._name_to_type is None else [self._typed]

    def on_input_changed(self) -> None:
        objection = ""
        try:
            batch = int(self._batch.value) if self._batch.value else None
            self.approval = replace(self.approval, batch=batch, pause=int(self._pause.value or 0))
        except NodeplanError as error:
            objection = str(error)
        self._object(objection)
        self.yes.disabled = bool(objection) or self._name_to_type not in (None, self._typed.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is not self._typed:
            self.focus_next()
        elif event.value != self._name_to_type:
            self._object("That is not the cluster's name.")
        else:
            self.approve()

    def _object(self, objection: str) -> None:
        self._objection.update(objection)
        self._objection.display = bool(objection)


class ConfirmDrain(Confirm[Plan]):
    def __init__(self, what: str, target: Target, plan: Plan) -> None:
        super().__init__("Drain", what, target, "", (), plan)
        self._force = _Tick("Evict pods with no owner (--force)", compact=True)
        self._empty_dir = _Tick("Lose emptyDir data (--delete-emptydir-data)", compact=True)

    def settings(self) -> Iterable[Widget]:
        yield from (self._force, self._empty_dir)

    def on_mount(self) -> None:
        self.on_checkbox_changed()

    def on_checkbox_changed(self) -> None:
        options = DrainOptions(force=self._force.value, delete_emptydir_data=self._empty_dir.value)
        plan = self.approval = self.approval.draining_with(options)
        assert plan.drain, "it is a drain's plan"
        self.summary.update(plain(f"{plan.summary}. A drain cordons first."))
        order = list(_ACTION_TONES)
        pods = sorted(plan.drain.actions, key=lambda each: order.index(each.action))
        self.details.show(
            [
                *plan_items(plan),
                *(Item([(str(it), _ACTION_TONES[it.action])], it.pod.full_name) for it in pods),
            ]
        )
        self.yes.disabled = bool(plan.drain.refusal)
