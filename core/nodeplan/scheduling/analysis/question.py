"""A what-if question as a person asks it, worked out on one picture of the cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.kube.scope import Scope
from nodeplan.kube.topology import groups
from nodeplan.scheduling.analysis.whatif import Answer, WhatIf
from nodeplan.scheduling.capacity.proposal import Proposal
from nodeplan.scheduling.capacity.sizes import resized
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.text import counted, listed

MOST_ADDED = 5000


class Addition(NamedTuple):
    number: int
    like: str
    size: Mapping[str, str] = {}


class Question:
    """Nodes are added and removed, the proposal is carried out, and then the chosen nodes are lost."""

    def __init__(
        self,
        state: ClusterState,
        scope: Scope,
        each: str = "",
        additions: Sequence[Addition] = (),
        removed: Collection[str] = (),
        proposal: Proposal | None = None,
    ) -> None:
        """With `each`, the chosen nodes are lost a group at a time. Raises NodeplanError."""
        self.scope, self.each = scope, each
        self._state, self._removed, self._proposal = state, removed, proposal
        self._base, self.more_nodes = _adding(state, additions)
        self.added = {new.node.name: new.node for new in self._base.added}
        self.nodes = [
            node for name, node in (*state.nodes.items(), *self.added.items()) if name not in removed
        ]
        """Those that there are before any is lost."""
        chosen = chosen_nodes(state, scope) if scope.is_narrowed or each else []
        self._chosen = [name for name in chosen if name not in removed]
        if chosen and not self._chosen:
            raise NodeplanError("--without removes all the chosen nodes, so none is left to lose.")
        # The word is looked up among all nodes, so that it means the same with any selector.
        self.groups = groups(self.nodes, each) if each else {}
        self._scenarios = self._chosen_groups() if each else {}

    @property
    def warnings(self) -> list[str]:
        grouped = {name for members in self._scenarios.values() for name in members}
        left_out = [name for name in self._chosen if name not in grouped] if self.each else []
        return [f"No scenario covers {listed(left_out)}: no {self.each} label."] if left_out else []

    def answers(self, loss: Loss, on_stage: Callable[[str], None] = lambda stage: None) -> list[Answer]:
        """One for each scenario, worst first."""
        asked, total = self._what_if, len(self._scenarios)
        if self.each:
            return asked.each(
                self._scenarios, loss, lambda done: on_stage(f"Simulating {done + 1:,} of {total:,}")
            )
        if self._chosen:
            return [asked.lose(self._chosen, loss)]
        return [asked.proposed() if self._proposal or self._removed else asked.pending()]

    @cached_property
    def _what_if(self) -> WhatIf:
        return WhatIf(self._state, self._base, self._removed, self._proposal)

    def _chosen_groups(self) -> dict[str, list[str]]:
        """An added node goes with its zone, but is no scenario of its own."""
        chosen = set(self._chosen)
        taken = chosen if self.scope.is_narrowed else chosen | self.added.keys()
        found = {
            name: [member for member in members if member in taken]
            for name, members in self.groups.items()
            if not chosen.isdisjoint(members)
        }
        if not found:
            raise NodeplanError(
                f"None of the chosen nodes has a {self.each} label, so --each has nothing to try."
            )
        return found


def chosen_nodes(state: ClusterState, scope: Scope) -> list[str]:
    if not (state.nodes or scope.is_narrowed):
        raise NodeplanError("The cluster has no nodes.")
    return [node.name for node in scope.live(state.nodes)]


def _adding(state: ClusterState, additions: Sequence[Addition]) -> tuple[Scenario, str]:
    """With words for them, such as `2 more nodes like web-1`."""
    scenario, words = Scenario(), []
    for number, like, size in additions:
        (model,) = Scope((like,), is_typed=True).live(state.nodes)
        taken = {*state.nodes, *(new.node.name for new in scenario.added)}
        scenario |= Scenario.adding(number, resized(model, size) if size else model, taken)
        spelled = ",".join(map("=".join, size.items()))
        words.append(f"{counted(number, 'more node')} like {model.name}{spelled and f' ({spelled})'}")
    return scenario, " and ".join(words)
