"""Handing the terminal to the person's own editor."""

import os
import shlex
import subprocess

from textual.app import SuspendNotSupported

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan_tui.app.panes.plan_items import Changes
from nodeplan_tui.app.screens.main import MainScreen


async def open_editor(main: MainScreen) -> None:
    session, subject, node = main.session, main.pane.subject, main.nodes.body.current
    if isinstance(session.file_error, InputError):
        location = session.file_error.problems[0].location
    elif isinstance(subject, Location | Manifest):
        location = subject if isinstance(subject, Location) else subject.location
    else:
        location = Location(session.require_inventory().file, 1)
        change = subject.each[0] if isinstance(subject, Changes) else None
        plan = session.fleet.plans.get(change.node) if change else node
        if resolved := plan and plan.resolved:
            setting = change and (
                resolved.values[change.field].get(change.key) or resolved.absence(change.field, change.key)
            )
            declared = resolved.declared or next(iter(resolved.pools), None)
            location = setting.source.location if setting else declared.location if declared else location
    await open_editor_at(main, location)


async def open_editor_at(main: MainScreen, location: Location) -> None:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with main.app.suspend():
            failure = _run_editor(command, location)
    except SuspendNotSupported as error:
        raise NodeplanError(f"An editor needs a real terminal. The value is at {location}.") from error
    if failure:
        raise NodeplanError(f"Cannot run the editor {command!r}: {failure}. Set EDITOR.")
    main.session.refresh()


def _run_editor(command: str, location: Location) -> str:
    """Gives the failure rather than raising it, which would leave the app suspended."""
    try:
        subprocess.run([*shlex.split(command), f"+{location.line or 1}", str(location.file)], check=False)
    except (OSError, ValueError) as error:
        return str(error)
    return ""
