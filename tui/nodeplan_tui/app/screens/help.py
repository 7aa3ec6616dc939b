"""The keys, in two columns where there is room."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, zip_longest

from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.render.document import Item, Span, Tone
from nodeplan_tui.render.text import width_of

_KEYS_WIDTH, _WIDTH_AROUND = 13, 8


class Help(Viewer[None]):
    def __init__(self, groups: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        """Each group has keys with what they do."""
        super().__init__("Keys")
        self._groups: list[list[list[Span]]] = [
            [
                [(title, Tone.HEADING)],
                *([(f"  {keys:{_KEYS_WIDTH}}", Tone.KEY), (about, Tone.PLAIN)] for keys, about in entries),
                [],
            ]
            for title, entries in groups.items()
            if entries
        ]

    def on_resize(self) -> None:
        lines = [line for group in self._groups for line in group]
        middle = min(accumulate(map(len, self._groups)), key=lambda end: abs(2 * end - len(lines)))
        left, right = lines[:middle], lines[middle:]
        edge = max(map(width_of, left)) + 2
        if edge + max(map(width_of, right), default=0) <= self.size.width - _WIDTH_AROUND:
            pairs = zip_longest(left, right, fillvalue=list[Span]())
            lines = [[*one, (" " * (edge - width_of(one)), Tone.PLAIN), *other] for one, other in pairs]
        self.outline.show(Item(line, place) for place, line in enumerate(lines))
