"""Check and Shrink: answers that take long, and so are worked out once, off the app's thread."""

import asyncio
import threading
from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import NamedTuple

from textual.binding import Binding

from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.scheduling.analysis.check import BY_NAMESPACE, check_cluster, team_of
from nodeplan.scheduling.analysis.load import loads
from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from nodeplan.scheduling.findings.model import Finding
from nodeplan.text import counted
from nodeplan_tui.app.screens.answer import AnswerViewer
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.render.check_text import check_document
from nodeplan_tui.render.document import Block, Document, Tone, notes
from nodeplan_tui.render.findings import load_document
from nodeplan_tui.render.shrink_text import shrink_document

_SECONDS_BETWEEN_STAGES = 0.2
_OnStage = Callable[[str], None]


class Chosen(NamedTuple):
    """The nodes to mark in the list."""

    names: Sequence[str]
    to_drain: bool = False


class _Found(NamedTuple):
    blocks: Sequence[Block]
    nodes: Sequence[str] = ()


class _Abandoned(Exception):
    """Ends the thread of a search that nobody waits for."""


class _Search(AnswerViewer[Chosen]):
    BINDINGS = [Binding("ctrl+r", "search", "Work it out again")]

    def __init__(self, title: str, session: Session, keys: str) -> None:
        super().__init__(title, session, f"{keys} · ctrl+s: save · esc: close")
        self.found: _Found | None = None
        self._stage = ""

    def work(self, state: ClusterState, on_stage: _OnStage) -> _Found:
        """Runs in a thread."""
        raise NotImplementedError

    def items(self) -> Document:
        return self.found.blocks if self.found else notes(f"{self._stage}…", Tone.MUTED)

    def on_mount(self) -> None:
        self.action_search()

    def action_search(self) -> None:
        self.found, self._stage = None, "Reading the pods"
        self.repaint()
        self.run_worker(self._search(), exclusive=True)

    def action_save(self) -> None:
        if self.found:
            super().action_save()

    async def _search(self) -> None:
        is_abandoned = threading.Event()

        def on_stage(stage: str) -> None:
            if is_abandoned.is_set():
                raise _Abandoned
            self._stage = stage

        ticker = self.set_interval(_SECONDS_BETWEEN_STAGES, self.repaint)
        try:
            self.session.fleet.require_current()
            self.found = await asyncio.to_thread(self.work, await self.cluster_state(), on_stage)
        except NodeplanError as error:
            self.found = _Found(notes(str(error), Tone.ALARM))
        finally:
            is_abandoned.set()
            ticker.stop()
        self.repaint()


class CheckScreen(_Search):
    BINDINGS = [Binding("o", "go_to_nodes", "Mark this finding's nodes"), Binding("F", "close", "Close")]

    def __init__(self, session: Session) -> None:
        super().__init__("Check", session, "o: go to its nodes · ctrl+r: again")

    def work(self, state: ClusterState, on_stage: _OnStage) -> _Found:
        done = count(1)
        checkup = check_cluster(state, lambda: on_stage(f"Checking, {next(done)}%"))
        on_stage("Finding the fixes")
        teams = {key: team_of(state, key, BY_NAMESPACE) for key in checkup.workloads}
        load = load_document(loads(checkup.simulation), is_changed=False)
        return _Found([*check_document(checkup.with_fixes(), teams), "", *load])

    def action_go_to_nodes(self) -> None:
        finding = self.outline.subject_of(Finding)
        if finding and finding.nodes:
            self.answer(Chosen(finding.nodes))
        else:
            self.tell("This finding is about no node." if finding else "Move to a finding first.")


class ShrinkScreen(_Search):
    BINDINGS = [
        Binding("s", "next_survive", "What must be survived"),
        Binding("o", "choose(False)", "Mark them"),
        Binding("r", "choose(True)", "Drain them"),
        Binding("T", "close", "Close"),
    ]

    def __init__(self, session: Session, marked: Collection[str]) -> None:
        """With marked nodes, only those may go."""
        self._may_drain = not session.launch.access.read_only
        title = f"Shrink: the {counted(len(marked), 'marked node')}" if marked else "Shrink"
        super().__init__(title, session, "s: survive · o: mark" + (" · r: drain" if self._may_drain else ""))
        self._marked, self._survive = frozenset(marked), Survive.NODE

    def work(self, state: ClusterState, on_stage: _OnStage) -> _Found:
        *_, final = Shrinker(
            state, self._marked or state.nodes, self._survive, on_stage=on_stage
        ).improvements()
        return _Found([*shrink_document(final, self.session.require_backend().target)], final.remove)

    def action_next_survive(self) -> None:
        choices = list(Survive)
        self._survive = choices[(choices.index(self._survive) + 1) % len(choices)]
        self.action_search()

    def action_choose(self, to_drain: bool) -> None:
        if self.found and self.found.nodes and (self._may_drain or not to_drain):
            self.answer(Chosen(self.found.nodes, to_drain))
