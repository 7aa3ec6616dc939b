"""Planning waves: as many nodes at once as the limits and the room allow. No I/O."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.kube.topology import zone_of
from nodeplan.nodes.drain.preview import DrainStep, Previewer
from nodeplan.operations.roll.limits import Demand, Limit, Limits, Obstacle
from nodeplan.operations.roll.settings import RollSettings, most_unavailable
from nodeplan.plan.policy import room_risks
from nodeplan.scheduling.simulator.room import Room, Verdict
from nodeplan.scheduling.simulator.scenario import Scenario

if TYPE_CHECKING:
    from nodeplan.scheduling.simulator.outcome import Outcome

_MOST_MISSES = 3
"""How many nodes may turn out to lack room before a wave stops growing."""


@dataclass(frozen=True, slots=True)
class Wave:
    nodes: tuple[str, ...]
    zone: str
    why: Obstacle
    """Why it is no larger."""
    room: Room
    drain: DrainStep


class Blocked(NamedTuple):
    node: str
    why: Obstacle
    room: Room | None = None


def lacking_room(room: Room) -> Obstacle:
    """The obstacle for nodes whose pods lack room even in the smallest wave."""
    flags = " ".join(f"--accept-room {risk}" for risk in sorted(room_risks(room)))
    fix = "Fix the cause" if room.verdict is Verdict.UNKNOWN else "Add a node or make room"
    return Obstacle(Limit.ROOM, f"{room.summary}. {fix}, or take the risk with {flags}.")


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
        from nodeplan.scheduling.simulator.simulation import Simulation

        self._previewer, self._settings = previewer, settings
        self._simulation = Simulation.of(previewer.state)
        most = most_unavailable(settings.max_unavailable, total)
        limits = self._limits = Limits(previewer, most, retired, self._pods_on)
        # Servicing a node that is down already costs least, and leaves more for the later waves.
        self._left = dict.fromkeys(
            sorted(names, key=lambda name: (name not in limits.not_ready, name not in limits.down))
        )
        self._last_size = 1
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
            elif self._settings.accepts((outcome := self._try([name])).room, 1):
                for each in self.blocked:
                    self._left[each.node] = self._left.pop(each.node)
                return self._grown([name], outcome)
            else:
                self.blocked.append(Blocked(name, lacking_room(outcome.room), outcome.room))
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

    def _try(self, names: Sequence[str]) -> "Outcome":
        pods = [pod for name in names for pod in self._pods_on(name)]
        scenario = Scenario.draining(names, pods, {pod.uid for pod in pods if self._previewer.evicts(pod)})
        return self._simulation.run(scenario, is_quick=True)

    def _grown(self, wave: list[str], outcome: "Outcome") -> Wave:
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
                if self._settings.accepts((tried := self._try(filled[:size])).room, size):
                    wave, outcome = filled[:size], tried
                else:
                    too_many, miss = size, tried
                size = (len(wave) + too_many) // 2
            if miss:
                name = filled[len(wave)]
                misses[name] = Obstacle(Limit.ROOM, f"with {name}, {miss.room.summary}")
        self._outcome = outcome
        pods = [replace(pod, node=name) for name in wave for pod in self._pods_on(name)]
        zone = zone_of(self._previewer.state.nodes[wave[0]])
        return Wave(
            tuple(wave),
            zone,
            self._why(wave, [*misses.values(), *obstacles]),
            outcome.room,
            self._previewer.step(wave, pods).with_returning(outcome.room),
        )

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
            if obstacle := limits.against_joining(wave, taken, name):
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
