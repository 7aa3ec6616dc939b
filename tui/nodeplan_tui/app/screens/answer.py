"""A screen that answers a question about the cluster, and can save the answer."""

from pathlib import Path

from textual.binding import Binding

from nodeplan.cluster.state import ClusterState
from nodeplan_tui.app.screens.asking import Prompt
from nodeplan_tui.app.screens.dialog import Answer, Viewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import Document, Tone
from nodeplan_tui.render.page import page_text

_FORMS = {".html": "html", ".md": "markdown"}


class AnswerViewer(Viewer[Answer]):
    BINDINGS = [Binding("ctrl+s", "save", "Save as HTML or Markdown")]

    def __init__(self, title: str, session: Session, hint: str = "") -> None:
        super().__init__(title, hint=hint)
        self.session, self._page_title = session, title

    def items(self) -> Document:
        raise NotImplementedError

    async def cluster_state(self) -> ClusterState:
        live = await self.session.readings.listed()
        return live.snapshot(self.session.fleet.nodes)

    def repaint(self) -> None:
        self.outline.show(self.items())

    def action_save(self) -> None:
        shown, name = list(self.items()), self._page_title.partition(":")[0].lower().replace(" ", "-")

        def save(path: Path | None) -> None:
            if path is None:
                return
            text = page_text(
                _FORMS[path.suffix], self._page_title, self.session.require_backend().target, shown
            )
            try:
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
            except OSError as error:
                self.tell(f"Not saved: {path}: {error.strerror}.", Tone.ALARM)
            else:
                self.tell(f"Saved: {path.absolute()}", Tone.GOOD)

        prompt = Prompt("Save as", "a new file that ends in .html or .md", _page_path, text=f"{name}.html")
        self.app.push_screen(prompt, save)


def _page_path(text: str) -> Path:
    path = Path(text.strip())
    if path.suffix not in _FORMS:
        raise ValueError("the name must end in .html or .md")
    return path.expanduser() if path.parts[0] == "~" else path
