"""Whether an autoscaler would add nodes for the pods that a scenario leaves without one."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace as with_fields
from functools import cached_property
from itertools import zip_longest

from nodeplan.cluster.autoscalers import NODE_POOL_KIND, NODE_POOL_LABEL, SCALER_STATUS_KIND, Scaler
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.kube.resources import CONFIG_MAPS, NODE_POOLS
from nodeplan.scheduling.capacity.growth import MOST_MODELS, Growth, dead_zones, fewest_nodes_to_add
from nodeplan.scheduling.capacity.new_nodes import NewNodes, capacity_of, tie_to_a_node
from nodeplan.scheduling.simulator.outcome import Outcome
from nodeplan.scheduling.simulator.room import Outlook, Scaling
from nodeplan.scheduling.simulator.scenario import Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from nodeplan.text import counted, listed

_SIGNS = {
    Scaler.KARPENTER: ("karpenter.sh/",),
    Scaler.CLUSTER_AUTOSCALER: (
        "k8s.io/cluster-autoscaler",
        "ToBeDeletedByClusterAutoscaler",
        "DeletionCandidateOfClusterAutoscaler",
    ),
}
_APP_LABELS = ("app.kubernetes.io/name", "app", "k8s-app")
_APP_NAMES = {Scaler.KARPENTER: "karpenter", Scaler.CLUSTER_AUTOSCALER: "cluster-autoscaler"}
_HALTS_ABOVE_NODES, _HALTS_ABOVE_SHARE = 3, 0.45
_MOST_CAUSES = 3


class Autoscaling:
    """Prepared once for a simulation, and good for its forks."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._state = simulation, simulation.state
        self._made: dict[tuple[frozenset[str], tuple[str, ...]], list[NewNodes]] = {}

    def of(self, outcome: Outcome) -> dict[WorkloadKey, Scaling]:
        """An answer for each workload that is short of room. None where nothing speaks of an autoscaler."""
        if not (outcome.tally.unplaced and self._has_any):
            return {}
        trial = _Trial(self._simulation, outcome, self._new_nodes(outcome), self._unseen or self._unread)
        return {key: trial.answer(key) for key in sorted(outcome.tally.unplaced)}

    def of_pending(self) -> dict[WorkloadKey, Scaling]:
        """For the pods that are Pending now."""
        return self.of(self._simulation.run(Scenario(places_pending=True))) if self._has_any else {}

    def _new_nodes(self, outcome: Outcome) -> list[NewNodes]:
        """What each group would add in this scenario. Most scenarios share the answer."""
        nodes, out = outcome.displacement.before.nodes, outcome.displacement.view.out
        failed = {node.name for node in nodes.members(out.failed)}
        dead = frozenset(dead_zones(nodes.members(out.present), failed) if failed else ())
        stopped = {scaler: self._why_stopped(scaler, outcome, failed) for scaler in Scaler}
        made = self._made if nodes is self._simulation.occupancy.nodes else {}
        if (key := (dead, tuple(stopped.values()))) not in made:
            made[key] = [
                NewNodes(
                    group._replace(doubt=stopped[group.scaler], coming=0) if stopped[group.scaler] else group,
                    [nodes.nodes[nodes.positions[node.name]] for node in group.nodes],
                    dead,
                )
                for group in self._state.node_groups
            ]
        return made[key]

    def _why_stopped(self, scaler: Scaler, outcome: Outcome, failed: Collection[str]) -> str:
        """Why the autoscaler itself may not act in this scenario."""
        pods, size = self._own_pods[scaler], len(self._state.nodes)
        unplaced = {move.pod.uid for moves, _ in outcome.tally.unplaced.values() for move, _ in moves}
        if pods and not any(pod.ready and pod.uid not in unplaced for pod in pods):
            return f"needs {scaler} itself, which would have no ready pod"
        down = len(self._unreachable.union(failed))
        if scaler is Scaler.CLUSTER_AUTOSCALER and down > max(_HALTS_ABOVE_NODES, _HALTS_ABOVE_SHARE * size):
            return f"may be halted, with {down:,} of {size:,} nodes down"
        return ""

    @cached_property
    def _unreachable(self) -> set[str]:
        return {name for name, node in self._state.nodes.items() if node.is_unreachable}

    @property
    def _has_any(self) -> bool:
        return bool(self._state.node_groups or self._state.of(SCALER_STATUS_KIND) or self._unseen)

    @cached_property
    def _unseen(self) -> list[str]:
        """A cause for each autoscaler that shows itself, but whose groups are not known."""
        state, statuses = self._state, self._state.of(SCALER_STATUS_KIND).values()
        causes = [f"Cluster Autoscaler runs, but {status.doubt}" for status in statuses if status.doubt]
        for scaler, is_seen, kind in (
            (Scaler.KARPENTER, bool(state.of(NODE_POOL_KIND)), "NodePools"),
            (Scaler.CLUSTER_AUTOSCALER, bool(statuses), "status"),
        ):
            signs = (
                f"node {node.name} has {key}, but {scaler}'s {kind} could not be read"
                for node in ([] if is_seen else state.nodes.values())
                for key in (*node.labels, *(taint.key for taint in node.taints))
                if key.startswith(_SIGNS[scaler])
            )
            causes += filter(None, [next(signs, "")])
        return causes

    @cached_property
    def _unread(self) -> list[str]:
        """Cluster Autoscaler need not mark its nodes, so it may run beside Karpenter unseen."""
        state = self._state
        is_karpenters = all(NODE_POOL_LABEL in node.labels for node in state.nodes.values())
        if state.has(CONFIG_MAPS) or is_karpenters or not state.has(NODE_POOLS):
            return []
        return ["Cluster Autoscaler's status could not be read"]

    @cached_property
    def _own_pods(self) -> dict[Scaler, list[Pod]]:
        """The pods that say they are an autoscaler. They only ever count against it: it may run elsewhere."""
        found: dict[Scaler, list[Pod]] = {scaler: [] for scaler in Scaler}
        for pods in self._state.replicas.pods.values():
            names = [value for pod in pods[:1] for key, value in pod.labels if key in _APP_LABELS]
            for scaler, app in _APP_NAMES.items():
                if any(name.endswith(app) for name in names):
                    found[scaler] += pods
        return found


class _Trial:
    """One outcome, tried again with the nodes that the groups could add."""

    def __init__(
        self, base: Simulation, outcome: Outcome, groups: Sequence[NewNodes], unseen: Sequence[str]
    ) -> None:
        shared = outcome.displacement
        self._outcome, self._unseen, self._is_for_pending = outcome, unseen, shared.scenario.places_pending
        view, nodes = shared.view, shared.before.nodes
        self._simulation = with_fields(
            base,
            occupancy=shared.before,
            out=view.out,
            pending=shared.pending,
            nominated=view.nominated,
            _rules=view.rules,
        )
        self._removed = {node.name for node in nodes.members(view.out.removed)}
        self._groups = groups
        self._pods = {
            key: list(dict.fromkeys(option.to_place for _, option in unplaced))
            for key, (unplaced, _) in outcome.tally.unplaced.items()
        }
        self._refusals = {
            key: {each: _any(map(each.refusal, pods)) for each in self._groups}
            for key, pods in self._pods.items()
            if not _any(map(tie_to_a_node, pods))
        }

    @cached_property
    def _models(self) -> dict[str, NewNodes]:
        """By the name of each node that is copied, its group. Only groups that suit some pod have any."""
        wanted = [
            each for each in self._groups if any(not refusals[each] for refusals in self._refusals.values())
        ]
        in_turn = zip_longest(*([(model.name, each) for model in each.models] for each in wanted))
        return dict([pair for pairs in in_turn for pair in pairs if pair][:MOST_MODELS])

    @cached_property
    def _growth(self) -> Growth:
        if not self._models:
            return Growth()
        models = {
            model.name: model
            for each in dict.fromkeys(self._models.values())
            for model in each.models
            if self._models.get(model.name) is each
        }
        scenario = with_fields(self._outcome.displacement.scenario, changed={}, added=())
        return fewest_nodes_to_add(self._simulation, scenario, self._outcome, models, self._is_within_limits)

    def _sum(self, group: NewNodes, counts: Mapping[str, int]) -> Counter[str]:
        total = Counter[str]()
        for model in group.models:
            if count := counts.get(model.name):
                total.update({resource: count * amount for resource, amount in capacity_of(model).items()})
        return total

    def _is_within_limits(self, counts: Mapping[str, int], like: str) -> bool:
        each = self._models[like]
        total = self._sum(each, counts)
        # Nodes that are on their way were asked for by the pods that are Pending now.
        if self._is_for_pending and each.group.coming:
            total -= self._sum(each, {like: each.group.coming})
        return all(total[resource] <= max(left, 0) for resource, left in each.group.left.items())

    def answer(self, key: WorkloadKey) -> Scaling:
        pods, workload = self._pods[key], str(key)
        if key not in self._refusals:
            cause = _any(map(tie_to_a_node, pods))
            return Scaling(workload, Outlook.CANNOT_HELP, f"No autoscaler can help: {cause}")
        counts = {each.like: each.count for each in self._growth.add}
        added = {each: self._sum(each, counts) for each in self._groups}
        suitable = [each for each, refusal in self._refusals[key].items() if not refusal]
        coming = sum(each.group.coming for each in suitable)
        used = [each for each in suitable if added[each]]
        doubts = [*self._doubts(key), *(_about(each, _any(map(each.doubt, pods))) for each in used)]
        if key in self._growth.helped and used and not any(doubts):
            count, names = sum(added[each]["nodes"] for each in used), [str(each.group) for each in used]
            scalers = " and ".join(dict.fromkeys(each.group.scaler for each in used))
            message = f"{scalers} should add about {counted(count, 'node')} to {listed(names, 3)}"
            groups = tuple(each.group.name for each in used)
            return Scaling(workload, Outlook.SHOULD_ADD, message, count, groups, coming)
        refusals = [_about(each, refusal) for each, refusal in self._refusals[key].items()]
        for each in suitable:
            # A node that is deleted gives its share of a limit back, and a doubtful status proves no limit.
            is_firm = self._removed.isdisjoint(node.name for node in each.group.nodes) and not (
                each.group.coming or (each.group.doubt and each.group.is_matched)
            )
            if is_firm and (limit := _any(each.limit_reached(pod, added[each]) for pod in pods)):
                refusals.insert(0, _about(each, limit))
            else:
                doubt = _any(map(each.doubt, pods)) or "has no node that would hold it, within its limits"
                doubts.append(_about(each, doubt))
        if any(doubts := [*doubts, *self._unseen]):
            message = f"It is unknown whether an autoscaler adds a node: {_causes(doubts)}"
            return Scaling(workload, Outlook.UNKNOWN, message, coming=coming)
        causes = _causes(refusals) or "Cluster Autoscaler has no node group"
        return Scaling(workload, Outlook.CANNOT_HELP, f"No autoscaler can help: {causes}")

    def _doubts(self, key: WorkloadKey) -> Iterator[str]:
        """A new node proves no more than a present one, for a pod whose rules are not all checked."""
        unknowns, (unplaced, _) = self._outcome.displacement.unknowns, self._outcome.tally.unplaced[key]
        if unknowns.of_all or any(any(unknowns.of(move)) for move, _ in unplaced):
            yield "not all that decides where it runs is known"


def _any(causes: Iterator[str]) -> str:
    return next(filter(None, causes), "")


def _about(each: NewNodes, cause: str) -> str:
    return cause and f"{each.group} {cause}"


def _causes(causes: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, causes)))
    more = len(distinct[_MOST_CAUSES:])
    return "; ".join(distinct[:_MOST_CAUSES]) + (f"; and {more:,} more" if more else "")
