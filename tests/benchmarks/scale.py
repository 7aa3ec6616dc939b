"""150,000 pods on 5,000 nodes, and the plans whose impact is timed."""

from nodeplan.kube.node import Field
from tests.support.objects import live_node
from tests.support.workloads import (
    budget_object,
    daemon_set_object,
    pod_object,
    toleration,
    volume_object,
)

NODES, DAEMON_SETS, DEPLOYMENTS, REPLICAS, TEAMS = 5000, 6, 2500, 46, 250
HOSTNAME = "kubernetes.io/hostname"
ADMITTED = [
    toleration(f"node.kubernetes.io/{key}", effect="NoExecute", seconds=300)
    for key in ("not-ready", "unreachable")
]
PLANS = {
    "a label that nothing selects": lambda node: node.with_values(Field.LABEL, {"new": "x"}),
    "the selected labels removed": lambda node: node.with_values(
        Field.LABEL, dict.fromkeys(["team", "os", HOSTNAME])
    ),
    "one NoExecute taint": lambda node: node.with_values(Field.TAINT, {"out:NoExecute": ""}),
    "a NoExecute taint of its own": lambda node: node.with_values(Field.TAINT, {"out:NoExecute": node.name}),
}


def fleet():
    for number in range(NODES):
        name, team = f"node-{number}", f"t{number % TEAMS}"
        labels = {HOSTNAME: name, "team": team, "os": "linux", "cores": str(8 << number % 4)}
        labels |= {f"example.com/fact-{fact}": str(number % (fact + 2)) for fact in range(20)}
        yield live_node(name, labels, [f"team={team}:NoSchedule"])


def workload_objects():
    """Every Deployment has its own constraints and budget, and every node a pinned pod with a volume."""
    for number in range(DAEMON_SETS):
        spec = {"selector": {"os": "linux"}, "tolerations": [toleration("team")]}
        yield daemon_set_object(f"agent-{number}", **spec)
        for node in range(NODES):
            owner, pin = f"DaemonSet/agent-{number}", f"metadata.name=node-{node}"
            yield pod_object(f"agent-{number}-{node}", f"node-{node}", owner=owner, affinity=[pin], **spec)
    for number in range(DEPLOYMENTS):
        app, team = f"app-{number}", f"t{number % TEAMS}"
        spec = {
            "affinity": [f"team={team},cores>4,avoid!={app}", f"lent-to={app}"],
            "tolerations": [toleration("team", team), *ADMITTED],
        }
        yield budget_object(app, {"app": app}, allowed=1)
        for replica in range(REPLICAS):
            node = f"node-{(number + replica * TEAMS) % NODES}"
            yield pod_object(f"{app}-{replica}", node, owner=f"Deployment/{app}", labels={"app": app}, **spec)
    for number in range(NODES):
        name, node = f"db-{number}", f"node-{number}"
        spec = {
            "selector": {HOSTNAME: node},
            "tolerations": [toleration("team"), *ADMITTED],
            "claims": [name],
        }
        yield volume_object(name, f"{HOSTNAME}={node}", claim=name)
        yield pod_object(name, node, owner="StatefulSet/db", labels={"pod-name": name}, **spec)
