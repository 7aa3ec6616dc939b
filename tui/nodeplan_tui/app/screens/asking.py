"""Dialogs that ask for a choice or for a line of text."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input, Static

from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import Tone, content
from nodeplan_tui.app.widgets.outline import Item, Outline

_MOST_COMPLETIONS = 5


class _Choices(Outline):
    def action_toggle_row(self) -> None:
        if self.subject is None:
            super().action_toggle_row()
        elif isinstance(self.screen, Dialog):
            self.screen.answer(self.subject)


class Picker(Dialog[Answer]):
    """Its answer is the chosen item's subject."""

    HINT = "enter: choose · esc: close"

    def __init__(self, title: str, items: Iterable[Item], hint: str = "") -> None:
        super().__init__(title, hint)
        self._choices = _Choices(items)

    def contents(self) -> Iterable[Widget]:
        yield self._choices


class Prompt(Dialog[Answer]):
    """`parse` raises ValueError. It runs on every key, and its result is the answer."""

    BINDINGS = [Binding("tab", "complete", "Complete")]
    HINT = "tab: complete · enter: accept · esc: cancel"

    def __init__(
        self,
        title: str,
        example: str,
        parse: Callable[[str], Answer],
        known: Sequence[str] = (),
        text: str = "",
    ) -> None:
        super().__init__(title)
        self._example, self._parse, self._known = example, parse, known
        self._input = Input(text, compact=True)
        self._verdict, self._completions = Static(), Static(classes="completions")

    def contents(self) -> Iterable[Widget]:
        yield from (self._input, self._verdict, self._completions)

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        verdict = (self._example, Tone.MUTED)
        if self._input.value:
            try:
                self._parse(self._input.value)
                verdict = ("✓ valid", Tone.GOOD)
            except ValueError as error:
                verdict = (f"× {error}", Tone.BAD)
        self._verdict.update(content([verdict]))
        self._completions.update(content([("\n".join(self._matches()), Tone.KEY)]))

    def on_input_submitted(self) -> None:
        try:
            self.answer(self._parse(self._input.value))
        except ValueError as error:
            self._verdict.update(content([(f"× {error}", Tone.ALARM)]))

    def action_complete(self) -> None:
        for match in self._matches()[:1]:
            self._input.value = match
            self._input.action_end()

    def _matches(self) -> list[str]:
        typed = self._input.value
        starting = (known for known in self._known if known.startswith(typed) and known != typed)
        holding = (known for known in self._known if typed in known and not known.startswith(typed))
        return [*islice(starting, _MOST_COMPLETIONS), *islice(holding, _MOST_COMPLETIONS)][:_MOST_COMPLETIONS]
