"""The frame of every dialog, and those that only show something."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from nodeplan.text import printable
from nodeplan_tui.app.widgets.bindings import action_key, key
from nodeplan_tui.app.widgets.key_bar import KeyBar
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.app.widgets.outline import Outline
from nodeplan_tui.render.document import Document, Tone

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """A dialog, whose answer is None when it is closed or refused."""

    BINDINGS = [Binding("escape,q", "close", "Close")]
    HINT = "esc: close"

    def __init__(self, title: str) -> None:
        super().__init__()
        self.frame = Vertical(id="frame")
        self.frame.border_title = plain(title)
        self.frame.border_subtitle = self.HINT
        self._notice = Static(classes="notice")

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.contents()
            yield self._notice

    def tell(self, message: str, tone: Tone = Tone.PLAIN) -> None:
        """In place of a toast, which would cover a part of the dialog."""
        self._notice.update(content([(message, tone)]))
        self._notice.display = bool(message)

    def contents(self) -> Iterable[Widget]:
        raise NotImplementedError

    def answer(self, answer: Answer | None) -> None:
        if self.is_active:
            self.dismiss(answer)

    def action_close(self) -> None:
        self.answer(None)


class FullScreen(Dialog[Answer]):
    """A dialog that fills the screen, with its keys at the foot."""

    BINDINGS = [action_key("question_mark", "views.show_help", "Help: the keys of this screen", "Help")]
    HINT = ""
    FOOTER: Sequence[str] = ()
    """The keys to name, the most needed first."""

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield KeyBar(self.FOOTER, ("question_mark", "escape"))


class Viewer(FullScreen[Answer]):
    """An outline on the whole screen, which `/` searches."""

    BINDINGS = [
        key("slash", "start_search", "Search"),
        key("n", "next_match(1)", "Next match"),
        key("N", "next_match(-1)", "Previous match"),
    ]
    FOOTER: Sequence[str] = ("slash", "n", "N")

    def __init__(self, title: str, items: Document = (), outline: Outline | None = None) -> None:
        super().__init__(title)
        self.outline = outline or Outline(items)
        self._query = Input(placeholder="search", compact=True)
        self._query.display = False

    def contents(self) -> Iterable[Widget]:
        yield from (self.body, self._query)

    @property
    def body(self) -> Widget:
        """The outline, or what holds it."""
        return self.outline

    def search(self, text: str) -> bool:
        """Whether anything holds the text."""
        self.outline.highlight(text)
        return self.outline.go_to_match(0)

    def on_input_changed(self) -> None:
        text = self._query.value
        self.tell("" if self.search(text) or not text else f"Nothing here holds {text!r}.", Tone.CAUTION)

    def on_input_submitted(self) -> None:
        self._query.display = bool(self._query.value)
        self.set_focus(self.outline)

    def action_start_search(self) -> None:
        self._query.display = True
        self.set_focus(self._query)

    def action_next_match(self, step: int) -> None:
        self.outline.go_to_match(step)

    def action_close(self) -> None:
        """A search goes first."""
        if self._query.display:
            self._query.value = ""
            self.on_input_submitted()
        else:
            super().action_close()


class TextViewer(Viewer[None]):
    BINDINGS = [Binding("c,C", "copy", "Copy")]
    FOOTER = ("slash", "n", "N", "c")

    def __init__(self, title: str, text: str, items: Document) -> None:
        super().__init__(title, items)
        self._text = text

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(printable(self._text, keep_newlines=True))
        self.tell("Copied: the whole text is on the clipboard.")
