"""What the four panes have in common."""

from textual.app import ComposeResult
from textual.containers import Vertical

from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.app.widgets.outline import Outline


class Pane(Vertical):
    TITLE = ""
    is_empty = False
    """Whether all that it shows is that there is nothing to show."""

    def __init__(self, session: Session, body: LineList) -> None:
        super().__init__()
        self.session = session
        self.body = body
        self.border_title = self.TITLE

    def compose(self) -> ComposeResult:
        yield self.body

    @property
    def subject(self) -> object:
        """What the cursor is on, for the keys that work in every pane."""
        return None

    @property
    def cursor_text(self) -> str:
        raise NotImplementedError


class OutlinePane(Pane):
    body: Outline

    def __init__(self, session: Session) -> None:
        super().__init__(session, Outline())

    @property
    def subject(self) -> object:
        return self.body.subject

    @property
    def cursor_text(self) -> str:
        return self.body.cursor_text
