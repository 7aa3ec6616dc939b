"""From what a person asks for to the least change of one entry, given the layers below it. Pure."""

from collections.abc import Sequence
from functools import reduce

from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.editor._entry_edit import EntryEdit
from nodeplan.inventory.editor.edits import AssignProfile, Edit, MakeAbsent, SetValue, ValueEdit
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.values import NOTHING, Wanted, overlay
from nodeplan.kube.node import Node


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
    had = {(field, key): it.value for field, settings in own.values.items() for key, it in settings.items()}
    was_absent = {(field, key) for field, settings in own.absent.items() for key in settings}
    values, absent = dict(had), set(was_absent)
    for edit in _last_of_each(edits):
        field, key = target = edit.field, edit.key
        every_effect = field, key.partition(":")[0]
        inherited = below.setting(field, key)
        if isinstance(edit, SetValue):
            absent.discard(target)
            given = [inherited, *(giver.setting(field, key) for giver in givers)]
            is_given = all(it and not it.is_absent and it.value == edit.value for it in given)
            if is_given and every_effect not in absent and had.get(target) != edit.value:
                # Back at its profile's value, the entry needs none of its own.
                values.pop(target, None)
            else:
                values[target] = edit.value
            continue
        values = {it: value for it, value in values.items() if target not in (it, _without_effect(it))}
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
    return list({(it.field, it.key): it for it in edits if not isinstance(it, AssignProfile)}.values())


def _without_effect(key: Key) -> Key:
    return key[0], key[1].partition(":")[0]


def _gives(wanted: Wanted, key: Key) -> bool:
    return any(key[1] in (name, name.partition(":")[0]) for name in wanted.values[key[0]])
