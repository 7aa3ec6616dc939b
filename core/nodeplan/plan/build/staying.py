"""The plan that drains only the pods which a new NoSchedule taint left on their nodes."""

from collections.abc import Sequence

from msgspec.structs import replace

from nodeplan.cluster.state import ClusterState, read_more
from nodeplan.diagnostics import Diagnostic
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import DISRUPTION_BUDGETS, PODS
from nodeplan.nodes.drain.step import DrainedPod, DrainOptions, drain_step
from nodeplan.plan.build.builder import build
from nodeplan.plan.build.inputs import Snapshot
from nodeplan.plan.build.maintenance import UNREAD_BUDGETS
from nodeplan.plan.model import Action, Plan
from nodeplan.scheduling.analysis.impact import StayingPods


async def build_drain_of_staying(staying: Sequence[StayingPods], snapshot: Snapshot) -> Plan:
    """It cordons nothing: the taint keeps replacements away, and the nodes stay open to their own pods."""
    tainted = [
        group
        for group in staying
        if (node := snapshot.nodes.get(group.node)) and group.taint in map(str, node.taints)
    ]
    if not tainted:
        raise NodeplanError("The taint is gone again, so the pods would only come back.")
    names = list(dict.fromkeys(group.node for group in tainted))
    chosen = {(group.node, pod) for group in tainted for pod in group.pods}
    state = await read_more(snapshot.backend, ClusterState({}), [PODS, DISRUPTION_BUDGETS])
    if cause := state.unread.get(PODS):
        raise NodeplanError(cause)
    pods = [pod for name in names for pod in state.pods_on(name)]
    step = drain_step(
        names, (it for it in pods if (it.node, it.full_name) in chosen), state.budgets, DrainOptions()
    )
    others = [
        DrainedPod(it.namespace, it.name, it.uid, it.node, "the taint does not concern it", skipped=True)
        for it in pods
        if (it.node, it.full_name) not in chosen
    ]
    step = replace(step, pods=(*step.pods, *others), cordons=False)
    plan = Plan(snapshot.backend.target.context, action=Action.DRAIN, drain=step)
    if cause := state.unread.get(DISRUPTION_BUDGETS):
        said = f"Disruption budgets could not be read, but the server still enforces them: {cause}"
        plan = plan.saying(Diagnostic.warning(UNREAD_BUDGETS, said))
    return await build(plan, snapshot)
