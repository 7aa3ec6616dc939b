"""The defaults and every profile: what it sets or inherits, which nodes use it, and which override it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from nodeplan.errors import Location
from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.values import Layer, Setting, Wanted
from nodeplan.kube.node import Field
from nodeplan.text import counted, listed
from nodeplan_tui.app.panes.plan_items import remarks
from nodeplan_tui.app.panes.setting_items import (
    absent_items,
    ancestor_items,
    pair,
    placement_item,
    values_items,
)
from nodeplan_tui.app.panes.styles import SYNC_MARKS, place
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.document import Item, Line, Span, Tone, branch, notes


class Profiles(LiveViewer[None]):
    BINDINGS = [
        key("E", "edit", "Edit this profile", "Edit"),
        key("e", "open_editor", "Open $EDITOR here", "$EDITOR"),
        key("p", "close", "Close"),
    ]
    FOOTER = ("enter", "E", "e", "slash", "ctrl+s")
    SHORTENS_NAMES = False

    def __init__(
        self,
        session: Session,
        edit: Callable[[Profile], Awaitable[None]],
        open_editor: Callable[[Location], Awaitable[None]],
    ) -> None:
        super().__init__("Profiles", session)
        self._edit, self._open_editor = edit, open_editor

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.session.launch.access.read_only and action in ("edit", "open_editor"))

    def action_edit(self) -> None:
        if profile := self.outline.subject_of(Profile):
            self.run_worker(self._edit(profile))
        elif self.outline.subject_of(Wanted):
            self.tell("The defaults are edited in the file: press e on one of them.", Tone.PLAIN)

    def action_open_editor(self) -> None:
        profile = self.outline.subject_of(Profile)
        if location := self.outline.subject_of(Location) or (profile and profile.location):
            self.run_worker(self._open_editor(location))

    def items(self) -> Iterator[Item]:
        inventory = self.session.inventory
        if not (inventory and inventory.profiles):
            yield from notes("No profiles. Declare them under 'profiles' in cluster.yaml.", Tone.MUTED)
        if not inventory:
            return
        users: dict[str, list[NodeDiff]] = defaultdict(list)
        for plan in self.session.fleet.plans.values():
            for name in plan.resolved.profiles if plan.resolved else ():
                users[name].append(plan)
        yield from remarks(map(str, inventory.problems), ())
        for name, profile in inventory.profiles.items():
            line = [(name, Tone.HEADING), (f"  {profile.display_name}", Tone.PLAIN)]
            details = partial(self._detail_items, inventory, profile, users[name])
            yield Item(line, name, [_use(inventory, profile, len(users[name]))], details, subject=profile)
        if defaults := list(_wanted_items(inventory.defaults)):
            line = [("Defaults", Tone.STRONG), ("  for every covered node, below all profiles", Tone.MUTED)]
            yield Item(line, Layer.DEFAULTS.name, children=lambda: defaults, subject=inventory.defaults)

    def _detail_items(
        self, inventory: Inventory, profile: Profile, users: Sequence[NodeDiff]
    ) -> Iterator[Item]:
        users = sorted(users, key=lambda plan: plan.name)
        yield from notes(profile.description) if profile.description else ()
        yield from ancestor_items(profile, inventory)
        yield from _wanted_items(profile.wanted, profile.name)
        yield from branch(
            "Overridden by", (item for plan in users for item in _override_items(profile, plan))
        )
        marks = ((plan, *SYNC_MARKS[plan.state]) for plan in users)
        used_by = (
            Item([(f"{node.name}  ", Tone.PLAIN), (f"{sign} {node.state}", tone)], node.name)
            for node, sign, tone in marks
        )
        yield from branch("Used by", used_by, is_open=len(users) <= 12)
        yield placement_item(inventory.for_placement(profile.name), self.session.fleet.nodes.values())


def _use(inventory: Inventory, profile: Profile, nodes: int) -> Span:
    heirs = [heir.name for heir in inventory.profiles.values() if profile.name in heir.extends]
    is_named = nodes or profile.expected_nodes or any(own.profile == profile.name for own in inventory.pools)
    facts = [
        counted(nodes, "node") if is_named else "",
        f"{profile.expected_nodes} expected" if profile.expected_nodes else "",
        f"extended by {listed(heirs, 2)}" if heirs else "",
    ]
    return ", ".join(filter(None, facts)) or "unused", Tone.MUTED if nodes or heirs else Tone.CAUTION


def _wanted_items(wanted: Wanted, profile: str = "") -> Iterator[Item]:
    def source(setting: Setting) -> str:
        is_inherited = profile and setting.source.name != profile
        return f"{f'{setting.source} · ' if is_inherited else ''}{place(setting.source.location)}"

    yield from values_items(wanted.values, source, lambda *_: ("", Tone.PLAIN))
    yield from absent_items(wanted.absent, source, lambda *_: ("", Tone.PLAIN))


def _override_items(profile: Profile, plan: NodeDiff) -> Iterator[Item]:
    if not plan.resolved:
        return
    resolved = Wanted(plan.resolved.values, plan.resolved.absent)
    for field in Field:
        for name, ours in {**profile.values[field], **profile.absent[field]}.items():
            winner = resolved.setting(field, name)
            if winner and winner.source.layer is not Layer.POOL and winner.source != ours.source:
                absent: Line = [(name, Tone.KEY), (" is absent", Tone.PLAIN)]
                line = [
                    (f"{plan.name}: ", Tone.PLAIN),
                    *(absent if winner.is_absent else pair(field, name, winner.value)),
                ]
                where = winner.source.location
                yield Item(line, (plan.name, field, name), [(place(where), Tone.MUTED)], subject=where)
