"""Editing nodes and profiles in the inventory's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodeplan.editing._entry_edit import EntryEdit
from nodeplan.editing._session import Session
from nodeplan.editing.edits import AssignProfile, Edit, RemoveValue, SetValue, check_edit
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.values import NO_VALUES, Values
from nodeplan.kube.node import Node
from nodeplan.kube.syntax import check_subdomain
from nodeplan.nodes.ownership import Key
from nodeplan.nodes.planner import Planner
from nodeplan.text import counted, listed, suggestion


@dataclass(frozen=True, slots=True)
class EditResult:
    files: tuple[Path, ...]
    """Those that were written: none if the inventory already was as asked."""
    subject: str
    """`gpu-01`, `3 nodes` or `the profile gpu`."""
    note: str = ""
    """Says so if a removed key will stay on live nodes."""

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
    _require_editable(inventory)
    live = live or {}
    wanted = {name: _node_edit(inventory, name, each, live.get(name)) for name, each in edits.items()}
    changed = {name: edit for name, edit in wanted.items() if edit}
    files: tuple[Path, ...] = ()
    if changed:
        session = Session(inventory)
        for name, edit in changed.items():
            if name in inventory.nodes:
                session.edit(inventory.nodes[name], edit)
        if unlisted := {name: edit for name, edit in changed.items() if name not in inventory.nodes}:
            session.add_nodes(unlisted)
        files, inventory = session.save()
    names = list(changed or edits)
    subject = names[0] if len(names) == 1 else counted(len(names), "node")
    note = _left_behind(inventory, ((live[name], each) for name, each in edits.items() if name in live))
    return EditResult(files, subject, note)


def edit_profile(
    inventory: Inventory, profile: str, edits: Sequence[Edit], live: Mapping[str, Node] | None = None
) -> EditResult:
    """Raises NodeplanError, and then has changed nothing. `live` gives the result its note."""
    _require_editable(inventory)
    _require_profile(inventory, profile)
    if any(isinstance(edit, AssignProfile) for edit in edits):
        raise NodeplanError("A profile cannot have a profile. Assign it to nodes.")
    owner = inventory.profiles[profile]
    values = {key: value for key, value in _last_values(edits).items() if value != _value(owner.values, key)}
    files: tuple[Path, ...] = ()
    if values:
        session = Session(inventory)
        session.edit(owner, EntryEdit(values))
        files, inventory = session.save()
    resolved = ((node, inventory.resolve(name, node)) for name, node in (live or {}).items())
    users = ((node, edits) for node, wanted in resolved if wanted and profile in wanted.profiles)
    return EditResult(files, f"the profile {profile}", _left_behind(inventory, users))


def _left_behind(inventory: Inventory, edited: Iterable[tuple[Node, Sequence[Edit]]]) -> str:
    """Removing a key that nodeplan does not own plans no change, which would look like a fault."""
    planner, keys, names = Planner(inventory), set(), set()
    for node, edits in edited:
        for edit in edits:
            if isinstance(edit, RemoveValue) and edit.key in node.values(edit.field):
                plan = planner.diff_node(node)
                is_declared = plan.resolved and edit.key in plan.resolved.values[edit.field]
                if not (plan.problems or is_declared) and edit.key in plan.after().values(edit.field):
                    keys.add(edit.key)
                    names.add(node.name)
    if not keys:
        return ""
    return (
        f"nodeplan does not own {listed(sorted(keys))} on {listed(sorted(names), 3)}, and leaves it there. "
        "To remove it, declare it, adopt it and then remove it."
    )


def _require_editable(inventory: Inventory) -> None:
    if not inventory.editable:
        message = "is another tool's file, which nodeplan only reads. Change it in an editor."
        raise InputError.at(Location(inventory.file), message)


def _require_profile(inventory: Inventory, profile: str) -> None:
    if profile not in inventory.profiles:
        hint = suggestion(profile, inventory.profiles) or " Add it to the inventory first."
        raise NodeplanError(f"There is no profile {profile!r}.{hint}")


def _last_values(edits: Sequence[Edit]) -> dict[Key, str | None]:
    values: dict[Key, str | None] = {}
    for edit in edits:
        if not isinstance(edit, AssignProfile):
            try:
                check_edit(edit)
            except ValueError as error:
                raise NodeplanError(f"Nothing was edited: {error}") from error
            values[edit.field, edit.key] = edit.value if isinstance(edit, SetValue) else None
    return values


def _value(values: Values, key: Key) -> str | None:
    setting = values[key[0]].get(key[1])
    return setting.value if setting else None


def _node_edit(inventory: Inventory, name: str, edits: Sequence[Edit], live: Node | None) -> EntryEdit:
    declared = inventory.nodes.get(name)
    if declared is None:
        try:
            check_subdomain(name, "node name")
        except ValueError as error:
            raise NodeplanError(f"Nothing was edited: {error}") from error
    own, current = (declared.values, declared.profile) if declared else (NO_VALUES, "")
    profile = next((edit.profile for edit in reversed(edits) if isinstance(edit, AssignProfile)), current)
    if profile not in ("", current):
        _require_profile(inventory, profile)
    pools = [pool.profile for pool in inventory.pools if live and pool.matches(live)]
    values = {}
    for key, value in _last_values(edits).items():
        has = _value(own, key)
        if value is None:
            possible = pools if live or has is not None else [pool.profile for pool in inventory.pools]
            if giver := _giver(inventory, [*possible, profile], key):
                raise _given_by_profile(inventory, giver, name, key, is_overridden=has is not None)
        elif value != has and (giver := _giver(inventory, [*pools, profile], key)):
            # Back at its profile's value, the node needs none of its own.
            value = None if value == _value(inventory.profiles[giver].values, key) else value
        if value != has:
            values[key] = value
    return EntryEdit(values, None if profile == current else profile)


def _giver(inventory: Inventory, profiles: Sequence[str], key: Key) -> str:
    """The last of the profiles that has the key."""
    known = (inventory.profiles[name] for name in reversed(profiles) if name in inventory.profiles)
    return next((profile.name for profile in known if _value(profile.values, key) is not None), "")


def _given_by_profile(
    inventory: Inventory, profile: str, node: str, key: Key, *, is_overridden: bool
) -> InputError:
    field, name = key
    setting = inventory.profiles[profile].values[field][name]
    message = (
        f"the profile {profile} gives {node} the {field} {name}, and a node cannot go without one of its "
        "profile's keys. Remove it from the profile, or take the node out of the profile."
    )
    if is_overridden:
        message += f" To drop only the node's own value, set {field.spell(name, setting.value)}."
    return InputError.at(setting.source.location, message)
