"""Dialogs that ask for a choice or for a line of text."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import cast

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input, Static

from nodeplan.kube.scope import short_name
from nodeplan.text import numeric_order
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.widgets.lines import content
from nodeplan_tui.app.widgets.outline import Outline
from nodeplan_tui.render.document import Item, Tone, notes
from nodeplan_tui.render.text import text_of

_MOST_COMPLETIONS, _MOST_NODES_OFFERED = 5, 15


def choice(title: str, subject: object, about: str = "") -> Item:
    return Item([(title, Tone.PLAIN), (f"  {about}", Tone.MUTED)], title, subject=subject)


def node_offers(nodes: Iterable[str], subject: Callable[[str], object]) -> Callable[[str], list[Item]]:
    """Single nodes are offered only as their names are typed, since there may be thousands."""
    names = list(nodes)

    def offers(typed: str) -> list[Item]:
        found = sorted(
            islice((name for name in names if typed in name), _MOST_NODES_OFFERED), key=numeric_order
        )
        return [choice(short_name(name), subject(name), "this node") for name in found]

    return offers


def typed_path(text: str) -> Path:
    """Raises ValueError."""
    if not text.strip():
        raise ValueError("give a path.")
    path = Path(text.strip())
    return path.expanduser() if path.parts[:1] == ("~",) else path


class _Tree(Outline):
    def action_toggle_row(self) -> None:
        if self.subject is None:
            super().action_toggle_row()
        elif isinstance(self.screen, Dialog):
            self.screen.answer(self.subject)


class TreePicker(Dialog[Answer]):
    """A list to choose from. Its answer is the chosen item's subject."""

    HINT = "enter: choose · l: open · esc: close"

    def __init__(self, title: str, items: Iterable[Item]) -> None:
        super().__init__(title)
        self._tree = _Tree(items)

    def contents(self) -> Iterable[Widget]:
        yield self._tree


class _Choices(_Tree, can_focus=False):
    @property
    def shows_cursor(self) -> bool:
        return True


class _Query(Input):
    keeps_vi_keys = True

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return (self.keeps_vi_keys or key not in ("j", "k")) and super().check_consume_key(key, character)


class Picker(Dialog[Answer]):
    """A list that narrows as one types. Its answer is the chosen item's subject, and its key is its name."""

    BINDINGS = [
        Binding("down", "move(1)", "Down"),
        Binding("up", "move(-1)", "Up"),
        Binding("pagedown", "move(10)", "Page down"),
        Binding("pageup", "move(-10)", "Page up"),
        Binding("j", "move(1)", "Down", priority=True),
        Binding("k", "move(-1)", "Up", priority=True),
    ]
    HINT = "type to filter · ↑ ↓: move · enter: choose · esc: close"

    def __init__(
        self,
        title: str,
        items: Iterable[Item],
        *,
        start: object = None,
        otherwise: Callable[[str], Iterable[Item]] = lambda text: (),
        is_menu: bool = False,
    ) -> None:
        """`start` is the subject under the cursor. `otherwise` adds rows for a text that is nobody's name.

        In a menu, j and k move.
        """
        super().__init__(title)
        self._items = self._shown = list(items)
        self._start = next((at for at, item in enumerate(self._items) if item.subject == start), 0)
        self._otherwise = otherwise
        self._typed = ""
        self._query = _Query(placeholder="type to filter", compact=True, select_on_focus=False)
        self._query.keeps_vi_keys = not is_menu
        self._choices = _Choices(self._items)
        self._choices.cursor = self._start

    def contents(self) -> Iterable[Widget]:
        yield from (self._query, self._choices)

    def on_mount(self) -> None:
        self.set_focus(self._query)
        self.call_after_refresh(lambda: self._choices.move_to(self._choices.cursor))

    def on_input_changed(self) -> None:
        if (typed := self._query.value.strip()) == self._typed:
            return
        self._typed, words = typed, typed.lower().split()
        holding = [item for item in self._items if all(word in text_of(item.line).lower() for word in words)]
        named = [item for item in self._items if item.key == typed]
        holding.sort(key=lambda item: not text_of(item.line).lower().startswith(typed.lower()))
        offers = self._otherwise(typed) if typed and not named else ()
        self._shown = [*named, *(item for item in holding if item not in named), *offers]
        self._choices.show(self._shown or notes(f"Nothing matches {typed!r}.", Tone.CAUTION))
        self._choices.move_to(0 if typed else self._start)

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        if self._shown and (subject := self._shown[self._choices.cursor].subject) is not None:
            self.answer(cast("Answer", subject))

    def action_move(self, rows: int) -> None:
        self.on_input_changed()
        self._choices.action_move(rows)


class Prompt(Dialog[Answer]):
    """`parse` raises ValueError. It runs on every key, and its result is the answer.

    The last word is completed from `known`, and from what `endings` makes of it.
    """

    BINDINGS = [Binding("tab", "complete", "Complete")]
    HINT = "tab: complete · enter: accept · esc: cancel"

    def __init__(
        self,
        title: str,
        example: str,
        parse: Callable[[str], Answer],
        known: Sequence[str] = (),
        text: str = "",
        endings: Callable[[str], Iterable[str]] = lambda word: (),
    ) -> None:
        super().__init__(title)
        self._example, self._parse, self._known, self._endings = example, parse, known, endings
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
            self._input.value = self._input.value.removesuffix(self._last_word) + match
            self._input.action_end()

    @property
    def _last_word(self) -> str:
        return self._input.value.rpartition(" ")[2]

    def _matches(self) -> list[str]:
        word = self._last_word
        starting = (known for known in self._known if known.startswith(word) and known != word)
        holding = (known for known in self._known if word in known and not known.startswith(word))
        found = [
            *islice(starting, _MOST_COMPLETIONS),
            *self._endings(word),
            *islice(holding, _MOST_COMPLETIONS),
        ]
        return list(dict.fromkeys(found))[:_MOST_COMPLETIONS]
