"""What a plan's manifests and releases add to its impact. They are applied after its nodes have changed."""

from collections.abc import Mapping

from msgspec.structs import replace

from nodeplan.cluster.state import ClusterState
from nodeplan.kube.node import Node
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.capacity.proposal import Proposal
from nodeplan.scheduling.capacity.settling import settled_state
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.simulation import Simulation


def with_proposal(
    impact: Impact, state: ClusterState, changed: Mapping[str, Node], proposal: Proposal
) -> Impact:
    if changed:
        simulation, keys = Simulation.of(state), {str(key): key for key in state.workloads}
        deleted = {pod.pod for pod in impact.pods if pod.after_seconds is not None}
        gains = (
            (keys[gain.workload], node)
            for gain in impact.gains
            if gain.workload in keys
            for node in gain.nodes
        )
        scenario = Scenario(
            changed=changed,
            evicted=tuple(pod for pod in state.pods if pod.is_held and pod.full_name in deleted),
            proposed=tuple(simulation.replacements.first_of_daemon_set(*gain) for gain in gains),
        )
        state = settled_state(simulation, simulation.run(scenario))
    answer = WhatIf(state, proposal=proposal).proposed()
    return replace(
        impact,
        room=impact.room.then(answer.room),
        findings=impact.findings.then(answer.findings),
        proposed=answer.proposed,
        proposed_pods=answer.room.moving,
        add=answer.growth.add if answer.growth else (),
    )
