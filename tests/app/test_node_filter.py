import pytest

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.kube.node import Field
from nodeplan_tui.app.panes.node_filter import Workloads, parse_filter
from nodeplan_tui.app.panes.node_rows import NodeRows
from nodeplan_tui.app.state.readings import Readings
from tests.support.objects import live_node

ZONE = "topology.kubernetes.io/zone"
NODES = [
    live_node("n1", {"example.com/team": "payments", ZONE: "a", "image": "ami-0db5"}),
    live_node("n2", {"other.io/team": "Payments", "example.com/team": "search", ZONE: "b"}),
    live_node("n3", {ZONE: "c", "gpus": "4"}, ["dedicated=db:NoSchedule"]),
    live_node("n4"),
]
ABOUT_TO_BE_SET = {"n4": (Change.between("n4", Field.LABEL, "example.com/team", None, "payments", ""),)}
RUNNING = {WorkloadKey("Deployment", "media", "thumbs"): "n2", WorkloadKey("StatefulSet", "shop", "db"): "n4"}


def kept(text):
    plans = {
        node.name: NodeDiff(node.name, SyncState.IN_SYNC, node, changes=ABOUT_TO_BE_SET.get(node.name, ()))
        for node in NODES
    }
    rows = NodeRows(plans, Readings({}, lambda: None))
    rows.update(plans)
    workloads = Workloads(
        lambda is_sought: {node for key, node in RUNNING.items() if is_sought(key)}, rows.every
    )
    rows.set_filter(parse_filter(text, workloads, "example.com"), None)
    return " ".join(rows.names)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("payments", "n1 n2 n4"),
        ("team=payments", "n1 n4"),
        ("team = payments", "n1 n4"),
        ("example.com/team=payments", "n1 n4"),
        ("team!=payments", "n2 n3"),
        ("!team=payments", "n2 n3"),
        ("zone=a", "n1"),
        ("zone in (a, b)", "n1 n2"),
        ("zone notin (a,b) !n4", "n3"),
        ("zone=a,team=payments", "n1"),
        ("pay zone=b", "n2"),
        ("gpus>2", "n3"),
        ("db", "n3"),
        ("@db", "n4"),
        ("thumbs", "n2"),
        ("!media/ zone!=c", "n1 n4"),
        ("dedicated=db", "n3"),
        ("dedicated=db:NoSchedule", "n3"),
        ("noschedule", "n3"),
        ("-l team=payments", ""),
        ("-l example.com/team=payments", "n1"),
    ],
)
def test_what_a_filter_keeps(text, names):
    assert kept(text) == names
