"""The keys of the main screen, and the help and the `:` menu that list them."""

from collections.abc import Iterable, Sequence

from textual.binding import Binding

from nodeplan_tui.app.screens.asking import Picker
from nodeplan_tui.app.state.destinations import Destination
from nodeplan_tui.app.widgets.bindings import action_key, key
from nodeplan_tui.render.document import Item, Tone

# The keys of the main screen. The help and the menu are built from this table. An action's name is its module
# in `actions` and its function there.


ON_CALL = [
    action_key("P", "on_call.pending", "Pending pods, and why", "Pending"),
    action_key("W", "on_call.what_if", "What if the marked nodes, else this one, went away", "What if"),
    action_key("F", "on_call.check", "Check: what a drain, failure or rollout would take down", "Check"),
    action_key("T", "on_call.shrink", "Shrink: trim the nodes that can go for good", "Shrink"),
    key("ctrl+z", "only_trouble", "Show only the nodes in trouble"),
    action_key("o", "views.fleet_map", "Map of the nodes, by zone and pool", "Map"),
]
LOOKING = [
    key("slash", "filter", "Filter the nodes by text, label, taint or workload", "Filter"),
    key("D", "only_drift", "Show only the nodes that differ from the inventory"),
    key("w", "whole", "Diff of the whole cluster, or of the selected node"),
    action_key("s", "views.sort", "Sort by any column"),
    action_key("L", "views.label_column", "Show or hide a label as a column"),
    action_key("y", "views.show_yaml", "YAML of the node or the manifest"),
    key("C", "copy", "Copy the marked names, else this name or line"),
    action_key("p", "views.profiles", "Browse the profiles"),
    action_key("H", "views.history", "History of what was done to this cluster", "History"),
]
IMPORT = action_key("I", "opening.import_inventory", "Import an inventory from this cluster", "Import")
PLANNING = [
    action_key("equals_sign", "applying.toggle_adopt", "Adopt declared keys that nodeplan did not set"),
    action_key("X", "applying.toggle_prune", "Plan the clean-up of orphaned nodes"),
    IMPORT,
]
_EDIT = action_key("E", "editing.edit", "Edit labels, taints, annotations or the profile", "Edit")
WRITING = [
    action_key("d", "applying.dry_run", "Dry run: the server checks each write"),
    action_key("a", "applying.apply", "Apply to the marked nodes, else the filtered, else all", "Apply"),
    _EDIT,
    action_key("Z", "editing.undo_edit", "Undo the latest edit of the files"),
    action_key("K", "editing.keep_live", "Keep the live value, by writing it to the file"),
    action_key("e", "external_editor.open_editor", "Open $EDITOR at this value's line"),
    action_key("U", "applying.undo", "Undo the latest apply, cordon or drain", "Undo"),
    action_key("c", "maintenance.cordon", "Cordon the marked nodes, else this one", "Cordon"),
    action_key("u", "maintenance.uncordon", "Uncordon the marked nodes, else this one"),
    action_key("r", "maintenance.drain", "Drain the marked nodes, else this one", "Drain"),
    action_key("R", "rolling.roll", "Roll the marked nodes in waves, or resume a roll", "Roll"),
]
"""Gone in read-only mode."""
MENU = key("colon", "menu", "Menu: every key by its words, themes, and ctx NAME", "Menu")
BACK_OR_QUIT = key("q", "back_or_quit", "Quit, after what esc would clear", "Quit")
AROUND = [
    key("tab", "next_pane(1)", "Next pane"),
    key("shift+tab", "next_pane(-1)", "Previous pane"),
    key("1", "pane(0)", "Go to Nodes"),
    key("2", "pane(1)", "Go to Profile"),
    key("3", "pane(2)", "Go to Label diff"),
    key("4", "pane(3)", "Go to Manifest order"),
    key("z,f", "zoom", "Zoom this pane, or show all four"),
    key("escape", "back", "Clear the filter, the marks or the zoom"),
    action_key("x", "opening.switch", "Switch cluster or context"),
    key("ctrl+r", "refresh_all", "Read the files again; reconnect"),
    MENU,
    action_key("question_mark", "views.show_help", "Help: every key", "Help"),
    BACK_OR_QUIT,
]
GROUPS = {
    "On call": ON_CALL,
    "Look": LOOKING,
    "Change things": WRITING,
    "Shape the plan": PLANNING,
    "Get around": AROUND,
}


FOOTER = ("I", "slash", "F", "W", "T", "o", "a", "r", "c", "R", "P", "E", "enter", "space", "U", "H")
"""The keys that the main screen names, the most needed first."""
NEED_AN_INVENTORY = {"applying.apply", "applying.dry_run"}
_QUESTIONS = {
    "each_zone": "What if each zone fails in turn",
    "each_node": "What if each node is drained in turn",
}
_COMMAND_OF = {"context": "ctx", "cluster": "cluster"}


class Menu(Picker[str | Destination]):
    """The command list. Its answer is a place to switch to, or an action of the main screen."""

    def __init__(self, keys: Iterable[tuple[Binding, str]], places: Sequence[Destination]) -> None:
        """Each binding comes with the key to show for it."""
        items = [
            *(
                Item([(each.tooltip, Tone.PLAIN)], aside=[(shown, Tone.KEY)], subject=each.action)
                for each, shown in keys
            ),
            *(
                Item([(words, Tone.PLAIN)], subject=f"app.start('on_call.{name}')")
                for name, words in _QUESTIONS.items()
            ),
            Item([("Theme: choose the colours", Tone.PLAIN)], "theme", subject="app.start('views.theme')"),
            Item([("Quit", Tone.PLAIN)], "q", [("ctrl+c", Tone.KEY)], subject="app.quit"),
            Item([("ctx: choose a context", Tone.PLAIN)], "ctx", subject="app.start('opening.switch')"),
            *map(_place_item, places),
        ]
        super().__init__("Menu", items)


def _place_item(place: Destination) -> Item:
    """One that cannot be opened keeps its row, so that its name does not choose a longer one."""
    command = f"{_COMMAND_OF[place.kind]} {place.name}"
    if place.obstacle:
        return Item([(command, Tone.MUTED)], command, [(place.obstacle, Tone.CAUTION)])
    return Item([(command, Tone.PLAIN)], command, subject=place)
