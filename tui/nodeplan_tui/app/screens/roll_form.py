"""The form with a roll's settings: a field for every flag that a roll's advice may name."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from nodeplan.kube.duration import parse_duration
from nodeplan.kube.scope import short_name
from nodeplan.kube.selectors import Selector
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.operations.roll.settings import WAIT_CHOICES, RollSettings, Wait, most_unavailable
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.text import checked_reason, checked_workload, listed
from nodeplan_tui.app.screens.dialog import Dialog
from nodeplan_tui.app.widgets.fields import OneOf, Tick
from nodeplan_tui.app.widgets.lines import content
from nodeplan_tui.render.document import Tone


class RollChoice(NamedTuple):
    settings: RollSettings
    command: str
    """Empty to service each node by hand."""
    has_wait: bool = False
    """Whether somebody has chosen what to wait for."""
    no_inventory: bool = False


def _count(text: str) -> str:
    most_unavailable(text, 1)
    return text


def _workloads(text: str) -> tuple[str, ...]:
    return tuple(map(checked_workload, text.replace(",", " ").split()))


def _seconds(text: str, unset: float = 0) -> float:
    return parse_duration(text) if text else unset


class _Text(NamedTuple):
    title: str
    parse: Callable[[str], object]
    about: str


_TEXTS = {
    "max_unavailable": _Text("Max unavailable", _count, "A count or a percentage."),
    "reason": _Text("Reason", checked_reason, "For the history and for colleagues."),
    "accept": _Text("Accept", _workloads, "NAMESPACE/NAME … that may go down, or are tried though blocked."),
    "no_surge": _Text("No surge", _workloads, "NAMESPACE/NAME … to move without a surge."),
    "wait_for_jobs": _Text("Wait for jobs", _seconds, "A time such as 1h, in which Jobs may finish."),
    "skip_wait_for_delete_timeout": _Text("Dead nodes", _seconds, "Such as 1s: do not wait for their pods."),
    "pod_selector": _Text("Pod selector", lambda text: str(Selector.parse(text)), "Other pods stay."),
    "grace_period": _Text("Grace period", lambda text: int(_seconds(text, -1)), "If empty, each pod's own."),
    "timeout": _Text("Drain timeout", parse_duration, "For each wave's drain. 0 waits for ever."),
    "run_timeout": _Text("Run timeout", parse_duration, "For the command. 0 waits for ever."),
    "ready_timeout": _Text("Ready timeout", parse_duration, "For a node to come back, and pods to be ready."),
    "pending_timeout": _Text("Pending timeout", parse_duration, "How long new pods may stay Pending."),
}
"""By the name of each setting, which is also that of its flag."""
_TICKS = {
    "surge": "Add a replica first (--surge)",
    "skip_blocked": "Do the others (--skip-blocked)",
    "force": "Lose work for good (--force)",
    "allow_disruption": "Outages (--allow-disruption)",
    "delete_emptydir_data": "Lose emptyDir data (--delete-emptydir-data)",
}
_ROOMS = {"fits": (), "tight": (Verdict.TIGHT,), "no room": (Verdict.NO_ROOM,)}


class _Tick(Tick):
    # Not a priority binding of the form, which would overtake what was typed just before it.
    BINDINGS = [Binding("enter", "screen.accept", "Plan the waves", show=False)]


class RollForm(Dialog[RollChoice]):
    AUTO_FOCUS = "#command"
    BINDINGS = [
        Binding("tab,down", "app.focus_next", "Next", show=False, priority=True),
        Binding("shift+tab,up", "app.focus_previous", "Previous", show=False, priority=True),
        Binding("enter", "accept", "Plan the waves", show=False),
    ]
    HINT = "tab: move · space: tick or choose · enter: plan the waves · esc: cancel"
    DEFAULT_CSS = """
    RollForm .row > Label { width: 15; }
    RollForm .row > Input, RollForm .pair > _Tick { width: 1fr; }
    RollForm .about { height: 3; padding-top: 1; }
    """

    def __init__(
        self, title: str, proposed: RollChoice, down: Sequence[str], *, is_live: bool, has_inventory: bool
    ) -> None:
        super().__init__(title)
        settings = self._settings = proposed.settings
        self._command = Input(
            proposed.command, "none: you service each node by hand", id="command", compact=True
        )
        self._wait = OneOf(list(Wait), settings.wait if proposed.has_wait else "")
        accepted = next(name for name in reversed(_ROOMS) if set(_ROOMS[name]) <= set(settings.accept_room))
        self._room = OneOf(list(_ROOMS), accepted)
        self._texts = {name: Input(_spelled(self._value(name)), id=name, compact=True) for name in _TEXTS}
        self._ticks = {name: _Tick(words, self._value(name), compact=True) for name, words in _TICKS.items()}
        self._no_inventory = _Tick(
            "Do not apply the inventory (--no-inventory)", proposed.no_inventory, compact=True
        )
        self._no_inventory.display = has_inventory
        self._about = Static(classes="about")
        self._abouts: dict[Widget | None, str] = {
            self._command: "--run: runs here for each empty node, with $NODEPLAN_NODE set."
            if is_live
            else "--run: on the mock it is only played, never run.",
            self._wait: f"--wait: {WAIT_CHOICES}.",
            self._room: "--accept-room: the least room with which a node still goes.",
            **{
                self._texts[name]: f"--{name.replace('_', '-')}: {each.about}"
                for name, each in _TEXTS.items()
            },
        }
        if down:
            self._abouts[self._texts["max_unavailable"]] += (
                f" Down now: {listed([*map(short_name, down)], 2)}."
            )

    def contents(self) -> Iterable[Widget]:
        row = partial(Horizontal, classes="row")
        yield from (row(Label("Command"), self._command), row(Label("Wait for"), self._wait))
        texts = [widget for name, each in _TEXTS.items() for widget in (Label(each.title), self._texts[name])]
        yield from (row(*texts[:2]), row(*texts[2:4]))
        ticks = list(self._ticks.values())
        yield from (Horizontal(*pair, classes="row pair") for pair in (ticks[:2], ticks[2:4]))
        yield from (*ticks[4:], self._no_inventory, row(Label("Accept room"), self._room))
        yield from (row(*texts[4:6]), row(*texts[6:8]))
        yield from (row(*texts[start : start + 4]) for start in range(8, len(texts), 4))
        yield self._about

    def on_descendant_focus(self) -> None:
        self._about.update(content([(self._abouts.get(self.focused, ""), Tone.MUTED)]))

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        command, wait = self._command.value.strip(), self._wait.value
        if command and not wait:
            self._refuse(self._wait, "A command needs something to wait for. Choose it with space.")
            return
        values: dict[str, Any] = {name: tick.value for name, tick in self._ticks.items()}
        for name, field in self._texts.items():
            try:
                values[name] = _TEXTS[name].parse(field.value.strip())
            except ValueError as error:
                self._refuse(field, f"{_TEXTS[name].title}: {error}")
                return
        of_drain = {name: values.pop(name) for name in DrainOptions.__struct_fields__}
        values |= {"drain": DrainOptions(**of_drain), "accept_room": _ROOMS[self._room.value]}
        chosen = replace(self._settings, wait=Wait(wait or Wait.READY), **values)
        self.answer(RollChoice(chosen, command, bool(wait), self._no_inventory.value))

    def _refuse(self, field: Widget, message: str) -> None:
        self.tell(message, Tone.BAD)
        field.focus()

    def _value(self, name: str) -> Any:
        return getattr(
            self._settings.drain if name in DrainOptions.__struct_fields__ else self._settings, name
        )


def _spelled(value: str | float | tuple[str, ...]) -> str:
    if isinstance(value, str | tuple):
        return value if isinstance(value, str) else " ".join(value)
    return "" if value < 0 else f"{value:.15g}s" if value else "0"
