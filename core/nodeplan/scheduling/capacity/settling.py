"""The cluster as an outcome leaves it, as a state of its own that further questions can be asked of."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND, STORAGE_CLASS_KIND, VOLUME_KIND, VOLUME_LIMIT_KIND, Volume
from nodeplan.kube.constraints import Affinity, Term
from nodeplan.kube.node import Node
from nodeplan.kube.resources import CLAIMS, CSI_NODES, PODS, VOLUMES, Resource
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.topology import HOST_LABEL
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.simulation import Simulation


def settled_state(simulation: Simulation, outcome: Outcome) -> ClusterState:
    """As in the likely replay, once each pod that got a node is ready. Removed nodes are gone."""
    state, fork = simulation.state, simulation.after(outcome)
    nodes = {node.name: node for node in fork.occupancy.nodes.members(fork.out.present)}
    objects = dict(state.objects)
    if state.has(PODS):
        before = {pod.uid for pod in state.pods if pod.node}
        pods = [
            pod if pod.uid in before else replace(pod, node=name, phase="Running", ready=True, waiting="")
            for name in nodes
            for pod in fork.pods_on(name)
        ]
        pending = (replace(pod, ready=False, phase="Pending") for pod in (*fork.pending, *fork.nominated))
        objects[PODS] = {pod.uid or pod.full_name: pod for pod in (*pods, *pending)}
        objects |= _with_volumes(state, (pod for pod in pods if pod.uid not in before), nodes)
    if limits := state.of(VOLUME_LIMIT_KIND):
        added = outcome.displacement.scenario.added
        objects[CSI_NODES] = {**limits, **{node.name: limits[like] for node, like in added if like in limits}}
    return dataclasses.replace(state, nodes=nodes, objects=objects, groups_as_read=state.node_groups)


def _with_volumes(state: ClusterState, placed: Iterable[Pod], nodes: dict[str, Node]) -> dict[Resource, Any]:
    """A new claim gets a volume where its pod went: tied as others of its class are, or else to the node."""
    if not (state.has(CLAIMS) and state.has(VOLUMES)):
        return {}
    claims, volumes = dict(state.of(CLAIM_KIND)), dict(state.of(VOLUME_KIND))
    examples = {volume.storage_class: volume for volume in volumes.values()}
    for pod in placed:
        for name in (f"{pod.namespace}/{claim}" for claim in pod.claims):
            if (claim := claims.get(name)) and not claim.volume:
                keys, labels = [HOST_LABEL], nodes[pod.node].labels
                if example := examples.get(claim.storage_class):
                    terms = example.affinity.terms if example.affinity else ()
                    keys = [each.key for term in terms[:1] for each in term.match_expressions]
                    keys += (key for key, _ in example.zones)
                ties = tuple(Requirement(key, "In", (labels[key],)) for key in keys if key in labels)
                found = state.of(STORAGE_CLASS_KIND).get(claim.storage_class)
                volumes[name] = Volume(
                    name,
                    affinity=Affinity((Term(ties),)) if ties else None,
                    claim=name,
                    zones=(),
                    driver=found.driver if found else "",
                    handle=name,
                    storage_class=claim.storage_class,
                    is_free=False,
                    size=claim.size,
                    is_built_in_disk=False,
                )
                claims[name] = claim._replace(volume=name)
    return {CLAIMS: claims, VOLUMES: volumes}
