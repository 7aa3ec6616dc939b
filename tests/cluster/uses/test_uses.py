import json

import pytest

from nodeplan.cluster.backend.errors import Forbidden, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.uses._fields import needle, text_hits
from nodeplan.cluster.uses.query import Query
from nodeplan.cluster.uses.search import find_uses
from nodeplan.kube.resources import PODS
from tests.cluster.uses.cluster import BATCH, DEFINITION, FOUND, FOUND_DEEP, KEY, OBJECTS, PEER, found, thing
from tests.support.commands import nodeplan
from tests.support.workloads import deployment_object, pod_object, pod_spec, toleration, volume_object


async def search(text, *objects):
    return (await find_uses(MockBackend(objects), Query.parse(text))).as_json()


@pytest.mark.parametrize("definitions", [[DEFINITION], []])
def test_the_command_finds_every_kind_of_use_in_a_dump(tmp_path, definitions):
    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*OBJECTS, *definitions, PEER]}))
    command = ["uses", f"{KEY}=batch", "--mock", dump]
    assert found(nodeplan(*command, "-o", "json").json) == FOUND
    assert found(nodeplan(*command, "--deep", "-o", "json").json) == FOUND_DEEP
    ran = nodeplan(*command, "--deep")
    assert "the dump holds no replicationcontrollers, " in ran.err
    assert 'ConfigMap default/agent\n  text at data["agent.conf"], line 2\n' in ran.out
    assert f"  toleration: {KEY} (1 pod)\n    at spec.tolerations[0] of its Pods\n" in ran.out
    assert "hunter2" not in ran.out


@pytest.mark.parametrize("text", ["", "a b", "a=b=c", "a:NoSuchEffect", "a=b,c=d"])
def test_a_bad_key_is_refused_before_connecting(text):
    ran = nodeplan("uses", text)
    assert (ran.code, "KEY[=VALUE]" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("term", "counts"),
    [
        ("a", True),
        ("!a", True),
        ("a!=5", True),
        ("a>4", True),
        ("a>5", False),
        ("a=6", False),
        ("a!=6", False),
    ],
)
async def test_with_a_value_a_term_counts_if_that_label_matters_to_it(term, counts):
    pod = pod_object("p", affinity=[term])
    assert [len((await search(text, pod))["uses"]) for text in ("a=5", "a")] == [counts, 1]


async def test_with_an_effect_only_tolerations_count():
    effects = [toleration("a", effect=effect) for effect in ("NoSchedule", "NoExecute", "")]
    result = await search("a=1:NoExecute", pod_object("p", selector={"a": "1"}, tolerations=effects))
    assert [use["term"] for use in result["uses"]] == ["a:NoExecute", "a"]


async def test_a_volumes_zone_label_counts():
    volume = volume_object("disk", "other")
    volume["metadata"]["labels"] = {"topology.kubernetes.io/zone": "a__b"}
    results = [await search(f"topology.kubernetes.io/zone={zone}", volume) for zone in "bc"]
    assert [len(result["uses"]) for result in results] == [1, 0]


async def test_pods_go_to_the_workload_to_edit_and_what_is_over_is_skipped():
    def owned(content, kind, name):
        content["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
        return content

    template = {"template": {"spec": pod_spec(BATCH)}}
    done = {"conditions": [{"type": "Complete", "status": "True"}]}
    result = await search(
        KEY,
        deployment_object("web"),
        owned(
            thing("apps/v1", "ReplicaSet", "web-old", spec=template | {"replicas": 0}), "Deployment", "web"
        ),
        thing("batch/v1", "Job", "done", spec=template, status=done),
        owned(thing("batch/v1", "Job", "nightly-1", spec={}), "CronJob", "nightly"),
        pod_object("nightly-1-x", owner="Job/nightly-1", selector=BATCH),
        pod_object("static", owner="Node/a", selector=BATCH),
    )
    assert [(use["kind"], use["name"], use["found_in"]) for use in result["uses"]] == [
        ("CronJob", "nightly", "Pod"),
        ("Pod", "static", "Pod"),
    ]


async def test_unread_pods_are_not_counted_as_none_and_nothing_read_is_an_error():
    backend = MockBackend([deployment_object("web", selector=BATCH)])
    backend.fail("list", Forbidden("no"), resource=PODS)
    result = (await find_uses(backend, Query(KEY))).as_json()
    assert (result["complete"], result["uses"][0]["pods"]) == (False, None)
    assert result["unread"] == [{"resource": "pods", "kind": "Pod", "cause": "no"}]
    backend.heal()
    backend.fail("list", Unavailable("down"))
    with pytest.raises(Unavailable):
        await find_uses(backend, Query(KEY), deep=True)


@pytest.mark.parametrize(
    "content",
    [
        f"has({KEY})",
        f"{KEY} == 'batch'",
        f"{KEY} != 'web'",
        f"{KEY} in (web,batch)",
        f"{KEY}:NoSchedule",
        f"--node-labels={KEY}=web,{KEY}=batch",
        f"Nodes need {KEY}.",
        f"{KEY}:\n  - batch",
        f"{KEY}: web|batch",
        json.dumps(json.dumps(BATCH)),
        r"{.metadata.labels.example\.com/tier}",
        "/metadata/labels/example.com~1tier",
        "nodes?labelSelector=a%3Db%2Cexample.com%2Ftier",
        f"kubectl get nodes -l{KEY}",
        f"--set selector.matchLabels.{KEY}=batch",
        f"{KEY}: web,batch",
        "__meta_kubernetes_node_labelpresent_example_com_tier",
        "__meta_kubernetes_node_label_example_com_tier",
        {"matchLabels": BATCH},
        {KEY: ["web", "batch"]},
        [{"key": KEY, "operator": "In", "values": ["batch"]}],
        [{"key": KEY, "operator": "Exists", "value": ""}],
    ],
)
def test_text_that_uses_the_label(content):
    assert len(list(text_hits(content, Query(KEY, "batch")))) == 1
    assert needle(KEY) in json.dumps(content).encode()


@pytest.mark.parametrize(
    "content",
    [
        f"{KEY}s {KEY}-2 {KEY}.old {KEY}/x my.{KEY} my{KEY} tier",
        f"{KEY}=web",
        f"{KEY}=web,other=batch",
        json.dumps({KEY: "batch-2"}),
        {KEY: "web"},
        {"key": KEY, "operator": "In", "values": ["web"]},
        {"key": KEY, "value": "web", "effect": "NoSchedule"},
        {"metadata": {"managedFields": [{f"f:{KEY}": {}}]}},
    ],
)
def test_text_that_does_not(content):
    assert list(text_hits(content, Query(KEY, "batch"))) == []
