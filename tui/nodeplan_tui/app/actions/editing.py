"""Changing the files. Nothing here writes to the cluster."""

import asyncio
import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from textual.app import SuspendNotSupported

from nodeplan.editing import edits
from nodeplan.editing.editor import EditResult, edit_nodes, edit_profile
from nodeplan.editing.edits import AssignProfile, Edit
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.model import Profile
from nodeplan.kube.node import Field
from nodeplan.manifests.manifest import Manifest
from nodeplan.nodes.change import Change
from nodeplan.steps import Operation
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import Changes, FoldedChanges
from nodeplan_tui.app.screens.asking import Picker, Prompt
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item

_EXAMPLES = {
    Field.LABEL: "key=value sets it, key- removes it. A key without '/' gets the inventory's prefix.",
    Field.TAINT: "key=value:NoSchedule sets it, key:NoSchedule- removes it.",
    Field.ANNOTATION: "key=value sets it, key- removes it.",
}


async def edit(main: MainScreen) -> None:
    main.session.require_inventory()
    names, words = main.nodes.marked_or_current
    if not names:
        raise NodeplanError("Select a node first.")
    more = [_choice("Assign a profile", "profile"), _choice("Keep the live values", "keep")]
    chosen = await _ask_what(main, words, more)
    if chosen == "keep":
        return await _keep(main, _changes_of(main, names))
    wanted = await _ask_profile(main, words) if chosen == "profile" else await _ask_value(main, chosen, words)
    if wanted:
        by_node = {name: [wanted] for name in names}
        await _save(main, partial(edit_nodes, edits=by_node))
    return None


async def edit_one_profile(main: MainScreen, profile: Profile) -> None:
    main.session.require_inventory()
    words = f"the profile {profile.name}"
    if wanted := await _ask_value(main, await _ask_what(main, words, []), words):
        await _save(main, partial(edit_profile, profile=profile.name, edits=[wanted]))


async def keep_live(main: MainScreen) -> None:
    """The changes at the cursor in the diff, else all those of the chosen nodes."""
    main.session.require_inventory()
    subject = main.pane.subject
    names = main.nodes.marked_or_current.names or ()
    await _keep(main, subject.each if isinstance(subject, Changes) else _changes_of(main, names))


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
            setting = change and resolved.values[change.field].get(change.key)
            declared = resolved.declared or next(iter(resolved.pools), None)
            location = setting.source.location if setting else declared.location if declared else location
    await open_editor_at(main, location)


async def open_editor_at(main: MainScreen, location: Location) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with main.app.suspend():
            failure = _run_editor(editor, location)
    except SuspendNotSupported as error:
        raise NodeplanError(f"An editor needs a real terminal. The value is at {location}.") from error
    if failure:
        raise NodeplanError(f"Cannot run the editor {editor!r}: {failure}. Set EDITOR.")
    main.session.refresh()


def _run_editor(editor: str, location: Location) -> str:
    """Gives the failure rather than raising it, which would leave the app suspended."""
    try:
        subprocess.run([*shlex.split(editor), f"+{location.line or 1}", str(location.file)], check=False)
    except (OSError, ValueError) as error:
        return str(error)
    return ""


def _choice(title: str, subject: object, about: str = "") -> Item:
    return Item([(title, Tone.PLAIN), (f"  {about}", Tone.MUTED)], subject=subject)


async def _ask_what(main: MainScreen, words: str, more: list[Item]) -> object:
    fields = [_choice(f"Set or remove {'an' if it is Field.ANNOTATION else 'a'} {it}", it) for it in Field]
    return await main.app.push_screen_wait(Picker[object](f"Edit {words} in the file", [*fields, *more]))


async def _ask_value(main: MainScreen, field: object, words: str) -> Edit | None:
    if not isinstance(field, Field):
        return None
    inventory = main.session.require_inventory()
    known = await asyncio.to_thread(edits.completions, field, inventory, dict(main.session.fleet.nodes))
    parse = partial(edits.parse_edit, field, inventory=inventory)
    return await main.app.push_screen_wait(
        Prompt(f"{field.capitalize()} of {words}", _EXAMPLES[field], parse, known)
    )


async def _ask_profile(main: MainScreen, words: str) -> Edit | None:
    profiles = main.session.require_inventory().profiles.values()
    choices = [_choice(it.name, AssignProfile(it.name), it.display_name) for it in profiles]
    picker = Picker[AssignProfile](f"Profile of {words}", [*choices, _choice("(none)", AssignProfile(""))])
    return await main.app.push_screen_wait(picker)


def _changes_of(main: MainScreen, names: Collection[str]) -> list[Change]:
    plans = main.session.fleet.plans
    return [change for name in names if name in plans for change in plans[name].changes]


async def _keep(main: MainScreen, changes: Collection[Change]) -> None:
    changes = [change for change in changes if change.operation is not Operation.ADOPT]
    if len(changes) > 1:
        everything = _choice(f"All {counted(len(changes), 'change')}", Changes(tuple(changes)))
        picker = Picker[Changes](
            "Keep the live value instead of", [everything, *FoldedChanges(changes).items()]
        )
        chosen = await main.app.push_screen_wait(picker)
        if chosen is None:
            return
        changes = chosen.each
    if not changes:
        raise NodeplanError("There is no difference here to keep.")
    by_node: dict[str, list[Edit]] = defaultdict(list)
    for change in changes:
        by_node[change.node].append(edits.keep_live(change))
    await _save(main, partial(edit_nodes, edits=by_node))


async def _save(main: MainScreen, write: Callable[..., EditResult]) -> None:
    inventory, live = main.session.require_inventory(), dict(main.session.fleet.nodes)
    result = await asyncio.to_thread(write, inventory, live=live)
    main.session.refresh()
    main.tell(str(result))
