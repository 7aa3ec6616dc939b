"""An answer, with the details of the finding at its cursor below it."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from nodeplan.scheduling.findings.model import Finding
from nodeplan_tui.app.widgets.lines import content, plain
from nodeplan_tui.app.widgets.outline import Outline
from nodeplan_tui.render.document import Document, Tone
from nodeplan_tui.render.findings import finding_details
from nodeplan_tui.render.short_names import ShortNames
from nodeplan_tui.render.text import wrap

_INDENT = len("Nodes  ")


class _Rows(Outline):
    has_details = True

    @property
    def shows_cursor(self) -> bool:
        """Always: the details describe this row."""
        return True


class Report(Vertical):
    def __init__(self, short_names: ShortNames | None = None) -> None:
        super().__init__()
        self.outline = _Rows(start_at=Finding)
        self.short_names = short_names or ShortNames()
        self._details = Static(classes="details")
        self._described: tuple[Finding | None, int] = None, 0

    def compose(self) -> ComposeResult:
        yield from (self.outline, self._details)

    def show(self, document: Document) -> None:
        self.outline.show(self.short_names.in_document(document))

    def on_line_list_moved(self) -> None:
        finding, width = self.outline.subject_of(Finding), self.size.width - 2
        if (finding, width) == self._described:
            return
        self._described, self._details.display = (finding, width), finding is not None
        if finding:
            self._details.border_title = plain(str(finding.workload))
            lines = (
                wrap(self.short_names.in_line(line), width, _INDENT) for line in finding_details(finding)
            )
            spans = [span for wrapped in lines for line in wrapped for span in (*line, ("\n", Tone.PLAIN))]
            self._details.update(content(spans[:-1]))
        if finding and self.outline.was_moved:
            # The details take room from the rows, and may cover the cursor's.
            self.call_after_refresh(self.outline.reveal_cursor)
