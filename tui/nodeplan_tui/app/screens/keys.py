"""The keys of the main screen. The help and the command palette are built from this table."""

from nodeplan_tui.app.widgets.bindings import key

LOOKING = [
    key("slash", "filter", "Filter the nodes by text or by label selector", "Filter"),
    key("D,ctrl+z", "only_drift", "Show only the nodes that need attention"),
    key("w", "whole", "Diff of the whole cluster, or of the selected node"),
    key("L", "flow('label_column')", "Show or hide a label as a column"),
    key("y", "flow('show_yaml')", "YAML of the node or the manifest"),
    key("C", "copy", "Copy the node's name, or the line"),
    key("o", "flow('overview')", "Overview: a map of the fleet", "Map"),
    key("p", "flow('profiles')", "Browse the profiles"),
    key("H", "flow('history')", "History of applies"),
]
PLANNING = [
    key("equals_sign", "flow('toggle_adopt')", "Adopt declared keys that are already right"),
    key("X", "flow('toggle_prune')", "Plan the clean-up of orphaned nodes"),
    key("I", "flow('import_cluster')", "Import an inventory from this cluster", "Import"),
]
WRITING = [
    key("d", "flow('dry_run')", "Dry run: the server checks each write", "Dry run"),
    key("a", "flow('apply')", "Apply to the marked nodes, else the filtered, else all", "Apply"),
    key("U", "flow('undo')", "Undo the latest apply"),
    key("E", "flow('edit')", "Edit labels, taints, annotations or profile in the file", "Edit"),
    key("K", "flow('keep_live')", "Keep the live value, by writing it to the file"),
    key("e", "flow('open_editor')", "Open $EDITOR at this value's line"),
    key("c", "flow('cordon')", "Cordon the marked nodes, else this one"),
    key("u", "flow('uncordon')", "Uncordon the marked nodes, else this one"),
    key("r", "flow('drain')", "Drain the marked nodes, else this one"),
]
"""Gone in read-only mode."""
AROUND = [
    key("tab", "next_pane(1)", "Next pane"),
    key("shift+tab", "next_pane(-1)", "Previous pane"),
    key("1", "pane(0)", "Go to Nodes"),
    key("2", "pane(1)", "Go to Profile"),
    key("3", "pane(2)", "Go to Label diff"),
    key("4", "pane(3)", "Go to Manifest order"),
    key("z,f", "zoom", "Zoom this pane, or show all four"),
    key("escape", "back", "Clear the filter, the marks or the zoom"),
    key("x", "flow('switch')", "Switch cluster or context (ctx)"),
    key("ctrl+r", "refresh_all", "Read the files and pods again; reconnect"),
    key("colon", "app.command_palette", "Command palette, with the themes", "Menu"),
    key("question_mark", "flow('help')", "Help: every key", "Help"),
    key("q", "back_or_quit", "Quit, after what esc would clear", "Quit"),
]
GROUPS = {"Change things": WRITING, "Shape the plan": PLANNING, "Look": LOOKING, "Get around": AROUND}
