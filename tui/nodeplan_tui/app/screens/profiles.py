"""Every profile: what it sets, which nodes use it, and which override it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from textual.binding import Binding

from nodeplan.errors import Location
from nodeplan.inventory.model import Profile
from nodeplan.inventory.values import Layer
from nodeplan.nodes.diff import NodeDiff
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import remarks
from nodeplan_tui.app.panes.setting_items import pair, placement_item, values_items
from nodeplan_tui.app.panes.styles import SYNC_LOOKS, place
from nodeplan_tui.app.screens.live_viewer import LiveViewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item, branch, notes


class Profiles(LiveViewer[None]):
    BINDINGS = [
        Binding("E", "edit", "Edit this profile"),
        Binding("e", "open_editor", "Open $EDITOR here"),
        Binding("p", "close", "Close"),
    ]

    def __init__(
        self,
        session: Session,
        edit: Callable[[Profile], Awaitable[None]],
        open_editor: Callable[[Location], Awaitable[None]],
    ) -> None:
        super().__init__("Profiles", session)
        self._edit, self._open_editor = edit, open_editor
        editing = "" if session.launch.access.read_only else "E: edit · e: $EDITOR · "
        self.frame.border_subtitle = f"enter: open · {editing}esc: close"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.session.launch.access.read_only and action in ("edit", "open_editor"))

    def action_edit(self) -> None:
        if profile := self.outline.subject_of(Profile):
            self.run_worker(self._edit(profile))

    def action_open_editor(self) -> None:
        if profile := self.outline.subject_of(Profile):
            self.run_worker(self._open_editor(self.outline.subject_of(Location) or profile.location))

    def items(self) -> Iterator[Item]:
        inventory = self.session.inventory
        if not (inventory and inventory.profiles):
            yield from notes("No profiles. Declare them under 'profiles' in cluster.yaml.", Tone.MUTED)
            return
        users: dict[str, list[NodeDiff]] = defaultdict(list)
        for plan in self.session.fleet.plans.values():
            for name in plan.resolved.profiles if plan.resolved else ():
                users[name].append(plan)
        yield from remarks(map(str, inventory.problems), ())
        for name, profile in inventory.profiles.items():
            is_named = users[name] or any(pool.profile == name for pool in inventory.pools)
            use = counted(len(users[name]), "node") if is_named or profile.expected_nodes else "unused"
            use += f", {profile.expected_nodes} expected" if profile.expected_nodes else ""
            line = [(name, Tone.HEADING), (f"  {profile.display_name}", Tone.PLAIN)]
            details = partial(self._detail_items, profile, users[name])
            yield Item(
                line, name, [(use, Tone.MUTED if users[name] else Tone.CAUTION)], details, subject=profile
            )

    def _detail_items(self, profile: Profile, users: Sequence[NodeDiff]) -> Iterator[Item]:
        users = sorted(users, key=lambda plan: plan.name)
        yield from notes(profile.description) if profile.description else ()
        yield from values_items(
            profile.values, lambda it: place(it.source.location), lambda *_: ("", Tone.PLAIN)
        )
        yield from branch(
            "Overridden by", (item for plan in users for item in _override_items(profile, plan))
        )
        looks = ((plan, *SYNC_LOOKS[plan.state]) for plan in users)
        used_by = (
            Item([(f"{it.name}  ", Tone.PLAIN), (f"{sign} {it.state}", tone)], it.name)
            for it, sign, tone in looks
        )
        yield from branch("Used by", used_by, is_open=len(users) <= 12)
        yield placement_item(profile, self.session.fleet.nodes.values())


def _override_items(profile: Profile, plan: NodeDiff) -> Iterator[Item]:
    for field, settings in plan.resolved.values.items() if plan.resolved else ():
        for key, ours in profile.values[field].items():
            winner = settings.get(key)
            if winner and winner.source.layer is not Layer.POOL and winner.source != ours.source:
                line = [(f"{plan.name}: ", Tone.PLAIN), *pair(field, key, winner.value)]
                where = winner.source.location
                yield Item(line, (plan.name, field, key), [(place(where), Tone.MUTED)], subject=where)
