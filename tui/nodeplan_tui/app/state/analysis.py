"""The slow half of a plan, worked out in the background: its impact, and all that follows the nodes."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from nodeplan.cluster.backend.protocol import Backend
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from nodeplan.inventory.diff.node_diff import NodeDiff
from nodeplan.inventory.model import Inventory
from nodeplan.kube.node import Node
from nodeplan.plan.build.forecast import forecast
from nodeplan.plan.build.parts import Compared, Part, compare_part, parts_used
from nodeplan.scheduling.analysis.assessment import scheduling_changes
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.steps import Section
from nodeplan.tasks import wait_at_most
from nodeplan_tui.app.state.keystrokes import Keystrokes
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.readings import Readings

if TYPE_CHECKING:
    from nodeplan.addons.manifests.fitting import Unfit
    from nodeplan.addons.manifests.manifest import ObjectKey
    from nodeplan.operations.object_sets import ObjectSet

LEAST_REST, LONGEST_REST, REST_PER_SECOND_OF_WORK = 0.2, 30, 20
"""The pace at which the impact is checked again, in seconds."""
MOST_SECONDS_WHILE_TYPING = 10


class Analysis:
    """The impact and the sections, for display only. An apply works them out again."""

    def __init__(
        self,
        fleet: LiveDiffs,
        readings: Readings,
        launch: Launch,
        on_change: Callable[[], None],
        keystrokes: Keystrokes,
    ) -> None:
        self.impact: Impact | None = None
        """None until the plan is first checked."""
        self.is_behind = False
        """Whether the plan has changed since."""
        self.sections: dict[Part, Section | NodeplanError] = {}
        self.is_comparing = False
        """Whether `sections` and `object_sets` are being worked out anew."""
        self.object_sets: list[ObjectSet] | None = None
        self.unfit: dict[ObjectKey, Unfit] = {}
        self.version = 0
        self._compared: dict[Part, Compared] = {}
        self._checked_with: Differ | None = None
        self._fleet, self._readings = fleet, readings
        self._launch = launch
        self._on_change, self._keystrokes = on_change, keystrokes
        self._inventory: Inventory | None = None
        self._backend: Backend | None = None
        self._checked: dict[str, NodeDiff] = {}
        self._is_plan_ahead = self._needs_pods = False
        self._live_version = 0, 0
        self._impact_wanted = asyncio.Event()
        self._sections_wanted = asyncio.Event()
        self._has_plan = asyncio.Event()
        self._has_new_inventory = asyncio.Event()

    @property
    def shown_impact(self) -> Impact | None:
        """The impact, or None where "no harm" would mislead. Being behind alone hides nothing."""
        is_of_this_plan = self.impact != Impact() and self._checked_with is self._fleet.planner
        return (
            self.impact
            if self.impact and (self.impact.pods or is_of_this_plan or not self.is_behind)
            else None
        )

    async def run(self) -> None:
        await asyncio.gather(self._follow_impact(), self._follow_sections())

    def start_over(self, inventory: Inventory, backend: Backend | None) -> None:
        self._inventory, self._backend = inventory, backend
        self.is_comparing = True
        self._sections_wanted.set()
        self._has_new_inventory.set()
        self._want_impact()

    def notice(self, touched: Iterable[str]) -> None:
        for name in touched:
            if _scheduling_facts(self._fleet.plans.get(name)) != _scheduling_facts(self._checked.get(name)):
                self._want_impact()
        live = self._readings.live
        if self._needs_pods and live and (id(live), live.version) != self._live_version:
            self._impact_wanted.set()
        if self._fleet.is_current and self._fleet.planner:
            self._has_plan.set()

    def _want_impact(self) -> None:
        self.is_behind = self._is_plan_ahead = True
        self._impact_wanted.set()

    def _announce(self) -> None:
        self.version += 1
        self._on_change()

    async def _current_plan(self) -> None:
        while not (self._fleet.is_current and self._fleet.planner):
            self._has_plan.clear()
            await self._has_plan.wait()

    async def _follow_impact(self) -> None:
        work = 0.0
        while True:
            await self._impact_wanted.wait()
            await self._keystrokes.lull(MOST_SECONDS_WHILE_TYPING, unless=self._has_new_inventory)
            self._has_new_inventory.clear()
            await self._current_plan()
            self._impact_wanted.clear()
            self._is_plan_ahead = False
            self._checked = dict(self._fleet.plans)
            nodes, planner = dict(self._fleet.nodes), self._fleet.planner
            started = time.process_time()
            changed = await asyncio.to_thread(as_left, self._checked.values())
            if self._backend:
                self._needs_pods = bool(await asyncio.to_thread(scheduling_changes, nodes, changed))
                state = None
                if self._needs_pods:
                    live = await self._readings.listed()
                    self._live_version, started = (id(live), live.version), time.process_time()
                    state = live.snapshot(nodes)
                self.impact = await forecast(self._backend, nodes, changed, state=state)
                self._checked_with = planner
            if manifests := [manifest for each in self.object_sets or () for manifest in each.manifests]:
                from nodeplan.addons.manifests.fitting import unfit_workloads

                self.unfit = await asyncio.to_thread(unfit_workloads, manifests, (nodes | changed).values())
            self.is_behind = self._is_plan_ahead
            self._announce()
            # In a cluster that never stops changing, this must not starve the keys.
            # The lesser of two rounds counts, since one alone may have paid for an import.
            work, earlier_work = time.process_time() - started, work
            rest = max(LEAST_REST, REST_PER_SECOND_OF_WORK * min(work, earlier_work))
            await wait_at_most(self._has_new_inventory, min(rest, LONGEST_REST))

    async def _follow_sections(self) -> None:
        while True:
            await self._sections_wanted.wait()
            self._sections_wanted.clear()
            assert self._inventory, "start_over sets both"
            inventory, backend = self._inventory, self._backend
            if self.object_sets is None or backend is None:
                await self._show_objects(inventory)
            if backend:
                await self._current_plan()
                self.sections = await self._compare(inventory, backend)
                await self._show_objects(inventory)
                if self.object_sets:
                    self._has_new_inventory.set()
                    self._want_impact()
            self.is_comparing = self._sections_wanted.is_set()

    async def _compare(self, inventory: Inventory, backend: Backend) -> dict[Part, Section | NodeplanError]:
        """A part that cannot be planned spoils no other."""
        journal, options = self._launch.journal, self._launch.manifests
        sections: dict[Part, Section | NodeplanError] = {}
        try:
            parts = await asyncio.to_thread(parts_used, inventory, journal.state_folder)
        except NodeplanError as error:
            return {Part.SUBNETS: error}
        diffs = list(self._fleet.plans.values()) if parts else []
        after = self._fleet.nodes | await asyncio.to_thread(as_left, diffs)
        for part in parts:
            try:
                self._compared[part] = await compare_part(
                    part, inventory, backend, after, journal.state_folder, options
                )
                sections[part] = self._compared[part].section
            except NodeplanError as error:
                sections[part] = error
        return sections

    async def _show_objects(self, inventory: Inventory) -> None:
        planned = [self._compared[part] for part, made in self.sections.items() if isinstance(made, Section)]
        self.object_sets = await asyncio.to_thread(_object_sets, inventory, planned)
        self._announce()


def _object_sets(inventory: Inventory, sections: list[Compared]) -> "list[ObjectSet]":
    if not (inventory.manifests or sections or inventory.is_eksa):
        return []
    from nodeplan.operations.object_sets import object_sets

    return object_sets(inventory, sections)


def as_left(diffs: Iterable[NodeDiff]) -> dict[str, Node]:
    return {diff.name: diff.after() for diff in diffs if diff.writes}


def _scheduling_facts(plan: NodeDiff | None) -> object:
    return plan and plan.live and (plan.changes, plan.live.labels, plan.live.spec, plan.live.readiness)
