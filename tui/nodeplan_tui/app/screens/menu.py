"""The `:` menu: every key by its words, and `ctx NAME`."""

from collections.abc import Iterable, Sequence

from textual.binding import Binding

from nodeplan_tui.app.screens.asking import Picker
from nodeplan_tui.app.state.destinations import Destination
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item

_COMMAND_OF = {"context": "ctx", "cluster": "cluster"}


class Menu(Picker[str | Destination]):
    """Its answer is a place to switch to, or an action of the main screen."""

    def __init__(self, keys: Iterable[tuple[Binding, str]], places: Sequence[Destination]) -> None:
        """Each binding comes with the key to show for it."""
        items = [
            *(
                Item([(it.tooltip, Tone.PLAIN)], aside=[(shown, Tone.KEY)], subject=it.action)
                for it, shown in keys
            ),
            Item([("Theme: choose the colours", Tone.PLAIN)], "theme", subject="start('views.theme')"),
            Item([("Quit", Tone.PLAIN)], "q", [("ctrl+c", Tone.KEY)], subject="app.quit"),
            Item([("ctx: choose a context", Tone.PLAIN)], "ctx", subject="start('opening.switch')"),
            *map(_place_item, places),
        ]
        super().__init__("Menu", items)


def _place_item(place: Destination) -> Item:
    """One that cannot be opened keeps its row, so that its name does not choose a longer one."""
    command = f"{_COMMAND_OF[place.kind]} {place.name}"
    if place.obstacle:
        return Item([(command, Tone.MUTED)], command, [(place.obstacle, Tone.CAUTION)])
    return Item([(command, Tone.PLAIN)], command, subject=place)
