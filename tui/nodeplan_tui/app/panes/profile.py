"""The Profile pane: all that is declared for the selected node, and who set the rest."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.message import Message

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.nodes import read_whole_node
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.inventory.model import Inventory, ResolvedNode
from nodeplan.kube.managers import managers_of
from nodeplan.kube.node import Field, Node
from nodeplan_tui.app.panes.node_columns import role_of
from nodeplan_tui.app.panes.pane import OutlinePane
from nodeplan_tui.app.panes.plan_items import remarks
from nodeplan_tui.app.panes.setting_items import (
    absent_items,
    ancestor_items,
    layer_and_place,
    pair,
    placement_item,
    setting_items,
    values_items,
)
from nodeplan_tui.app.panes.styles import OPERATION_TONES, SYNC_MARKS
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.document import Item, Span, Tone, branch, notes

_SECONDS_BEFORE_ASKING = 0.25
"""So that holding a key down asks the server nothing."""


class ProfilePane(OutlinePane):
    TITLE = "Profile"

    class NodeRead(Message):
        """The whole of the selected node has arrived, with who set what."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.border_subtitle = "p: all profiles"
        self._node: NodeDiff | None = None
        self._whole: dict[str, Any] | BackendError | None = None
        self.body.show(self._items())

    @property
    def whole_node(self) -> dict[str, Any] | None:
        return self._whole if isinstance(self._whole, dict) else None

    def repaint(self, node: NodeDiff | None) -> None:
        if node is self._node:
            return
        if not (node and self._node and node.name == self._node.name):
            self._whole = None
        self._node = node
        self.body.show(self._items())
        self._settled.reset()
        self._settled.resume()

    def on_mount(self) -> None:
        self._settled = self.set_interval(_SECONDS_BEFORE_ASKING, self._ask_for_managers, pause=True)

    def _ask_for_managers(self) -> None:
        self._settled.pause()
        if self._node and self._node.live:
            self.run_worker(self._read_managers(self._node.name))

    async def _read_managers(self, name: str) -> None:
        whole: dict[str, Any] | BackendError
        try:
            whole = await read_whole_node(self.session.require_backend(), name)
        except BackendError as error:
            whole = error
        if self._node and self._node.name == name:
            self._whole = whole
            self.body.show(self._items())
            self.post_message(self.NodeRead())

    def _items(self) -> Iterator[Item]:
        node, inventory = self._node, self.session.inventory
        if node is None:
            yield from notes("No node is selected.", Tone.MUTED)
            return
        sign, tone = SYNC_MARKS[node.state]
        yield Item(
            [(node.name, Tone.STRONG), (f"  {self._facts(node)}", Tone.MUTED)],
            "name",
            [(f"{sign} {node.state}", tone)],
        )
        yield from remarks(node.problems, ())
        if node.resolved and inventory:
            yield from _profile_items(node.resolved, inventory)
            declared = node.resolved.declared
            source = partial(layer_and_place, own_profile=declared.profile if declared else "")
            yield from values_items(node.resolved.values, source, partial(_mark, node))
            yield from absent_items(node.resolved.absent, source, partial(_mark, node))
            yield from branch("SSH", _ssh_items(node.resolved))
        if node.live:
            yield from branch("Live, and not declared", self._undeclared_items(node, node.live))
        if node.resolved and inventory:
            for profile in filter(inventory.profiles.__contains__, node.resolved.profiles):
                yield placement_item(inventory.for_placement(profile), self.session.fleet.nodes.values())

    def _facts(self, node: NodeDiff) -> str:
        declared = node.resolved and node.resolved.declared
        inventory = self.session.inventory
        is_primary = declared and declared.role.is_controller and inventory and inventory.primary_controller
        role = f"{role_of(node)} (primary)" if is_primary and is_primary is declared else role_of(node)
        address = (declared and declared.address) or (node.live.address("InternalIP") if node.live else "")
        return " · ".join(filter(None, [role, address]))

    def _undeclared_items(self, node: NodeDiff, live: Node) -> Iterator[Item]:
        if isinstance(self._whole, BackendError):
            yield from notes(f"Who set these is not known: {self._whole}", Tone.CAUTION)
        record_key = self.session.inventory.record_key if self.session.inventory else ""
        for field in Field:
            for key, value in sorted(live.values(field).items()):
                if key != record_key and not (node.resolved and key in node.resolved.values[field]):
                    managers = managers_of(self._whole, field, key) if isinstance(self._whole, dict) else []
                    kind = "" if field is Field.LABEL else f"{field} "
                    line = [_mark(node, field, key), (kind, Tone.MUTED), *pair(field, key, value)]
                    yield Item(line, (field, key), [(", ".join(managers), Tone.MUTED)] if managers else ())


def _mark(node: NodeDiff, field: Field, key: str) -> Span:
    for change in node.changes:
        # An absent taint's key may lack its effect.
        if change.field is field and (change.key == key or _removes_any_effect(change, key)):
            return f"{change.operation.sign} ", OPERATION_TONES[change.operation]
    return "  ", Tone.PLAIN


def _removes_any_effect(change: Change, key: str) -> bool:
    return change.value is None and change.key.startswith(f"{key}:")


def _profile_items(node: ResolvedNode, inventory: Inventory) -> Iterator[Item]:
    for name in node.profiles:
        if profile := inventory.profiles.get(name):
            about = ": ".join(filter(None, [profile.display_name, profile.description]))
            pools = ", ".join(f"pool {pool.name}" for pool in node.pools if pool.profile == name)
            line = [(name, Tone.HEADING), (f"  {about}", Tone.PLAIN)]
            yield Item(
                line, ("profile", name), [(pools, Tone.MUTED)] if pools else (), subject=profile.location
            )
            yield from ancestor_items(profile, inventory, indent="  ")
        else:
            yield from remarks([f"unknown profile {name!r}, so nothing is written to this node"], ())


def _ssh_items(node: ResolvedNode) -> Iterator[Item]:
    for key, setting in node.ssh.items():
        line = [(f"  {key}", Tone.KEY), (f": {setting.value}", Tone.PLAIN)]
        yield from setting_items(line, key, setting, layer_and_place)
