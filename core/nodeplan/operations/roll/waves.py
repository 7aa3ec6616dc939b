"""Planning waves: as many nodes at once as the limits, the room and the findings allow. No I/O."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from nodeplan.cluster.budgets import Budget
from nodeplan.cluster.pods import Pod
from nodeplan.kube.topology import zone_of
from nodeplan.nodes.drain.preview import DrainStep, Previewer
from nodeplan.operations.roll.limits import Demand, Limit, Limits, Obstacle
from nodeplan.operations.roll.settings import RollSettings, most_unavailable
from nodeplan.plan.policy import ROOM, Flag, Objection, decide
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.findings.model import Findings, Harm
from nodeplan.scheduling.simulator.room import Loads, Room, Verdict
from nodeplan.scheduling.simulator.scenario import Scenario

if TYPE_CHECKING:
    from nodeplan.scheduling.simulator.outcome import Outcome

_MOST_MISSES = 3
"""How many nodes the simulation may keep out before a wave stops growing."""


@dataclass(frozen=True, slots=True)
class Wave:
    nodes: tuple[str, ...]
    zone: str
    why: Obstacle
    """Why it is no larger."""
    room: Room
    drain: DrainStep
    findings: Findings
    waits_for: Budget | None = None
    """A budget of its pods that allows no eviction now, but may heal."""
    load: Loads = field(default_factory=dict)
    """Now, and while its nodes are out. Only a first wave has it."""


class Blocked(NamedTuple):
    node: str
    why: Obstacle
    room: Room | None = None


class _Trial(NamedTuple):
    """The drain of some nodes, simulated and decided."""

    drain: DrainStep
    outcome: "Outcome"
    findings: Findings
    objections: tuple[Objection, ...]


def objections_of(blocked: Iterable[Blocked]) -> list[Objection]:
    """Each objection once, however many nodes it holds back."""
    found: dict[tuple[str, tuple[Flag, ...]], Objection] = {}
    for objection in (objection for each in blocked for objection in each.why.objections):
        found.setdefault((objection.subject, objection.flags), objection)
    return list(found.values())


class WavePlanner:
    def __init__(
        self,
        previewer: Previewer,
        names: Sequence[str],
        settings: RollSettings,
        total: int,
        retired: Collection[str] = (),
    ) -> None:
        """`names` are the nodes still to do, of the roll's `total`."""
        # Here, so that `roll --status` does not pay for numpy.
        from nodeplan.scheduling.findings.judge import Judge

        self._previewer, self._settings = previewer, settings
        self._simulation, self._judge = previewer.simulation, Judge(previewer.simulation)
        most = most_unavailable(settings.max_unavailable, total)
        limits = self._limits = Limits(previewer, most, retired, self._pods_on)
        # Servicing a node that is down already costs least, and leaves more for the later waves.
        self._left = dict.fromkeys(
            sorted(names, key=lambda name: (name not in limits.not_ready, name not in limits.down))
        )
        self._last_size = 1
        self._refused: dict[str, Obstacle] = {}
        """The nodes that could not go even alone, and so are not tried with others."""
        self.blocked: list[Blocked] = []
        """Once `next_wave` has given None: each node that is left, and why it cannot go."""

    def waves(self, reopened: Collection[str] = ()) -> Iterator[Wave]:
        """The waves, each as if those before it had run. `reopened` are cordoned until their wave."""
        while wave := self.next_wave():
            yield wave
            for name in wave.nodes:
                del self._left[name]
            self._limits.serviced(wave.nodes)
            self._limits.down.difference_update(name for name in wave.nodes if name in reopened)
            self._last_size = len(wave.nodes)
            if self._left:
                self._simulation = self._simulation.after(self._outcome).reopened(wave.nodes)

    def next_wave(self) -> Wave | None:
        self.blocked = []
        for name in self._in_order():
            if obstacle := self._limits.against(name):
                self.blocked.append(Blocked(name, obstacle))
            elif (trial := self._try([name])).objections:
                is_short = any(objection.subject == ROOM for objection in trial.objections)
                limit = Limit.ROOM if is_short else Limit.DRAIN
                why = Obstacle.of(limit, *trial.objections)._replace(findings=trial.findings)
                self._refused[name] = Obstacle(limit, f"{name} is blocked")
                self.blocked.append(Blocked(name, why, trial.outcome.room if is_short else None))
            else:
                for each in self.blocked:
                    self._left[each.node] = self._left.pop(each.node)
                return self._grown([name], trial)
        return None

    def _in_order(self) -> Iterator[str]:
        """Last come the nodes whose drain would have to wait for a budget."""
        waiting = []
        for name in self._left:
            if self._limits.spent_budget(name):
                waiting.append(name)
            else:
                yield name
        yield from waiting

    def _pods_on(self, name: str) -> Collection[Pod]:
        return self._simulation.pods_on(name)

    def _try(self, names: Sequence[str]) -> _Trial:
        step = self._previewer.step(names, self._simulation)
        pods = (pod for name in names for pod in self._pods_on(name))
        scenario = Scenario.draining(names, pods, {pod.uid for pod in step.evicted})
        outcome = self._simulation.run(scenario)
        findings = self._judge.findings(outcome, step.handling)
        step = step.sparing(findings)
        findings, consent = step.left_of(findings), self._settings.consent
        # A shortage is accepted only for a single node, which leaves no smaller wave to try.
        consent = consent._replace(accept_room=()) if len(names) > 1 else consent
        impact = Impact(room=Room(outcome.verdict), findings=findings)
        return _Trial(step, outcome, findings, decide(impact, consent, step).objections)

    def _against(self, trial: _Trial, name: str) -> Obstacle | None:
        """What keeps a wave from growing by that node: an objection, or harm that its nodes do together."""
        if trial.findings.shortage is not Verdict.FITS or trial.findings.needs_new_nodes:
            return Obstacle(Limit.ROOM, f"{name} is left out, as a pod might not fit")
        for objection in trial.objections:
            limit = Limit.ROOM if objection.subject == ROOM else Limit.DRAIN
            return Obstacle(limit, f"with {name}, {objection.subject}: {objection.message}")
        for finding in trial.findings:
            if finding.effect.rank <= Harm.INTERRUPTED.rank and len(finding.nodes) > 1:
                return Obstacle(Limit.REPLICAS, f"with {name}, {finding.workload} would be {finding.effect}")
        return None

    def _grown(self, wave: list[str], trial: _Trial) -> Wave:
        misses: dict[str, Obstacle] = {}
        while True:
            filled, obstacles = self._filled(wave, misses)
            if filled == wave or len(misses) >= _MOST_MISSES:
                break
            # Simulating far more nodes than will fit is what takes time.
            filled = filled[: 2 * max(len(wave), self._last_size)]
            size = too_many = len(filled)
            miss = None
            while size > len(wave):
                if self._against(tried := self._try(filled[:size]), filled[size - 1]):
                    too_many, miss = size, tried
                else:
                    wave, trial = filled[:size], tried
                size = (len(wave) + too_many) // 2
            if miss and (obstacle := self._against(miss, filled[len(wave)])):
                misses[filled[len(wave)]] = obstacle
        self._outcome, room = trial.outcome, trial.outcome.brief_room
        return Wave(
            tuple(wave),
            zone_of(self._previewer.state.nodes[wave[0]]),
            self._why(wave, [*misses.values(), *obstacles]),
            room,
            trial.drain.with_returning(room),
            trial.findings,
            self._limits.spent_budget(wave[0]),
            self._load(trial.outcome),
        )

    def _load(self, outcome: "Outcome") -> Loads:
        if self._simulation is not self._previewer.simulation:
            return {}
        from nodeplan.scheduling.analysis.load import loads

        return loads(self._simulation, outcome)

    def _filled(self, start: Sequence[str], misses: Collection[str]) -> tuple[list[str], list[Obstacle]]:
        """The wave with every node that the limits let join, and what kept the others out."""
        limits, wave, taken = self._limits, list(start), Demand()
        for name in wave:
            taken.add(limits.demand(name))
        obstacles = []
        for name in self._left:
            if name in start or name in misses:
                continue
            if name not in limits.down and limits.against_growing(wave):
                break
            if obstacle := limits.against_joining(wave, taken, name) or self._refused.get(name):
                obstacles.append(obstacle)
            elif (budget := limits.spent_budget(name)) and not limits.spent_budget(wave[0]):
                reason = f"{name} would wait for budget {budget.full_name}, which allows no disruption now"
                obstacles.append(Obstacle(Limit.BUDGET, reason))
            else:
                wave.append(name)
                taken.add(limits.demand(name))
        return wave, obstacles

    def _why(self, wave: Sequence[str], obstacles: Sequence[Obstacle]) -> Obstacle:
        if len(wave) == len(self._left):
            return Obstacle(Limit.LAST, "no other node is left")
        return self._limits.against_growing(wave) or min(
            obstacles, key=lambda obstacle: list(Limit).index(obstacle.limit)
        )
