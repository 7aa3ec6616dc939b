from pathlib import Path

import pytest

from tests.support.commands import nodeplan
from tests.support.objects import whole_cluster
from tests.support.sized import container, node_metrics, sized_node, sized_pod, with_condition

PAGE = (Path(__file__).parents[2] / "docs" / "nodes.md").read_text()
ZONE, GPU, GI = "topology.kubernetes.io/zone", "nvidia.com/gpu", 2**30


def objects():
    old = sized_node("c", {"eks.amazonaws.com/nodegroup": "spare"})
    old["status"]["nodeInfo"]["kubeletVersion"] = "v1.9.0"
    old["spec"]["unschedulable"] = True
    return [
        sized_node("a", {ZONE: "z1"}, more={GPU: "2"}),
        with_condition(sized_node("b", {ZONE: "z1"}), "MemoryPressure", "True", "Low", "little is left"),
        old,
        sized_pod("one", "a", containers=[container(cpu="500m", memory="1Gi", **{GPU: "1"})]),
        sized_pod("two", "b", cpu="3", memory="512Mi"),
        sized_pod("done", "c", phase="Failed"),
    ]


@pytest.fixture
def nodes(tmp_path):
    def run(*arguments, more=()):
        (dump := tmp_path / "dump.json").write_text(whole_cluster([*objects(), *more]))
        return nodeplan("nodes", "--mock", dump, *arguments)

    return run


def lines(ran):
    return [" ".join(line.split()) for line in ran.out.splitlines()]


def test_the_table(nodes):
    heading, a, b, c = lines(nodes(more=[node_metrics("a", "1", "2Gi")]))
    assert heading == "NAME STATUS CPU MEM PODS GPU CPU-USED MEM-USED ZONE POOL TAINTS VERSION CORDONED"
    assert a.startswith("a Ready 500m/4 12% 1Gi/8Gi 12% 1 1/2 25% 25% z1 0 v1.34.3")
    assert b.startswith("b Ready,MemoryPressure 3/4 75% 512Mi/8Gi 6% 1 ? ?")
    assert c.startswith("c Ready,SchedulingDisabled 0/4 0% 0/8Gi 0% 0")
    assert " spare " in c


@pytest.mark.parametrize(
    ("column", "order"),
    [
        ("cpu", "bac"),
        ("MEM", "abc"),
        ("memory", "abc"),
        ("status", "bca"),
        ("version", "cab"),
        ("cordoned", "cab"),
    ],
)
def test_sorting(nodes, column, order):
    assert "".join(node["name"] for node in nodes("--sort", column, "-o", "json").json["nodes"]) == order


def test_json_is_in_millicores_and_bytes_and_each_key_is_documented(nodes):
    content = nodes("-o", "json", "--by", "zone").json
    a, b, c = content["nodes"]
    assert a["allocatable"] == {"cpu": 4000, "memory": 8 * GI, "pods": 110, GPU: 2}
    assert a["requested"] == {"cpu": 500, "memory": GI, "pods": 1, GPU: 1}
    assert c["requested"] == {"cpu": 0, "memory": 0, "pods": 0}
    assert (b["status"], b["conditions"][1]["message"]) == ("Ready,MemoryPressure", "little is left")
    zone, rest = content["groups"]
    assert (zone["name"], zone["nodes"], zone["requested"]["cpu"], rest["name"]) == (
        "z1",
        ["a", "b"],
        3500,
        None,
    )
    assert [key for key in (*c, *c["cordon"], *b["conditions"][0], *zone) if f"`{key}`" not in PAGE] == []


def test_totals(nodes):
    assert lines(nodes("--by", "zone", "-l", ZONE)) == [
        "ZONE NODES READY CORDONED CPU MEM PODS GPU",
        "z1 2 2 0 3.5/8 43% 1.5Gi/16Gi 9% 2 1/2",
    ]
    assert [line.split()[:2] for line in lines(nodes("--by", "pool", "--sort", "nodes"))[1:]] == [
        ["<none>", "2"],
        ["spare", "1"],
    ]


def test_a_pod_that_cannot_be_read_makes_its_node_unknown(nodes):
    ran = nodes("-o", "json", more=[sized_pod("odd", "a", cpu="lots")])
    assert [node["requested"] is None for node in ran.json["nodes"]] == [True, False, False]
    assert "a: default/odd cannot be read" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sort", "cpus"], "Did you mean 'cpu'?"),
        (["--by", "rack"], "No node has the label 'rack'"),
        (["d"], "There is no node 'd'"),
    ],
)
def test_a_slip_is_named(nodes, arguments, message):
    ran = nodes(*arguments)
    assert (ran.code, message in ran.err, ran.out) == (2, True, "")


def test_labels_and_the_system_as_columns(nodes):
    arm = sized_node("d")
    arm["status"]["nodeInfo"]["architecture"] = "arm64"
    heading, *rows = lines(nodes("-L", "nodegroup,rack", "-o", "wide", "--sort", "nodegroup", more=[arm]))
    assert heading.endswith("NODEGROUP RACK") and "ARCH" in heading and "ARCH" not in nodes(more=[arm]).out
    assert rows[-1].startswith("c ") and rows[-1].endswith("spare")
    assert "do not go with --by" in nodes("-L", "rack", "--by", "zone").err


def test_totals_also_count_the_schedulable_nodes_alone(nodes):
    closed = sized_node("d", {ZONE: "z1"}) | {"spec": {"unschedulable": True}}
    heading, zone, _ = lines(nodes("--by", "zone", more=[closed]))
    assert heading.endswith("CPU-SCHEDULABLE MEM-SCHEDULABLE")
    assert "3.5/12 29%" in zone and zone.endswith("43% 9%")
