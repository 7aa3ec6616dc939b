"""The keys of the main screen. The help and the command palette are built from this table."""

from textual.binding import Binding


def _key(keys: str, action: str, label: str, tooltip: str, *, show: bool = False) -> Binding:
    name = action.removeprefix("flow('").removesuffix("')")
    return Binding(keys, action, label, show=show, tooltip=tooltip, id=name)


LOOKING = [
    _key("slash", "filter", "Filter", "Filter the nodes by text or by label selector", show=True),
    _key("D,ctrl+z", "only_drift", "Drift", "Show only the nodes that need attention"),
    _key("w", "whole", "Whole", "Diff of the whole cluster, or of the selected node"),
    _key("L", "flow('label_column')", "Column", "Show or hide a label as a column"),
    _key("y", "flow('show_yaml')", "YAML", "YAML of the node or the manifest"),
    _key("C", "copy", "Copy", "Copy the node's name, or the line"),
    _key("o", "flow('overview')", "Map", "Overview: a map of the fleet", show=True),
    _key("p", "flow('profiles')", "Profiles", "Browse the profiles"),
    _key("H", "flow('history')", "History", "History of applies"),
]
PLANNING = [
    _key("equals_sign", "flow('toggle_adopt')", "Adopt", "Adopt declared keys that are already right"),
    _key("X", "flow('toggle_prune')", "Prune", "Plan the clean-up of orphaned nodes"),
    _key("I", "flow('import_cluster')", "Import", "Import an inventory from this cluster", show=True),
]
WRITING = [
    _key("d", "flow('dry_run')", "Dry run", "Dry run: the server checks each write", show=True),
    _key("a", "flow('apply')", "Apply", "Apply to the marked nodes, else the filtered, else all", show=True),
    _key("U", "flow('undo')", "Undo", "Undo the latest apply"),
    _key("E", "flow('edit')", "Edit", "Edit labels, taints, annotations or profile in the file", show=True),
    _key("K", "flow('keep_live')", "Keep", "Keep the live value, by writing it to the file"),
    _key("e", "flow('open_editor')", "Editor", "Open $EDITOR at this value's line"),
    _key("c", "flow('cordon')", "Cordon", "Cordon the marked nodes, else this one"),
    _key("u", "flow('uncordon')", "Uncordon", "Uncordon the marked nodes, else this one"),
    _key("r", "flow('drain')", "Drain", "Drain the marked nodes, else this one"),
]
"""Gone in read-only mode."""
AROUND = [
    _key("tab", "next_pane(1)", "Next pane", "Next pane"),
    _key("shift+tab", "next_pane(-1)", "Previous pane", "Previous pane"),
    _key("1", "pane(0)", "Nodes", "Go to Nodes"),
    _key("2", "pane(1)", "Profile", "Go to Profile"),
    _key("3", "pane(2)", "Label diff", "Go to Label diff"),
    _key("4", "pane(3)", "Manifest order", "Go to Manifest order"),
    _key("z,f", "zoom", "Zoom", "Zoom this pane, or show all four"),
    _key("escape", "back", "Back", "Clear the filter, the marks or the zoom"),
    _key("x", "flow('switch')", "Switch", "Switch cluster or context (ctx)"),
    _key("ctrl+r", "refresh_all", "Refresh", "Read the files and pods again; reconnect"),
    _key("colon", "app.command_palette", "Menu", "Command palette, with the themes", show=True),
    _key("question_mark", "flow('help')", "Help", "Help: every key", show=True),
    _key("q", "back_or_quit", "Quit", "Quit, after what esc would clear", show=True),
]
GROUPS = {"Change things": WRITING, "Shape the plan": PLANNING, "Look": LOOKING, "Get around": AROUND}
