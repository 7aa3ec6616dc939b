"""One inventory and one cluster, for as long as the app shows them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.watch import Interrupted, follow_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from nodeplan.inventory.file_watch import FailedRead, wait_for_a_save
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.locate import NoInventory, find_cluster_file
from nodeplan.inventory.model import Inventory
from nodeplan.plan.build.inputs import bind_inventory, pinned_context
from nodeplan.tasks import wait_at_most
from nodeplan_tui.app.state.analysis import Analysis
from nodeplan_tui.app.state.keystrokes import Keystrokes
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.readings import Readings

if TYPE_CHECKING:
    from nodeplan.inventory.editor.editor import EditResult

_SECONDS_BETWEEN_REPAINTS, _MOST_SECONDS_WHILE_TYPING = 0.2, 1
_HEAD_START_SECONDS = 1

Listener = Callable[[set[str]], None]
"""Gets the names of the nodes whose plan changed. A NodeplanError from it ends the session."""


class Session:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.fleet = LiveDiffs()
        self.backend: Backend | None = None
        self.inventory: Inventory | None = None
        """The last one that was good."""
        self.file_error: NodeplanError | None = None
        self.watch_error: NodeplanError | None = None
        self.connection_error: NodeplanError | None = None
        self.listeners: list[Listener] = []
        self.free_terminal: Callable[[], AbstractContextManager[object]] = nullcontext
        """For a credential plugin that prompts. Until the app has taken the terminal, it is free."""
        self._changed = asyncio.Event()
        self._reload_wanted = asyncio.Event()
        self._retry_wanted = asyncio.Event()
        self._connected = asyncio.Event()
        self._answered = asyncio.Event()
        self._listed = asyncio.Event()
        self._shown = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self.readings = Readings(self.fleet.nodes, self._changed.set)
        self.edits: list[EditResult] = []
        """The edits made to the files from the app, the latest last."""
        self.keystrokes = Keystrokes()
        self.analysis = Analysis(self.fleet, self.readings, launch, self._changed.set, self.keystrokes)

    @property
    def file(self) -> Path:
        return self.inventory.file if self.inventory else self.launch.path.absolute()

    @property
    def is_settled(self) -> bool:
        """All that was read has been worked out, and the listeners have heard of it."""
        analysis = self.analysis
        is_compared = not analysis.is_comparing
        is_checked = (
            analysis.impact is not None and not analysis.is_behind and analysis.object_sets is not None
        )
        is_checked = is_checked or isinstance(self.file_error, NoInventory)
        is_shown = not self._changed.is_set()
        return self.fleet.is_current and is_compared and is_checked and is_shown and self.readings.is_listed

    def start(self) -> "asyncio.Task[None]":
        """It runs until that task is cancelled. Before `show`, it reads only the first page of nodes."""
        self._task = self._task or asyncio.create_task(self._run())
        return self._task

    def show(self, listener: Listener) -> None:
        """Tells the listener at once what there is, so that the first paint can have rows."""
        self.listeners.append(listener)
        self._tell_listeners()

    async def go_on(self) -> None:
        """After the first paint, and until it is cancelled."""
        self._shown.set()
        await self.start()

    async def _run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_cluster())
                await self._shown.wait()
                for job in (self._publish, self._follow_files, self.analysis.run):
                    tasks.create_task(job())
                # Pods come last: rows never wait for them, or share the line with them.
                await self._listed.wait()
                await self.readings.run(self.require_backend())
        except* NodeplanError as errors:
            raise errors.exceptions[0] from None
        finally:
            if self.backend:
                await self.backend.close()

    def refresh(self, *, reconnect: bool = False) -> None:
        """Read the files and the manifests' state again. `reconnect` also lists the pods again."""
        self._reload_wanted.set()
        self._retry_wanted.set()
        if reconnect:
            self.readings.restart()

    def require_backend(self) -> Backend:
        if self.backend is None:
            raise self.connection_error or NodeplanError("Not connected yet.")
        return self.backend

    def require_inventory(self) -> Inventory:
        """Only one that is what the files now say."""
        if isinstance(self.file_error, NoInventory):
            raise NodeplanError("There is no inventory yet. Press I to import one from this cluster.")
        if self.file_error:
            raise NodeplanError("The inventory has an error, shown at the top. Fix it first.")
        if self.inventory is None:
            raise NodeplanError("The inventory is still being read.")
        return self.inventory

    async def plan_with(self, planner: Differ) -> None:
        self._changed.set()
        await self.fleet.use(planner)
        self._changed.set()

    async def _publish(self) -> None:
        """A burst of events becomes one repaint."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            self._tell_listeners()
            if self.fleet.nodes:
                await asyncio.sleep(_SECONDS_BETWEEN_REPAINTS)
                if self._changed.is_set():
                    await self.keystrokes.lull(_MOST_SECONDS_WHILE_TYPING)

    def _tell_listeners(self) -> None:
        touched = self.fleet.take_touched() | self.readings.take_explained()
        self.readings.notice(touched)
        self.analysis.notice(touched)
        for listener in self.listeners:
            listener(touched)

    async def _follow_cluster(self) -> None:
        while True:
            self._retry_wanted.clear()
            try:
                # Once made, the backend is kept: the app stays on its cluster whatever the kubeconfig does.
                self.backend = self.backend or await asyncio.to_thread(self._open_backend)
                self.connection_error = None
                self._connected.set()
                self._changed.set()
                async for event in follow_nodes(self.backend):
                    self.fleet.absorb(event)
                    self._answered.set()
                    if self.fleet.is_listed:
                        self._listed.set()
                    self._changed.set()
                    await self._shown.wait()
            except NodeplanError as error:
                self.connection_error = error
                if isinstance(error, BackendError):
                    self.fleet.absorb(Interrupted(error))
            self._connected.set()
            self._answered.set()
            self._changed.set()
            await self._retry_wanted.wait()
            if self.backend is None:
                self._connected.clear()
                self._reload_wanted.set()

    def _open_backend(self) -> Backend:
        try:
            pinned = pinned_context(find_cluster_file(self.launch.path, self.launch.cluster))
        except NoInventory:
            pinned = ""
        return self.launch.access.open(pinned, lambda: self.free_terminal())

    async def _follow_files(self) -> None:
        # Reading would compete for the interpreter with loading the client, and delay the first rows.
        await wait_at_most(self._answered, _HEAD_START_SECONDS)
        while True:
            self._reload_wanted.clear()
            await self._connected.wait()
            began = time.time()
            await self._read_inventory()
            self._changed.set()
            waits = [
                asyncio.create_task(self._reload_wanted.wait()),
                asyncio.create_task(self._watch_files(began)),
            ]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()

    async def _watch_files(self, read_began: float) -> None:
        failed = FailedRead(self.file_error, read_began) if self.file_error else None
        try:
            await wait_for_a_save(self.file, self.inventory, failed)
        except NodeplanError as error:
            self.watch_error = NodeplanError(f"{error} Press ctrl+r after a save.")
            self._changed.set()
            await self._reload_wanted.wait()
            self.watch_error = None

    async def _read_inventory(self) -> None:
        try:
            inventory = await asyncio.to_thread(load_inventory, self.file, self.launch.cluster)
            if self.backend:
                inventory = await bind_inventory(inventory, self.backend)
        except NodeplanError as error:
            self.file_error = error
            return
        was_broken = self.file_error is not None
        # Together, so that no repaint pairs the new inventory with the old error.
        self.inventory, self.file_error = inventory, None
        planner = self.fleet.planner
        await self.plan_with(replace(planner, inventory=inventory) if planner else Differ(inventory))
        self.analysis.start_over(inventory, self.backend)
        if was_broken and self.backend is None:
            # The fault may have been what hid the inventory's context.
            self._retry_wanted.set()
