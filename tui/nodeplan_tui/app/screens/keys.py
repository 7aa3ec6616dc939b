"""The keys of the main screen. The help and the command palette are built from this table."""

from nodeplan_tui.app.widgets.bindings import action_key, key

LOOKING = [
    key("slash", "filter", "Filter the nodes by text or by label selector", "Filter"),
    key("D,ctrl+z", "only_drift", "Show only the nodes that need attention"),
    key("w", "whole", "Diff of the whole cluster, or of the selected node"),
    action_key("L", "label_column", "Show or hide a label as a column"),
    action_key("y", "show_yaml", "YAML of the node or the manifest"),
    key("C", "copy", "Copy the node's name, or the line"),
    action_key("o", "overview", "Overview: a map of the fleet", "Map"),
    action_key("p", "profiles", "Browse the profiles"),
    action_key("H", "history", "History of applies"),
]
PLANNING = [
    action_key("equals_sign", "toggle_adopt", "Adopt declared keys that are already right"),
    action_key("X", "toggle_prune", "Plan the clean-up of orphaned nodes"),
    action_key("I", "import_cluster", "Import an inventory from this cluster", "Import"),
]
WRITING = [
    action_key("d", "dry_run", "Dry run: the server checks each write", "Dry run"),
    action_key("a", "apply", "Apply to the marked nodes, else the filtered, else all", "Apply"),
    action_key("U", "undo", "Undo the latest apply"),
    action_key("E", "edit", "Edit labels, taints, annotations or profile in the file", "Edit"),
    action_key("K", "keep_live", "Keep the live value, by writing it to the file"),
    action_key("e", "open_editor", "Open $EDITOR at this value's line"),
    action_key("c", "cordon", "Cordon the marked nodes, else this one"),
    action_key("u", "uncordon", "Uncordon the marked nodes, else this one"),
    action_key("r", "drain", "Drain the marked nodes, else this one"),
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
    action_key("x", "switch", "Switch cluster or context (ctx)"),
    key("ctrl+r", "refresh_all", "Read the files and pods again; reconnect"),
    key("colon", "app.command_palette", "Command palette, with the themes", "Menu"),
    action_key("question_mark", "help", "Help: every key", "Help"),
    key("q", "back_or_quit", "Quit, after what esc would clear", "Quit"),
]
GROUPS = {"Change things": WRITING, "Shape the plan": PLANNING, "Look": LOOKING, "Get around": AROUND}
