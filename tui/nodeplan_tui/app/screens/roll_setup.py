"""The questions before a roll: what of an unfinished one, how to do it, and whether to run its waves."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Static

from nodeplan.cluster.backend.protocol import Target
from nodeplan.kube.duration import parse_duration
from nodeplan.nodes.drain.preview import DELETE_EMPTYDIR_DATA, FORCE
from nodeplan.operations.roll.preview import RollPreview
from nodeplan.operations.roll.settings import WAIT_CHOICES, RollSettings, Wait, most_unavailable
from nodeplan.operations.roll.status import RollStatus
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.text import LONGEST_REASON, checked_workload, listed
from nodeplan_tui.app.panes.plan_items import diagnostic_items
from nodeplan_tui.app.screens.confirming import Confirm, Tick
from nodeplan_tui.app.screens.dialog import Dialog, Viewer
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.app.widgets.outline import Outline
from nodeplan_tui.render import roll_text as report
from nodeplan_tui.render.document import Item, Line, Tone

_RISKS = (Verdict.TIGHT, Verdict.NO_ROOM)
_Value = TypeVar("_Value")


class RollChoice(NamedTuple):
    settings: RollSettings
    command: str
    """Empty to service each node by hand."""
    has_wait: bool = False
    """Whether somebody has chosen what to wait for."""


class UnfinishedRoll(Viewer[str]):
    BINDINGS = [Binding("r", "choose('resume')", "Resume"), Binding("a", "choose('abort')", "Abort")]
    HINT = "r: resume… · a: abort… · esc: close"

    def __init__(self, status: RollStatus) -> None:
        super().__init__("A roll is unfinished", report.status_document(status))

    def action_choose(self, choice: str) -> None:
        self.answer(choice)


class _Tick(Tick):
    # Not a priority binding of the form, which would overtake what was typed just before it.
    BINDINGS = [Binding("enter", "screen.accept", "Plan the waves", show=False)]


class RollForm(Dialog[RollChoice]):
    AUTO_FOCUS = "#command"
    BINDINGS = [
        Binding("tab,down", "app.focus_next", "Next", show=False, priority=True),
        Binding("shift+tab,up", "app.focus_previous", "Previous", show=False, priority=True),
    ]
    HINT = "tab: move · space: tick · enter: plan the waves · esc: cancel"
    DEFAULT_CSS = """
    RollForm .row > Label { width: 15; }
    RollForm Input { width: 1fr; }
    RollForm .about { margin: 0 0 0 17; }
    """

    def __init__(self, title: str, proposed: RollChoice, down: Sequence[str], *, is_live: bool) -> None:
        super().__init__(title)
        settings = self._settings = proposed.settings
        drain = settings.drain
        self._command = Input(
            proposed.command, "none: you service each node by hand", id="command", compact=True
        )
        self._most = Input(settings.max_unavailable, compact=True)
        self._wait = Input(settings.wait if proposed.has_wait else "", "needed with a command", compact=True)
        self._reason = Input(settings.reason, max_length=LONGEST_REASON, compact=True)
        self._accept = Input(" ".join(drain.accept), "NAMESPACE/NAME … that may go down", compact=True)
        self._no_surge = Input(" ".join(drain.no_surge), "NAMESPACE/NAME … to move without one", compact=True)
        self._jobs = _duration(drain.wait_for_jobs, "a time, as 1h: let Jobs finish")
        self._dead = _duration(
            drain.skip_wait_for_delete_timeout, "a time, as 1s: do not wait for their pods"
        )
        self._skip = _Tick(
            "Leave the nodes that cannot go (--skip-blocked)", settings.skip_blocked, compact=True
        )
        self._surge = _Tick(
            "Add a replica first where a Deployment would be down (--surge)", drain.surge, compact=True
        )
        self._force = _Tick(
            f"Lose work for good, as of pods with no owner ({FORCE})", drain.force, compact=True
        )
        self._empty_dir = _Tick(
            f"Lose emptyDir data ({DELETE_EMPTYDIR_DATA})", drain.delete_emptydir_data, compact=True
        )
        self._disruption = _Tick(
            "Let workloads go down, and the inventory hurt pods (--allow-disruption)",
            settings.allow_disruption,
            compact=True,
        )
        self._risks = {risk: _Tick(risk.words, risk in settings.accept_room, compact=True) for risk in _RISKS}
        self._of_command = (
            "Run here for each empty node, with $NODEPLAN_NODE set."
            if is_live
            else "On the mock it is only played, never run."
        )
        self._of_most = f"A count or a percentage. {f'Down now: {listed(down, 2)}.' if down else ''}"

    def contents(self) -> Iterable[Widget]:
        for name, field, about in (
            ("Command", self._command, self._of_command),
            ("Max unavailable", self._most, self._of_most),
            ("Wait for", self._wait, "ready, reboot (a new boot ID) or replaced (a new node)."),
            ("Reason", self._reason, "For the history and for colleagues."),
        ):
            yield Horizontal(Label(name), field, classes="row")
            yield Static(content([(about, Tone.MUTED)]), classes="about")
        yield from (self._surge, self._force, self._empty_dir, self._disruption, self._skip)
        yield Horizontal(Label("Accept room"), *self._risks.values(), classes="row")
        for name, field in (
            ("Accept", self._accept),
            ("No surge", self._no_surge),
            ("Wait for jobs", self._jobs),
            ("Dead nodes", self._dead),
        ):
            yield Horizontal(Label(name), field, classes="row")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        command, wait = self._command.value.strip(), self._wait.value.strip()
        if command and not wait:
            self.tell(f"Wait for: give {WAIT_CHOICES}.", Tone.BAD)
            self._wait.focus()
            return
        if wait and wait not in list(Wait):
            self.tell(f"Wait for: {wait!r} is not one of {', '.join(Wait)}.", Tone.BAD)
            return
        try:
            drain = replace(
                self._settings.drain,
                surge=self._surge.value,
                force=self._force.value,
                delete_emptydir_data=self._empty_dir.value,
                accept=_read("Accept", self._accept, _workloads),
                no_surge=_read("No surge", self._no_surge, _workloads),
                wait_for_jobs=_read("Wait for jobs", self._jobs, _seconds),
                skip_wait_for_delete_timeout=_read("Dead nodes", self._dead, _seconds),
            )
            _read("Max unavailable", self._most, lambda text: most_unavailable(text, 1))
        except ValueError as error:
            self.tell(str(error), Tone.BAD)
            return
        chosen = replace(
            self._settings,
            max_unavailable=self._most.value.strip(),
            wait=Wait(wait or Wait.READY),
            allow_disruption=self._disruption.value,
            skip_blocked=self._skip.value,
            reason=self._reason.value.strip(),
            accept_room=tuple(risk for risk, tick in self._risks.items() if tick.value),
            drain=drain,
        )
        self.answer(RollChoice(chosen, command, bool(wait)))


def _duration(seconds: float, placeholder: str) -> Input:
    return Input(f"{seconds:g}s" if seconds else "", placeholder, compact=True)


def _read(name: str, field: Input, parse: Callable[[str], _Value]) -> _Value:
    try:
        return parse(field.value.strip())
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _workloads(text: str) -> tuple[str, ...]:
    return tuple(map(checked_workload, text.replace(",", " ").split()))


def _seconds(text: str) -> float:
    return parse_duration(text) if text else 0


class ConfirmRoll(Dialog[bool]):
    """Like every question before a write, it starts on No. If refused, yes takes the advised flags."""

    AUTO_FOCUS = "#no"
    BINDINGS = [key for key in Confirm.BINDINGS if isinstance(key, Binding) and key.action != "dry_run"]
    HINT = "tab: move · enter: press · j k: scroll · esc: No, back to the settings"
    DEFAULT_CSS = """
    ConfirmRoll Outline { margin-top: 1; }
    ConfirmRoll Button { min-width: 12; background: $panel; }
    ConfirmRoll Button:focus { text-style: bold reverse; }
    ConfirmRoll #yes { background: $warning; }
    """

    def __init__(self, target: Target, preview: RollPreview, command: str) -> None:
        super().__init__("Roll?")
        decision = preview.decision
        self.frame.styles.height = 32
        self._yes = Button(
            "Add those flags…" if decision.flags else "Roll",
            "warning",
            id="yes",
            compact=True,
            disabled=bool(decision.objections) and not decision.flags,
        )
        self._details = Outline(
            [
                *report.roll_findings(preview),
                *(Item([(str(each), Tone.BAD)], str(each)) for each in decision.objections),
                *report.blocked_items(preview),
                *diagnostic_items(preview.diagnostics),
                *report.change_lines(preview),
                *report.wave_items(preview),
            ]
        )
        self._summary = "\n".join(report.summary_lines(preview))
        self._refusal = decision.advice() if decision.objections else ""
        self._where: Line = [
            ("Context: ", Tone.MUTED),
            (target.context, Tone.STRONG),
            (f" (live, {target.server})" if target.live else " (mock)", Tone.MUTED),
            ("\nFor each node: ", Tone.MUTED),
            (command or "wait for your key", Tone.STRONG),
        ]

    def contents(self) -> Iterable[Widget]:
        yield from (Static(content(self._where)), Static(plain(self._summary)), self._details)
        if self._refusal:
            yield Static(content([(self._refusal, Tone.BAD)]))
        yield Horizontal(Button("No", id="no", compact=True), self._yes, classes="row")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button is self._yes)

    def action_scroll_details(self, lines: int) -> None:
        self._details.scroll_relative(y=lines, animate=False)

    def action_scroll_details_to(self, end: bool) -> None:
        self._details.scroll_to(y=self._details.max_scroll_y if end else 0, animate=False)
