"""Changing the files."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.step import NodeStep
from nodeplan.inventory.editor import editor, edits
from nodeplan.inventory.editor.editor import EditResult, edit_nodes, edit_profile
from nodeplan.inventory.editor.edits import AssignProfile, Edit
from nodeplan.inventory.locate import NoInventory
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.project import clusters_sharing
from nodeplan.kube.node import Effect, Field
from nodeplan.kube.scope import Scope
from nodeplan.plan.build.builder import build
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.build.one_line import Wanted, build_one_line, parse_wanted
from nodeplan.plan.model import Plan
from nodeplan.steps import Operation
from nodeplan.text import counted, listed
from nodeplan_tui.app.actions.applying import confirm_and_apply
from nodeplan_tui.app.actions.common import chosen_live_names, planned
from nodeplan_tui.app.panes.plan_items import Changes, FoldedChanges
from nodeplan_tui.app.screens.asking import Picker, Prompt, TreePicker, choice
from nodeplan_tui.app.screens.dialog import Answer, Dialog
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.render.document import Item, Tone


async def offer_removal(main: MainScreen, left: Sequence[Change]) -> None:
    keys, names = (
        sorted({(change.field, change.key) for change in left}),
        sorted({change.node for change in left}),
    )
    words = f"{listed([key for _, key in keys], 2)} from {listed(names, 2)}"
    choices = [
        choice("Leave it on the nodes", False),
        choice("Take it off the nodes too", True, "see first what that does to pods"),
    ]
    picker = Picker[bool](f"Remove {words}?", choices, is_menu=True)
    picker.tell("nodeplan did not set it there, so no apply will remove it.", Tone.CAUTION)
    if not await main.app.push_screen_wait(picker):
        return

    if plan := await planned(main, "Remove", partial(_removal_plan, left)):
        await confirm_and_apply(main, "Remove", words, plan)


async def _removal_plan(left: Sequence[Change], listing: NodeListing) -> Plan:
    """Each key goes only from the nodes that it was left on: another of them may still declare it."""
    steps = tuple(
        NodeStep(node, changes)
        for name, removals in groupby(sorted(left, key=attrgetter("node")), attrgetter("node"))
        if (node := listing.nodes.get(name))
        and (changes := tuple(change for change in removals if change.found_on(node) == change.old))
    )
    return await build(Plan(listing.backend.target.context, nodes=steps), listing)


_NEXT = "The cluster is unchanged until a applies it. Z undoes it."
_EXAMPLES = {
    Field.LABEL: "a=1 b=2 sets them, key- removes it.",
    Field.TAINT: "key=value:NoSchedule sets it, key:NoSchedule- removes it. Spaces divide several.",
    Field.ANNOTATION: "key=value sets it, key- removes it.",
}


async def edit(main: MainScreen) -> None:
    if isinstance(main.session.file_error, NoInventory):
        return await _change_in_the_cluster(main)
    inventory = main.session.require_inventory()
    names, words, _ = main.nodes.marked_or_current
    if not names:
        raise NodeplanError("Select a node first.")
    if profiles := _profiles_of_exactly(main, inventory, names):
        picker = Picker[Profile | str](
            f"Edit {words}",
            [*profiles, choice("Edit these nodes by name", "nodes", "a new node will not get it")],
            is_menu=True,
        )
        if (where := await main.app.push_screen_wait(picker)) != "nodes":
            return await edit_one_profile(main, where) if isinstance(where, Profile) else None
    more = [choice("Assign a profile", "profile"), choice("Keep the live values", "keep")]
    chosen = await _ask_what(main, words, more)
    if chosen == "keep":
        return await _keep(main, _changes_of(main, names))
    wanted = await (
        _ask_profile(main, names, words) if chosen == "profile" else _ask_values(main, chosen, words)
    )
    if wanted:
        await _save(main, partial(edit_nodes, edits=dict.fromkeys(names, wanted)))
    return None


def _profiles_of_exactly(main: MainScreen, inventory: Inventory, names: Collection[str]) -> list[Item]:
    """A choice for each profile that these nodes have and no other, if they are a pool or more than one."""
    users, pools = defaultdict(set), dict[str, str]()
    for plan in main.session.fleet.plans.values():
        for profile in plan.resolved.profiles if plan.resolved else ():
            users[profile].add(plan.name)
        pools |= {pool.profile: pool.name for pool in plan.resolved.pools} if plan.resolved else {}
    return [
        choice(
            f"Edit the profile {name}",
            profile,
            f"these are all of pool {pools[name]}" if name in pools else "these are all its nodes",
        )
        for name, profile in inventory.profiles.items()
        if users[name] == set(names) and (name in pools or len(names) > 1)
    ]


async def _change_in_the_cluster(main: MainScreen) -> None:
    """As `nodeplan label`, `taint` and `annotate` do. The confirmation shows a value that is replaced."""
    names, words = chosen_live_names(main)
    field = await main.app.push_screen_wait(Picker[Field](f"Change {words}", _field_choices(), is_menu=True))
    if field is None:
        return

    def parse(text: str) -> list[Wanted]:
        try:
            return parse_wanted(field, [text.strip()] if field is Field.ANNOTATION else text.split() or [""])
        except NodeplanError as error:
            raise ValueError(str(error)) from error

    nodes = main.session.fleet.nodes.values()
    known = sorted({key.partition(":")[0] for node in nodes for key in node.values(field)})
    if wanted := await main.app.push_screen_wait(_value_prompt(field, words, "", parse, known)):

        async def plan_it(listing: NodeListing) -> Plan:
            return await build_one_line(wanted, Scope(names).live(listing.nodes), listing, overwrite=True)

        if plan := await planned(main, "Change", plan_it):
            await confirm_and_apply(main, "Change", words, plan)


async def edit_one_profile(main: MainScreen, profile: Profile) -> None:
    inventory, words = main.session.require_inventory(), f"the profile {profile.name}"
    caution = await _sharing(inventory, [profile.location.file])
    if wanted := await _ask_values(main, await _ask_what(main, words, [], caution), words, caution):
        await _save(main, partial(edit_profile, profile=profile.name, edits=wanted))


async def undo_edit(main: MainScreen) -> None:
    session = main.session
    if not session.edits:
        raise NodeplanError("No file was edited from here, so there is no edit to undo. U undoes an apply.")
    await asyncio.to_thread(editor.undo_edit, latest := session.edits[-1])
    session.edits.pop()
    session.refresh()
    main.tell(f"The file is restored for {latest.subject}. The cluster was not changed.")


async def keep_live(main: MainScreen) -> None:
    """The changes at the cursor in the diff, else all those of the chosen nodes."""
    main.session.require_inventory()
    subject = main.pane.subject
    names = main.nodes.marked_or_current.names or ()
    await _keep(main, subject.each if isinstance(subject, Changes) else _changes_of(main, names))


async def _sharing(inventory: Inventory, files: Iterable[Path]) -> str:
    """Which other clusters an edit of the files reaches."""
    names = [name for file in files for name in await asyncio.to_thread(clusters_sharing, inventory, file)]
    others = sorted(set(names))
    return f"The file is shared: this also changes {listed(others)}." if others else ""


async def _ask(main: MainScreen, dialog: Dialog[Answer], caution: str) -> Answer | None:
    dialog.tell(caution, Tone.CAUTION)
    return await main.app.push_screen_wait(dialog)


def _field_choices() -> list[Item]:
    return [
        choice(f"Set or remove {'an' if field is Field.ANNOTATION else 'a'} {field}", field)
        for field in Field
    ]


async def _ask_what(main: MainScreen, words: str, more: list[Item], caution: str = "") -> object:
    return await _ask(
        main, Picker[object](f"Edit {words} in the file", [*_field_choices(), *more], is_menu=True), caution
    )


async def _ask_values(
    main: MainScreen, field: object, words: str, caution: str = ""
) -> Sequence[Edit] | None:
    if not isinstance(field, Field):
        return None
    inventory = main.session.require_inventory()
    known = await asyncio.to_thread(edits.completions, field, inventory, dict(main.session.fleet.nodes))
    parse = partial(edits.parse_edits, field, inventory=inventory)
    prefix = " A key without '/' gets the inventory's prefix." if field is Field.LABEL else ""
    return await _ask(main, _value_prompt(field, words, prefix, parse, known), caution)


def _value_prompt(
    field: Field, words: str, more: str, parse: Callable[[str], Answer], known: Sequence[str]
) -> Prompt[Answer]:
    endings = _with_effects if field is Field.TAINT else lambda word: ()
    return Prompt(f"{field.capitalize()} of {words}", _EXAMPLES[field] + more, parse, known, endings=endings)


def _with_effects(word: str) -> list[str]:
    taint, colon, typed = word.partition(":")
    if not (colon or "=" in taint):
        return []
    return [
        f"{taint}:{effect}"
        for effect in Effect
        if effect.lower().startswith(typed.lower()) and effect != typed
    ]


async def _ask_profile(main: MainScreen, names: Collection[str], words: str) -> Sequence[Edit] | None:
    inventory = main.session.require_inventory()
    choices = [
        choice(profile.name, AssignProfile(profile.name), profile.display_name)
        for profile in inventory.profiles.values()
    ]
    current = {inventory.nodes[name].profile if name in inventory.nodes else "" for name in names}

    def to_create(name: str) -> list[Item]:
        return [choice(f"Create the profile {name}", AssignProfile(name, create=True), "empty; p edits it")]

    picker = Picker[AssignProfile](
        f"Profile of {words}",
        [*choices, choice("(none)", AssignProfile(""))],
        start=AssignProfile(current.pop()) if len(current) == 1 else None,
        otherwise=to_create,
    )
    chosen = await main.app.push_screen_wait(picker)
    return [chosen] if chosen else None


def _changes_of(main: MainScreen, names: Collection[str]) -> list[Change]:
    plans = main.session.fleet.plans
    return [change for name in names if name in plans for change in plans[name].changes]


async def _keep(main: MainScreen, changes: Collection[Change]) -> None:
    changes = [change for change in changes if change.operation is not Operation.ADOPT]
    if len(changes) > 1:
        everything = choice(f"All {counted(len(changes), 'change')}", Changes(tuple(changes)))
        picker = TreePicker[Changes](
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
    main.session.edits += [result] if result.rewrites else []
    said = [str(result), await _sharing(inventory, result.files), _NEXT if result.rewrites else ""]
    main.tell(" ".join(filter(None, said)))
    if result.left_behind:
        await offer_removal(main, result.left_behind)
