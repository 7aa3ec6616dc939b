"""Check and Shrink: answers that take long, and so are worked out once, off the app's thread."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.scheduling.analysis.check import BY_NAMESPACE, check_cluster, team_of
from nodeplan.scheduling.analysis.load import loads
from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from nodeplan.scheduling.findings.model import Finding
from nodeplan.text import counted
from nodeplan_tui.app.panes.nodes import Choice
from nodeplan_tui.app.screens.answer import AnswerViewer, OnStage
from nodeplan_tui.app.screens.node_keys import NODE_KEYS
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.bindings import key
from nodeplan_tui.render.check_text import check_document
from nodeplan_tui.render.document import Block, Document, Tone, notes
from nodeplan_tui.render.findings import load_document
from nodeplan_tui.render.shrink_text import shrink_document


class Chosen(NamedTuple):
    """The nodes to mark in the list."""

    names: Sequence[str]
    to_drain: bool = False


class _Found(NamedTuple):
    blocks: Sequence[Block]
    nodes: Sequence[str] = ()


class _Search(AnswerViewer[Chosen]):
    BINDINGS = [key("ctrl+r", "search", "Work it out again", "Again"), *NODE_KEYS]

    def __init__(self, title: str, session: Session) -> None:
        super().__init__(title, session)
        self.found: _Found | None = None

    @property
    def has_answer(self) -> bool:
        return self.found is not None

    def work(self, state: ClusterState, on_stage: OnStage) -> _Found:
        """Runs in a thread."""
        raise NotImplementedError

    def items(self) -> Document:
        return self.found.blocks if self.found else self.progress_items()

    def on_mount(self) -> None:
        self.action_search()

    def action_search(self) -> None:
        self.found = None
        self.outline.start_over()
        self.repaint()
        self.run_worker(self._search(), exclusive=True)

    async def _search(self) -> None:
        try:
            self.session.fleet.require_current()
            self.found = await self.in_thread(partial(self.work, await self.cluster_state()))
        except NodeplanError as error:
            self.found = _Found(notes(str(error), Tone.ALARM))
        self.repaint()


class CheckScreen(_Search):
    BINDINGS = [
        key("o", "go_to_nodes", "Mark this finding's nodes in the list", "Its nodes"),
        key("F", "close", "Close"),
    ]
    FOOTER = ("o", "W", "ctrl+s", "slash", "ctrl+r", "r", "c")

    def __init__(self, session: Session) -> None:
        super().__init__("Check", session)

    def chosen_nodes(self) -> Choice:
        finding = self.outline.subject_of(Finding)
        return Choice.named(finding.nodes if finding else ())

    def work(self, state: ClusterState, on_stage: OnStage) -> _Found:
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
        key(
            "s", "next_survive", "What must be survived: the loss of a node, of a zone, or nothing", "Survive"
        ),
        key("o", "choose(False)", "Mark the nodes that can go in the list", "Mark them"),
        key("r", "choose(True)", "Mark them, and go on to the drain", "Drain them"),
        key("T", "close", "Close"),
    ]
    FOOTER = ("s", "o", "r", "ctrl+s", "W", "c", "ctrl+r", "slash")

    def __init__(self, session: Session, marked: Collection[str]) -> None:
        """With marked nodes, only those may go."""
        super().__init__(
            f"Shrink: the {counted(len(marked), 'marked node')}" if marked else "Shrink", session
        )
        self.outline.start_at = None
        self._marked, self._survive = frozenset(marked), Survive.NODE

    def work(self, state: ClusterState, on_stage: OnStage) -> _Found:
        *_, final = Shrinker(
            state, self._marked or state.nodes, self._survive, on_stage=on_stage
        ).improvements()
        return _Found([*shrink_document(final, self.session.require_backend().target)], final.remove)

    def action_next_survive(self) -> None:
        choices = list(Survive)
        self._survive = choices[(choices.index(self._survive) + 1) % len(choices)]
        self.action_search()

    def chosen_nodes(self) -> Choice:
        return Choice.named(self.found.nodes if self.found else ())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "choose" and parameters[0] and self.session.launch.access.read_only)

    def action_choose(self, to_drain: bool) -> None:
        if self.found and self.found.nodes:
            self.answer(Chosen(self.found.nodes, to_drain))
        elif self.found:
            self.tell("No node can go.")
