"""From an action's name, as a key gives it, to its function. Only the module that is needed is imported."""

from importlib import import_module

from nodeplan_tui.app.screens.main import Action


def find_action(name: str) -> Action:
    module, _, function = name.partition(".")
    action: Action = getattr(import_module(f"nodeplan_tui.app.actions.{module}"), function)
    return action
