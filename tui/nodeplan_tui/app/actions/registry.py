"""The actions by the names that keys use."""

from functools import partial

from nodeplan_tui.app.actions import applying, editing, maintenance, opening, views
from nodeplan_tui.app.screens.main import Action

ACTIONS: dict[str, Action] = {
    "dry_run": applying.dry_run,
    "apply": applying.apply,
    "undo": applying.undo,
    "toggle_adopt": applying.toggle_adopt,
    "toggle_prune": applying.toggle_prune,
    "cordon": partial(maintenance.cordon, cordoned=True),
    "uncordon": partial(maintenance.cordon, cordoned=False),
    "drain": maintenance.drain,
    "edit": editing.edit,
    "keep_live": editing.keep_live,
    "open_editor": editing.open_editor,
    "overview": views.overview,
    "profiles": views.profiles,
    "history": views.history,
    "show_yaml": views.show_yaml,
    "label_column": views.label_column,
    "help": views.show_help,
    "import_cluster": opening.import_cluster,
    "switch": opening.switch,
}
