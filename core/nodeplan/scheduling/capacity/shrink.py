"""The most nodes that can go together, and what keeps the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from nodeplan.cluster.state import ClusterState
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import PODS
from nodeplan.kube.topology import zone_of
from nodeplan.scheduling.analysis.load import loads
from nodeplan.scheduling.capacity.keepers import (
    KeepCause,
    Keeper,
    keeper_of_findings,
    size_limits,
    standing_keeper,
)
from nodeplan.scheduling.findings.judge import Judge, room_beside
from nodeplan.scheduling.findings.model import Finding, FindingCause, Findings, Handling, Harm, worst_of_each
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.room import Loads, Room, Verdict
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import UNLISTED, Numbers
from nodeplan.text import counted, listed

_PLACEMENTS_OF_A_FULL_SEARCH = 60_000
"""Trying single nodes after the bisection stops once its tries have moved this many pods."""
_MOST_PODS_FOR_SEVERAL_ORDERS = 10_000
_SMALL = 100
_MOST_FOUND_EXACTLY = 200
"""Draining more nodes together takes seconds a try, so the search settles for a twenty-fifth less."""
_HOURS_A_MONTH = 730


class Survive(StrEnum):
    """What must be no worse afterwards than it is now: losing nothing, any one node, or any one zone too."""

    NONE = "none"
    NODE = "node"
    ZONE = "zone"

    @property
    def losses(self) -> "tuple[Survive, ...]":
        return {Survive.NODE: (self,), Survive.ZONE: (self, Survive.NODE)}.get(self, ())

    @property
    def words(self) -> str:
        return " or ".join(reversed(self.losses))


class Shrinkage(NamedTuple):
    remove: tuple[str, ...]
    bound: int
    """No choice of nodes is larger."""
    keep: Mapping[Keeper, Sequence[str]]
    findings: Findings
    """Of the drain."""
    weaknesses: Sequence[Finding]
    """What the loss that it must survive would do afterwards. Each is there now too."""
    survive: Survive
    state: ClusterState
    loads: Loads
    monthly_saving: float | None
    is_final: bool = False

    @property
    def freed(self) -> dict[str, int]:
        """The allocatable cpu, memory and GPUs of the nodes that go."""
        total = sum((Counter(self.state.nodes[name].allocatable()) for name in self.remove), Counter[str]())
        return {name: amount for name, amount in total.items() if name in ("cpu", "memory") or "gpu" in name}

    @property
    def not_checked(self) -> list[str]:
        unmatched = [str(group) for group in self.state.node_groups if group.minimum and not group.is_matched]
        minimum = (
            f"The minimum size of {listed(unmatched)} may not be kept: it is not known which nodes it has."
        )
        return [*self.findings.not_checked, *([minimum] if unmatched else [])]

    @property
    def loses_empty_dirs(self) -> bool:
        pods = (pod for name in self.remove for pod in self.state.pods_on(name))
        return any(pod.uses_empty_dir and pod.is_held and pod.leaves_in_a_drain for pod in pods)


class _Trial(NamedTuple):
    """What came of draining some nodes together."""

    names: tuple[str, ...]
    outcome: Outcome
    findings: Findings


class Shrinker:
    def __init__(
        self,
        state: ClusterState,
        chosen: Collection[str],
        survive: Survive,
        prices: Mapping[str, float] | None = None,
        on_stage: Callable[[str], None] = lambda stage: None,
    ) -> None:
        """`prices` is by node. With them, the most money is freed, and not the most nodes."""
        if not state.has(PODS):
            raise NodeplanError(f"No node is known to be spare without the pods. {state.unread[PODS]}")
        self._state, self._chosen, self._survive, self._prices = state, set(chosen), survive, prices
        self._limits, self._on_stage = size_limits(state), on_stage
        self._simulation = Simulation.of(state)
        self._judge = Judge(self._simulation, with_autoscalers=False)
        self._kept: dict[str, Keeper] = {}
        self._never: set[str] = set()
        """The nodes that no choice can include."""
        self._moving: dict[str, Numbers] = {}
        """By row, the least that each node's replacements ask."""
        self._placements = 0
        self._refusal = Keeper(KeepCause.ROOM)

    def improvements(self) -> Iterator[Shrinkage]:
        """Answers that were each checked, and are each better than the one before. The last is final."""
        candidates, best = (
            self._candidates(),
            self._answer(self._drain(()), chain(*self._weaknesses_now.values())),
        )
        yield best
        orders = [self._within_limits(order) for order in self._orders(candidates)]
        for order in orders:
            if found := self._longest_start(order, self._worth(best.remove)):
                yield (best := found)
        for found in self._one_more_each(best.remove, orders[0]):
            yield (best := found)
        yield best._replace(keep=self._keepers(best.remove), is_final=True)

    def _worth(self, names: Collection[str]) -> tuple[float, int]:
        return sum(self._prices[name] for name in names) if self._prices else 0, len(names)

    def _candidates(self) -> list[str]:
        """The nodes that could go if they were the only one."""
        for done, (name, node) in enumerate(self._state.nodes.items()):
            self._on_stage(f"Trying each node, {done:,} of {len(self._state.nodes):,}")
            keeper = (
                standing_keeper(node, self._state.pods_on(name))
                if name in self._chosen
                else Keeper(KeepCause.NOT_CHOSEN)
            )
            if keeper is None:
                outcome = self._simulation.run(Scenario.losing([name]))
                self._moving[name], keeper = _asked(outcome), self._against(outcome)[1]
            if keeper:
                self._kept[name] = keeper
                self._never |= {name} if keeper.holds_in_any_choice else set()
        return [name for name in self._state.nodes if name not in self._kept]

    def _orders(self, names: Sequence[str]) -> Iterator[list[str]]:
        """A large pod is the first to find no gap, so the nodes whose pods are all small go first."""
        nodes = self._simulation.occupancy.nodes
        whole, typical = nodes.sizes.sum(axis=1), np.median(nodes.sizes, axis=1)

        def cost(name: str) -> float:
            """The share of the cluster that goes with the node, for what that frees."""
            share = float((nodes.sizes[:, nodes.positions[name]] / whole).sum())
            return round(float(np.log2(share / max(self._prices[name] if self._prices else 1, 1e-9))), 1)

        def load(name: str) -> float:
            return float((self._moving[name][:2] / typical).max())

        def largest_pod(name: str) -> float:
            pods = (pod for pod in self._simulation.pods_on(name) if pod.leaves_in_a_drain)
            return max(
                (max(pod.needs.scored[0] / typical[0], pod.needs.scored[1] / typical[1]) for pod in pods),
                default=0,
            )

        keys = {name: (cost(name), largest_pod(name), load(name)) for name in names}
        orders = [sorted(names, key=keys.__getitem__), sorted(names, key=lambda name: keys[name][::2])]
        # What is left must be even for a spread over zones, and to outlast the loss of one.
        orders.insert(self._survive is not Survive.ZONE, self._zones_in_turn(orders[0]))
        distinct = [order for index, order in enumerate(orders) if order not in orders[:index]]
        yield from distinct if len(self._state.pods) <= _MOST_PODS_FOR_SEVERAL_ORDERS else distinct[:1]

    def _zones_in_turn(self, order: Sequence[str]) -> list[str]:
        """Each time from the zone that has the most nodes left."""
        left, turns = Counter(map(zone_of, self._state.nodes.values())), {}
        for name in order:
            left[zone := zone_of(self._state.nodes[name])] -= 1
            turns[name] = -left[zone]
        return sorted(order, key=turns.__getitem__)

    def _longest_start(self, order: Sequence[str], to_beat: tuple[float, int]) -> Shrinkage | None:
        """The most of the first nodes that can go, if that is worth more."""
        most = self._most_of(order)
        least = next((size for size in range(most + 1) if self._worth(order[:size]) > to_beat), most + 1)
        trials, answers = dict[int, _Trial](), dict[int, Shrinkage]()

        def survives(size: int) -> bool:
            if (size in trials or self._try(order[:size], trials)) and (
                found := self._survival(trials[size])
            ):
                answers[size] = found
            return size in answers

        # Drains are far cheaper to try than the losses after them, so they narrow the range first.
        most = _largest(least, most + 1 - _precision(most), lambda size: self._try(order[:size], trials))
        return answers.get(_largest(least, most, survives))

    def _one_more_each(self, names: Sequence[str], order: Sequence[str]) -> Iterator[Shrinkage]:
        taken, trials, self._placements = list(names), dict[int, _Trial](), 0
        for name in (name for name in order if name not in names):
            more = [*taken, name]
            if self._most_of(more) < len(more):
                self._kept[name] = Keeper(KeepCause.ROOM)
            elif self._within_limits(more) != more:
                continue
            elif (
                self._placements <= _PLACEMENTS_OF_A_FULL_SEARCH
                and len(more) <= _MOST_FOUND_EXACTLY
                and self._try(more, trials)
                and (found := self._survival(trials[len(more)]))
            ):
                taken = more
                yield found
            else:
                self._kept[name] = self._refusal

    def _within_limits(self, order: Sequence[str]) -> list[str]:
        left, allowed = [limit.removable for limit in self._limits], []
        for name in order:
            groups = [index for index, limit in enumerate(self._limits) if name in limit.nodes]
            if spent := [index for index in groups if left[index] <= 0]:
                self._kept[name] = self._limits[spent[0]].keeper
                continue
            allowed.append(name)
            for index in groups:
                left[index] -= 1
        return allowed

    def _try(self, names: Sequence[str], trials: dict[int, _Trial]) -> bool:
        self._on_stage(f"Draining {counted(len(names), 'node')}")
        outcome = self._simulation.run(Scenario.losing(names), stops_at_first_miss=True)
        findings, keeper = self._against(outcome)
        self._placements += len(outcome.displacement.moves) * max(len(outcome.tally.pending), 1)
        if keeper:
            self._refusal = keeper
        else:
            trials[len(names)] = _Trial(tuple(names), outcome, findings)
        return keeper is None

    def _drain(self, names: tuple[str, ...]) -> _Trial:
        outcome = self._simulation.run(Scenario.losing(names))
        return _Trial(names, outcome, self._judge.findings(outcome))

    def _against(self, outcome: Outcome) -> tuple[Findings, Keeper | None]:
        """The findings of a drain, and what speaks against it."""
        findings = self._judge.findings(outcome, Handling(is_for_good=True))
        fits = (
            outcome.verdict is Verdict.FITS
            and not outcome.tally.preempted
            and room_beside(Room(), findings) == Room()
        )
        return findings, keeper_of_findings(findings, fits)

    def _survival(self, trial: _Trial) -> Shrinkage | None:
        """The answer, unless some loss is worse afterwards than any is now."""
        weaknesses = list[Finding]()
        for after in self._placements_after(trial) if self._survive.losses else ():
            for lost, known in self._weaknesses_now.items():
                now = {each.workload: each for each in known}
                for findings in self._losses(after, lost):
                    if worse := [each for each in findings if _is_worse(each, now.get(each.workload))]:
                        self._refusal = Keeper(KeepCause(f"survive_{lost}"), worse[0].workload)
                        return None
                    weaknesses += findings
        return self._answer(trial, weaknesses)

    def _placements_after(self, trial: _Trial) -> Iterator[Simulation]:
        """Where the pods land decides what a later loss does, so a small cluster is tried in several ways."""
        for number in range(4 if len(self._state.nodes) <= _SMALL else 1):
            drained = self._simulation.after(trial.outcome, number)
            yield drained.after(Scenario.losing(trial.names, Loss.REMOVED))

    @cached_property
    def _weaknesses_now(self) -> dict[Survive, tuple[Finding, ...]]:
        """Apart, so that what a zone's loss does now excuses nothing of a node's loss afterwards."""
        return {
            lost: worst_of_each(chain(*self._losses(self._simulation, lost))) for lost in self._survive.losses
        }

    def _losses(self, simulation: Simulation, lost: Survive) -> Iterator[Findings]:
        """The fullest first, as that is the likeliest to fail."""
        nodes, groups = simulation.occupancy.nodes, defaultdict(list)
        for node in sorted(
            nodes.members(simulation.out.present),
            key=lambda node: -simulation.occupancy.scored[0, nodes.positions[node.name]],
        ):
            groups[zone_of(node) if lost is Survive.ZONE else node.name].append(node.name)
        for done, names in enumerate(groups.values()):
            self._on_stage(f"Losing each {lost} that is left, {done:,} of {len(groups):,}")
            outcome = simulation.run(Scenario.losing(names, Loss.FAILED))
            yield self._judge.findings(outcome)
            self._placements += len(outcome.displacement.moves) * max(len(outcome.tally.pending), 1)

    def _answer(self, trial: _Trial, weaknesses: Iterable[Finding]) -> Shrinkage:
        return Shrinkage(
            tuple(sorted(trial.names)),
            self._bound,
            self._keepers(trial.names),
            trial.findings,
            worst_of_each(weaknesses),
            self._survive,
            self._state,
            loads(self._simulation, trial.outcome),
            round(self._worth(trial.names)[0] * _HOURS_A_MONTH, 2) if self._prices else None,
        )

    def _keepers(self, removed: Collection[str]) -> dict[Keeper, list[str]]:
        grouped = defaultdict(list)
        for name in sorted(self._state.nodes.keys() - set(removed)):
            grouped[self._kept.get(name, Keeper(KeepCause.NOT_TRIED))].append(name)
        return dict(sorted(grouped.items(), key=lambda each: -len(each[1])))

    @cached_property
    def _spare(self) -> Numbers:
        """By row and node, what is free for the pods that move."""
        occupancy = self._simulation.occupancy
        spare: Numbers = np.maximum(occupancy.free[: len(occupancy.nodes.rows)], 0)
        return spare

    def _weights(self, names: Sequence[str]) -> Numbers:
        """By row and node, how much less is free once the node has gone: its pods, and its own room."""
        positions = [self._simulation.occupancy.nodes.positions[name] for name in names]
        weights: Numbers = (
            self._spare[:, positions]
            + np.array([self._moving[name] for name in names], np.int64).reshape(-1, len(self._spare)).T
        )
        return weights

    def _most_of(self, order: Sequence[str]) -> int:
        """How many of the first nodes could go if pods could be cut to any size."""
        fitting = self._weights(order).cumsum(axis=1, dtype=np.float64) <= self._spare.sum(
            axis=1, keepdims=True, dtype=np.float64
        )
        return int(fitting.all(axis=0).sum())

    @cached_property
    def _bound(self) -> int:
        """As `_most_of`, with the lightest nodes first for each resource, and within the minimum sizes."""
        names = [name for name in self._moving if name not in self._never]
        lightest = np.sort(self._weights(names), axis=1).cumsum(axis=1, dtype=np.float64)
        by_room = int(
            (lightest <= self._spare.sum(axis=1, keepdims=True, dtype=np.float64)).all(axis=0).sum()
        )
        held = sum(
            max(len(limit.nodes.intersection(names)) - max(limit.removable, 0), 0) for limit in self._limits
        )
        return min(by_room, len(names) - held)


def _asked(outcome: Outcome) -> Numbers:
    asked = np.zeros(len(outcome.displacement.before.nodes.rows), np.int64)
    for move in outcome.displacement.moving:
        options = [dict(option.to_place.info.amounts) for option in move.options]
        for row in options[0].keys() - {UNLISTED} if not move.unknown_rules else ():
            asked[row] += min(amounts.get(row, 0) for amounts in options)
    return asked


def _is_worse(finding: Finding, now: Finding | None) -> bool:
    if finding.effect is Harm.UNKNOWN:
        return False
    is_new_shortage = finding.cause is FindingCause.NO_ROOM and (
        now is None or finding.ready_after < now.ready_after
    )
    return now is None or finding.effect.rank < now.effect.rank or is_new_shortage


def _precision(size: int) -> int:
    return size // 25 if size > _MOST_FOUND_EXACTLY else 1


def _largest(least: int, most: int, holds: Callable[[int], bool]) -> int:
    """The largest size in the range that holds, or one below it. The top is tried first."""
    good, bad, step = least - 1, most + 1, 1
    while bad - good > _precision(bad):
        size = max(bad - step, (good + bad) // 2)
        if holds(size):
            good, step = size, bad
        else:
            bad, step = size, max(2 * step, _precision(size))
    return good
