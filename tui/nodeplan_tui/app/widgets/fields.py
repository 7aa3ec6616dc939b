"""The fields of a form that are not text."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Checkbox

from nodeplan_tui.app.widgets.lines import content
from nodeplan_tui.render.document import Tone


class Tick(Checkbox):
    """Textual's own shows an X either way, and tells its state by colour alone."""

    DEFAULT_CSS = "Tick > .toggle--button, Tick.-on > .toggle--button { background: $foreground 25%; }"

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "✓" if self.value else " "


class OneOf(Widget, can_focus=True):
    """A choice on one line. Its value is empty until something is chosen."""

    BINDINGS = [Binding("right,space", "step(1)", "Next"), Binding("left", "step(-1)", "Previous")]
    DEFAULT_CSS = "OneOf { width: auto; height: 1; &:focus { background: $primary 35%; } }"

    def __init__(self, options: Sequence[str], value: str = "") -> None:
        super().__init__()
        self._options, self.value = options, value

    def render(self) -> Content:
        return content(
            [
                (f"{label}  ", Tone.STRONG if each == self.value else Tone.MUTED)
                for each, label in self._labels
            ]
        )

    def action_step(self, step: int) -> None:
        at = self._options.index(self.value) + step if self.value else min(step, 0)
        self.value = self._options[at % len(self._options)]
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        end = 0
        under = (each for each, label in self._labels if event.x < (end := end + len(label) + 2))
        self.value = next(under, self.value)
        self.refresh()

    @property
    def _labels(self) -> list[tuple[str, str]]:
        return [(each, f"({'•' if each == self.value else ' '}) {each}") for each in self._options]
