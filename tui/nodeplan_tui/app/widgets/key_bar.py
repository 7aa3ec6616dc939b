"""The line at the foot of a screen that names its keys."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from nodeplan_tui.app.widgets.lines import content
from nodeplan_tui.render.document import Span, Tone

_GAP = 2


class KeyBar(Widget):
    """Shows the keys that work now. Where they do not all fit, the last of `keys` go, and `always` stay."""

    ALLOW_SELECT = False

    def __init__(self, keys: Sequence[str], always: Sequence[str]) -> None:
        super().__init__()
        self._keys, self._always = keys, always
        self._ends: list[tuple[int, str]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.refresh())

    def on_unmount(self) -> None:
        self.screen.bindings_updated_signal.unsubscribe(self)

    def render(self) -> Content:
        active = self.screen.active_bindings
        keys, always = (
            [active[key].binding for key in group if key in active] for group in (self._keys, self._always)
        )
        while keys and sum(map(self._width, (*keys, *always))) - _GAP > self.size.width:
            keys.pop()
        line: list[Span] = []
        self._ends = []
        for binding in (*keys, *always):
            line += [
                (self.app.get_key_display(binding), Tone.HEADING),
                (f" {binding.description}{' ' * _GAP}", Tone.PLAIN),
            ]
            self._ends.append((sum(len(text) for text, _ in line), binding.key))
        return content(line)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (key := next((key for end, key in self._ends if offset.x < end), "")):
            self.app.simulate_key(key)

    def _width(self, binding: Binding) -> int:
        return len(self.app.get_key_display(binding)) + 1 + len(binding.description) + _GAP
