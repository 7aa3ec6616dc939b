"""The workloads that have no pod now, such as CronJobs, and whose next pod would find no node."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.kube.constraints import CORDON
from nodeplan.scheduling.findings.model import (
    Finding,
    FindingCause,
    Handling,
    Harm,
)
from nodeplan.scheduling.framework.obstacles import Advice
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.pending import large_enough
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.scheduling.snapshot.node_arrays import Mask


class IdleWorkloads:
    def __init__(self, simulation: Simulation, with_pods: Collection[WorkloadKey]) -> None:
        self._simulation, self._with_pods = simulation, with_pods

    @cached_property
    def _idle(self) -> list[tuple[int, WorkloadKey, Mask, bool]]:
        """Each workload with no pod: how many nodes take its next, which, and whether a cordon lets it in."""
        idle, simulation = [], self._simulation
        for key, workload in simulation.state.workloads.items():
            is_idle = key.kind in ("CronJob", "Deployment", "StatefulSet") and key not in self._with_pods
            if is_idle and not (workload.needs.unreadable or workload.paused):
                pod = simulation.view.to_place(simulation.replacements.first_of(key), is_new=True)
                if count := int(np.count_nonzero(nodes := large_enough(pod))):
                    idle.append((count, key, nodes, pod.needs.constraints.tolerates(CORDON)))
        return sorted(idle, key=lambda each: each[:2])

    def findings(self, outcome: Outcome, handling: Handling) -> Iterator[Finding]:
        shared = outcome.displacement
        out, known = shared.view.out, len(self._simulation.occupancy.nodes)
        lost_count = int(np.count_nonzero(out.lost))
        for count, key, nodes, bears_cordon in self._idle if shared.scenario.losses else ():
            if count > lost_count:
                return
            if (nodes & ~(out.removed | out.failed if bears_cordon else out.lost)[:known]).any():
                continue
            if (
                len(out.lost) > known
                and large_enough(shared.view.to_place(shared.replacements.first_of(key), is_new=True)).any()
            ):
                continue
            names = tuple(node.name for node in self._simulation.occupancy.nodes.members(nodes))
            for_good = handling.is_for_good or not (nodes & ~out.removed[:known]).any()
            effect = Harm.DOWN if for_good and key.kind == "CronJob" else Harm.DEGRADED
            message = f"Its next pod has no node{'' if for_good else ' until one of these is back'}"
            fix = Advice("Let it run on other nodes") if for_good else None
            yield Finding(
                key,
                effect,
                FindingCause.STRANDED if for_good else FindingCause.PINNED,
                0,
                0,
                names,
                message,
                fix,
            )
