"""The frame of every dialog, and those that only show something."""

from collections.abc import Iterable
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from nodeplan.text import printable
from nodeplan_tui.app.widgets.lines import plain
from nodeplan_tui.app.widgets.outline import Item, Outline

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Its answer is None when it is closed or refused."""

    BINDINGS = [Binding("escape,q", "close", "Close")]
    HINT = "esc: close"

    def __init__(self, title: str, hint: str = "") -> None:
        super().__init__()
        self.frame = Vertical(id="frame")
        self.frame.border_title = plain(title)
        self.frame.border_subtitle = hint or self.HINT

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.contents()

    def contents(self) -> Iterable[Widget]:
        raise NotImplementedError

    def answer(self, answer: Answer | None) -> None:
        if self.is_current:
            self.dismiss(answer)

    def action_close(self) -> None:
        self.answer(None)


class Viewer(Dialog[Answer]):
    """An outline on the whole screen."""

    def __init__(self, title: str, items: Iterable[Item] = (), hint: str = "") -> None:
        super().__init__(title, hint)
        self.outline = Outline(items)

    def contents(self) -> Iterable[Widget]:
        yield self.outline


class TextViewer(Viewer[None]):
    BINDINGS = [Binding("c,C", "copy", "Copy")]
    HINT = "c: copy · esc: close"

    def __init__(self, title: str, text: str, items: Iterable[Item]) -> None:
        super().__init__(title, items)
        self._text = text

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(printable(self._text, keep_newlines=True))
        self.notify("The whole text is on the clipboard.", title="Copied")
