import json
import re
from pathlib import Path

import pytest

from tests.scheduling.clusters import node, pod
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import whole_cluster

CROWDED = SAMPLES / "crowded"
MOCK = ("--mock", CROWDED / "state.yaml")
PAGES = [
    (Path(__file__).parents[2] / "docs" / name).read_text() for name in ("room.md", "json.md", "findings.md")
]


def dump(folder, *objects):
    path = folder / "dump.yaml"
    path.write_text(whole_cluster(objects))
    return "--mock", path


def keys_in(content):
    if isinstance(content, dict):
        return content.keys() | keys_in([value for key, value in content.items() if key != "reasons"])
    return set().union(*map(keys_in, content)) if isinstance(content, list) else set()


@pytest.mark.parametrize(
    ("arguments", "room"),
    [
        ("web-b1", "fits"),
        ("node/web-a1", "tight"),
        ("web-a2", "no_room"),
        ("web-a2 --add 3 --like web-b1", "fits"),
        ("-l shop.example/pool=general --as removed --add 9 --like web-a1", "no_room"),
        ("--add 1 --like web-a1", "no_room"),
    ],
)
def test_whatif_exits_with_0_only_where_all_fits(arguments, room):
    ran = nodeplan("whatif", *arguments.split(), *MOCK, "-o", "json")
    assert (ran.json["room"], ran.code) == (room, int(room != "fits"))
    assert "scenarios" not in ran.json


def test_why_ends_with_the_fewest_nodes_to_add(tmp_path):
    pods = [pod(f"web-{number}", cpu="3") for number in range(2)]
    mock = dump(tmp_path, node("a"), pod("db", "a", "2"), *pods)
    assert [(each["count"], each["like"]) for each in nodeplan("why", *mock, "-o", "json").json["add"]] == [
        (2, "a")
    ]
    assert nodeplan("why", *mock).out.endswith("Or, for Deployment default/web: Add 2 nodes like a.\n")


def test_each_lists_the_worst_first_and_agrees_with_single_questions():
    ran = nodeplan("whatif", "--each", "node", *MOCK, "-o", "json")
    rooms = {it["name"]: it["room"] for it in ran.json["scenarios"]}
    assert list(rooms.values()) == ["no_room"] * 3 + ["tight"] + ["fits"] * 5
    assert (ran.json["room"], ran.code, rooms["web-a1"]) == ("no_room", 1, "tight")
    assert keys_in(ran.json) <= set(re.findall(r"`(\w+)`", "".join(PAGES)))


def test_a_failure_names_the_workloads_that_are_left_with_no_ready_replica():
    ran = nodeplan("whatif", "--each", "zone", "--as", "failed", *MOCK, "-o", "json")
    assert {it["name"]: it["unavailable"] for it in ran.json["scenarios"]} == {
        "zone-a": ["Deployment shop/search"],
        "zone-b": [],
        "zone-c": ["Deployment shop/mailer"],
    }
    assert (
        "no ready replica: 1 workload\n  Deployment shop/search"
        in nodeplan("whatif", "web-a2", "--as", "failed", *MOCK).out
    )


def test_a_copy_is_open_and_carries_the_daemon_pods_of_its_model(tmp_path):
    cluster = dump(
        tmp_path,
        node("a", cordoned=True),
        pod("agent", "a", "2", owner="DaemonSet/agent"),
        pod("web-1", "a", "2"),
        pod("web-2", "a", "2"),
    )
    codes = [nodeplan("whatif", "a", "--add", count, "--like", "a", *cluster).code for count in "12"]
    assert codes == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("whatif", "Name at least one node"),
        ("whatif web-a9", "Did you mean"),
        ("whatif -l x=y", "No node matches x=y. No node has the label 'x'"),
        ("whatif -l zone=y", "Did you mean the label topology.kubernetes.io/zone?"),
        ("whatif -l topology.kubernetes.io/zone=y", "The values of topology.kubernetes.io/zone are "),
        ("whatif --each zones", "Did you mean 'zone'"),
        ("whatif web-a1 --add 1", "go together"),
        ("whatif web-a1 --add 1 --like nothing", "There is no node 'nothing'"),
        ("why postgres-0", "Did you mean 'data/postgres-0'"),
    ],
)
def test_a_wrong_question_is_an_error(arguments, words):
    ran = nodeplan(*arguments.split(), *MOCK)
    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err


def test_why_names_the_obstacle_the_fix_and_the_line():
    text = nodeplan("why", *MOCK, "--inventory", CROWDED).out
    lines = (CROWDED / "cluster.yaml").read_text().splitlines()
    taint, label = (lines[int(number) - 1] for number in re.findall(r"cluster\.yaml:(\d+)", text))
    assert "nvidia.com/gpu=present:NoSchedule" in taint and "disk: ssd" in label
    assert text.count("Deployment data/reports: 2 pods") == 1
    assert re.findall("Smallest change: (.*)", text) == [
        "for both pods, free 1.2 cpu on web-c2; and free 1.3 cpu on web-a1; or else request at most 1.7 cpu.",
        "tolerate the taint nvidia.com/gpu=present:NoSchedule, or remove it from gpu-c1.",
        "apply the inventory, after which web-c2 takes it.",
    ]


def test_why_gives_the_schedulers_counts_for_each_pod():
    ran = nodeplan("why", *MOCK, "--inventory", CROWDED, "-o", "json")
    assert (ran.code, len(ran.json["pods"])) == (0, 4)
    assert ran.json["pods"][0]["reasons"] == {"Insufficient cpu": 6, "node(s) had untolerated taint(s)": 3}
    assert keys_in(ran.json) <= set(re.findall(r"`(\w+)`", "".join(PAGES)))


def test_why_says_when_the_scheduler_is_not_the_cause(tmp_path):
    pulling = pod("pulling", "a", phase="Pending")
    pulling["status"]["containerStatuses"] = [
        {"name": "main", "state": {"waiting": {"reason": "ErrImagePull"}}}
    ]
    cluster = dump(
        tmp_path, node("a"), pulling, pod("new"), pod("gated", schedulingGates=[{"name": "quota"}])
    )
    found = nodeplan("why", "pulling", "pod/new", "default/gated", *cluster, "-o", "json").json["pods"]
    assert [it["reasons"] for it in found] == [{}] * 3
    for explanation, words in zip(
        found, ("gates quota", "1 node would take it", "ErrImagePull"), strict=True
    ):
        assert words in explanation["message"]


@pytest.mark.parametrize("names", ["web-a1", "web-c2", "web-a1 web-a2", "web-b1 web-c1"])
def test_whatif_and_drain_say_the_same(names):
    asked, drained = (
        json.loads(nodeplan(*command.split(), *names.split(), *MOCK, "-o", "json").out)
        for command in ("whatif", "drain --dry-run")
    )
    assert asked["room_details"] == drained["room_details"]
    assert drained["impact_summary"] == f"{asked['room_details']['moving']} pods to move"
