"""The keys that work on every screen that shows a node."""

from typing import Protocol, runtime_checkable

from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.widgets.bindings import action_key


@runtime_checkable
class ShowsNodes(Protocol):
    def chosen_nodes(self) -> Choice:
        """The nodes that an action of this screen is for."""


CORDON_KEYS = [
    action_key("c", "maintenance.cordon", "Cordon", "Cordon"),
    action_key("u", "maintenance.uncordon", "Uncordon", "Uncordon"),
    action_key("r", "maintenance.drain", "Drain", "Drain"),
    action_key("R", "rolling.roll", "Roll, in waves", "Roll"),
]
NODE_KEYS = [*CORDON_KEYS, action_key("W", "on_call.what_if", "What if they went away", "What if")]
