"""Editing nodes and profiles in the inventory's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.editor._entry_edit import EntryEdit
from nodeplan.inventory.editor._saving import Rewrite, Transaction, rewrite
from nodeplan.inventory.editor.edits import (
    AssignProfile,
    Edit,
    MakeAbsent,
    RemoveValue,
    SetValue,
    ValueEdit,
    check_edit,
)
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.values import NOTHING, Wanted, overlay
from nodeplan.kube.node import Node
from nodeplan.kube.syntax import check_subdomain
from nodeplan.text import counted, listed, suggestion


def node_edit(inventory: Inventory, name: str, edits: Sequence[Edit], live: Node | None) -> EntryEdit:
    declared = inventory.nodes.get(name)
    own, current = (declared.wanted, declared.profile) if declared else (NOTHING, "")
    profile = next((edit.profile for edit in reversed(edits) if isinstance(edit, AssignProfile)), current)
    below, _ = inventory.inherited(inventory.pools_of(name, live), profile)
    unsure = () if live else (inventory.inherited([pool], profile)[0] for pool in inventory.pools)
    values, absent = _changes(own, below, [below, *unsure], edits)
    return EntryEdit(values, None if profile == current else profile, absent)


def profile_edit(inventory: Inventory, profile: Profile, edits: Sequence[Edit]) -> EntryEdit:
    below = reduce(overlay, (inventory.profiles[name].own for name in profile.ancestors), NOTHING)
    values, absent = _changes(profile.own, below, [overlay(inventory.defaults, below)], edits)
    return EntryEdit(values, None, absent)


def _changes(
    own: Wanted, below: Wanted, givers: Sequence[Wanted], edits: Sequence[Edit]
) -> tuple[dict[Key, str | None], dict[Key, bool]]:
    """`givers` are all that might give a key once the entry no longer does."""
    had = {
        (field, key): setting.value
        for field, settings in own.values.items()
        for key, setting in settings.items()
    }
    was_absent = {(field, key) for field, settings in own.absent.items() for key in settings}
    values, absent = dict(had), set(was_absent)
    for edit in _last_of_each(edits):
        field, key = target = edit.field, edit.key
        every_effect = field, key.partition(":")[0]
        inherited = below.setting(field, key)
        if isinstance(edit, SetValue):
            absent.discard(target)
            given = [inherited, *(giver.setting(field, key) for giver in givers)]
            is_given = all(
                setting and not setting.is_absent and setting.value == edit.value for setting in given
            )
            if is_given and every_effect not in absent and had.get(target) != edit.value:
                # Back at its profile's value, the entry needs none of its own.
                values.pop(target, None)
            else:
                values[target] = edit.value
            continue
        values = {key: value for key, value in values.items() if target not in (key, _without_effect(key))}
        if isinstance(edit, MakeAbsent):
            is_gone = inherited and inherited.is_absent and not _gives(below, target)
        else:
            is_gone = not any(_gives(giver, target) for giver in givers)
        if not is_gone and every_effect not in absent:
            absent.add(target)
    return (
        {key: values.get(key) for key in values | had if values.get(key) != had.get(key)},
        {key: key in absent for key in sorted(absent ^ was_absent)},
    )


def _last_of_each(edits: Sequence[Edit]) -> list[ValueEdit]:
    return list(
        {
            (change.field, change.key): change for change in edits if not isinstance(change, AssignProfile)
        }.values()
    )


def _without_effect(key: Key) -> Key:
    return key[0], key[1].partition(":")[0]


def _gives(wanted: Wanted, key: Key) -> bool:
    return any(key[1] in (name, name.partition(":")[0]) for name in wanted.values[key[0]])


@dataclass(frozen=True, slots=True)
class EditResult:
    files: tuple[Path, ...]
    """Those that were written: none if the inventory already was as asked."""
    subject: str
    """`gpu-01`, `3 nodes` or `the profile gpu`."""
    note: str = ""
    """Says so if the next plan will not do what the edit suggests."""
    rewrites: tuple[Rewrite, ...] = field(default=(), compare=False, repr=False)
    """For `undo_edit`."""
    left_behind: tuple[Change, ...] = ()
    """The removals that no plan will make, since nodeplan does not own those keys."""

    def __str__(self) -> str:
        files = listed([str(Location(file)) for file in self.files], 3)
        done = f"Edited {self.subject} in {files}." if files else f"Nothing to edit for {self.subject}."
        return f"{done} {self.note}".rstrip()


def edit_nodes(
    inventory: Inventory, edits: Mapping[str, Sequence[Edit]], live: Mapping[str, Node] | None = None
) -> EditResult:
    """A node that is not listed gets an entry. Raises NodeplanError, and then has changed nothing.

    `live` tells which pools a node is in, and gives the result its note. Without it, any pool may apply.
    """
    live = live or {}
    result, edited = _drafted(inventory, edits, live)
    rewrite(result.rewrites)
    targets = ((live[name], each) for name, each in edits.items() if name in live)
    return _with_left_behind(result, edited, targets)


def edit_profile(
    inventory: Inventory, profile: str, edits: Sequence[Edit], live: Mapping[str, Node] | None = None
) -> EditResult:
    """Raises NodeplanError, and then has changed nothing. `live` gives the result its note."""
    _check(inventory, (), edits)
    _require_profile(inventory, profile)
    if any(isinstance(edit, AssignProfile) for edit in edits):
        raise NodeplanError("A profile cannot have a profile. Assign it to nodes.")
    rewrites: tuple[Rewrite, ...] = ()
    if edit := profile_edit(inventory, inventory.profiles[profile], edits):
        transaction = Transaction(inventory)
        transaction.edit(inventory.profiles[profile], edit)
        rewrites, inventory = transaction.checked()
        rewrite(rewrites)
    heirs = {name for name, heir in inventory.profiles.items() if profile in (name, *heir.ancestors)}
    resolved = ((node, inventory.resolve(name, node)) for name, node in (live or {}).items())
    users = ((node, edits) for node, wanted in resolved if wanted and heirs.intersection(wanted.profiles))
    files = tuple(each.path for each in rewrites)
    return _with_left_behind(EditResult(files, f"the profile {profile}", "", rewrites), inventory, users)


def save_changes(
    inventory: Inventory, changes: Iterable[Change], live: Mapping[str, Node], *, dry_run: bool = False
) -> EditResult:
    """Edits the files so that a plan keeps these changes. `live` has their nodes, before or after them.

    Raises NodeplanError, and then has changed nothing.
    """
    edits: dict[str, list[Edit]] = {}
    after: dict[str, Node] = {}
    for change in changes:
        name, key, value = change.node, change.key, change.value
        edit = RemoveValue(change.field, key) if value is None else SetValue(change.field, key, value)
        edits.setdefault(name, []).append(edit)
        after[name] = after.get(name, live[name]).with_values(change.field, {key: value})
    result, edited = _drafted(inventory, edits, after)
    result = replace(result, note=_newly_covered(inventory, edited, after.values()))
    if dry_run:
        return replace(result, rewrites=())
    rewrite(result.rewrites)
    return result


def undo_edit(result: EditResult) -> None:
    """Puts the files back. Raises NodeplanError if one has changed since, and then has changed nothing."""
    rewrite([Rewrite(each.path, each.new, each.old) for each in result.rewrites])


def _drafted(
    inventory: Inventory, edits: Mapping[str, Sequence[Edit]], live: Mapping[str, Node]
) -> tuple[EditResult, Inventory]:
    """What would be written, and the inventory after it."""
    every_edit = list(dict.fromkeys(edit for each in edits.values() for edit in each))
    _check(inventory, edits.keys() - inventory.nodes.keys(), every_edit)
    wanted = {name: node_edit(inventory, name, each, live.get(name)) for name, each in edits.items()}
    changed = {name: edit for name, edit in wanted.items() if edit}
    created = {
        change.profile
        for change in every_edit
        if isinstance(change, AssignProfile) and change.create and change.profile
    }
    for profile in {edit.profile for edit in changed.values() if edit.profile} - created:
        _require_profile(inventory, profile)
    created.difference_update(inventory.profiles)
    rewrites: tuple[Rewrite, ...] = ()
    if changed or created:
        transaction = Transaction(inventory)
        for profile in sorted(created):
            transaction.add_profile(profile)
        for name, edit in changed.items():
            if name in inventory.nodes:
                transaction.edit(inventory.nodes[name], edit)
        if unlisted := {name: edit for name, edit in changed.items() if name not in inventory.nodes}:
            transaction.add_nodes(unlisted)
        rewrites, inventory = transaction.checked()
    names = list(changed or edits)
    subject = names[0] if len(names) == 1 else counted(len(names), "node")
    return EditResult(tuple(each.path for each in rewrites), subject, "", rewrites), inventory


def _with_left_behind(
    result: EditResult, inventory: Inventory, edited: Iterable[tuple[Node, Sequence[Edit]]]
) -> EditResult:
    """Removing a key that nodeplan does not own plans no change, which would look like a fault."""
    differ, left = Differ(inventory), []
    for node, edits in edited:
        for edit in dict.fromkeys(edits):
            if isinstance(edit, RemoveValue) and (old := node.values(edit.field).get(edit.key)) is not None:
                diff = differ.diff_node(node)
                is_declared = diff.resolved and edit.key in diff.resolved.values[edit.field]
                if not (diff.problems or is_declared) and edit.key in diff.after().values(edit.field):
                    left.append(Change.between(node.name, edit.field, edit.key, old, None, ""))
    if not left:
        return result
    keys, names = sorted({change.key for change in left}), sorted({change.node for change in left})
    note = (
        f"nodeplan does not own {listed(keys)} on {listed(names, 3)}, and leaves it there. "
        "To remove it, list it under absent."
    )
    return replace(result, note=note, left_behind=tuple(left))


def _newly_covered(before: Inventory, after: Inventory, nodes: Iterable[Node]) -> str:
    """A node's first entry also brings it under the defaults, and under pruning by prefix."""
    differ = Differ(after)
    diffs = [differ.diff_node(node) for node in nodes if before.resolve(node.name, node) is None]
    if not (others := [change for diff in diffs for change in diff.changes]):
        return ""
    return (
        f"With an entry in the inventory, the next plan has {counted(len(others), 'more change')}: "
        f"{listed([str(change) for change in others], 3)}."
    )


def _check(inventory: Inventory, new_nodes: Iterable[str], edits: Iterable[Edit]) -> None:
    if not inventory.editable:
        message = "is another tool's file, which nodeplan only reads. Change it in an editor."
        raise InputError.at(Location(inventory.file), message)
    try:
        for name in new_nodes:
            check_subdomain(name, "node name")
        for edit in edits:
            if not isinstance(edit, AssignProfile):
                check_edit(edit)
    except ValueError as error:
        raise NodeplanError(f"Nothing was edited: {error}") from error


def _require_profile(inventory: Inventory, profile: str) -> None:
    if profile not in inventory.profiles:
        hint = suggestion(profile, inventory.profiles) or " Add it to the inventory first."
        raise NodeplanError(f"There is no profile {profile!r}.{hint}")
