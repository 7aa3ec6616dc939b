"""What a drain and a roll go on with, what they refuse, and that their advice works."""

import random
import shlex

import pytest

from nodeplan.cluster.backend.errors import Forbidden, Refused
from nodeplan.plan.execute.checks import StalePlan
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.journal import Journal
from nodeplan.plan.policy import Consent
from tests.nodes.draining import drain, previewed
from tests.nodes.test_drain import cluster_of, states, web
from tests.nodes.test_surge_preview import AUTOSCALER
from tests.operations.roll.test_waves import app, budget, nodes, preview
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import node_object, whole_cluster
from tests.support.operators import owned_pod
from tests.support.workloads import budget_object, controller_object, pod_affinity, pod_object

HOST = "kubernetes.io/hostname"


def pinned(name, node="a"):
    return app(name, [node], selector={HOST: node})


def job(name, node="a"):
    content = controller_object("Job", name)
    content["spec"]["backoffLimit"] = 0
    pod = pod_object(f"{name}-0", node, owner=f"Job/{name}", labels={"app": name})
    return [content, pod]


def members(name, places, unready=()):
    pods = [
        pod_object(
            f"{name}-{number}",
            node,
            owner=f"StatefulSet/{name}",
            labels={"app": name},
            ready=number not in unready,
        )
        for number, node in enumerate(places)
    ]
    return [controller_object("StatefulSet", name, len(pods)), *pods]


def frozen(name, node="a"):
    return [*app(name, [node]), budget_object(name, {"app": name}, minAvailable=None, maxUnavailable=0)]


@pytest.fixture
def run(tmp_path):
    def run(objects, *arguments):
        hosts = [node_object(name, {HOST: name, "site": "x"}) for name in "abc"]
        (dump := tmp_path / "dump.json").write_text(whole_cluster([*hosts, *objects]))
        return nodeplan(*arguments, "--mock", dump)

    return run


def advised(ran):
    program, *arguments = shlex.split(ran.err.splitlines()[-1].partition(": ")[2])
    assert program == "nodeplan"
    return nodeplan(*arguments)


@pytest.mark.parametrize("command", ["drain", "roll"])
@pytest.mark.parametrize(
    ("objects", "effect", "flags", "others"),
    [
        (app("web", "aa"), "interrupted", "", []),
        (
            app("web", "ab", affinity=[f"{HOST} in (a,b)"], pod_rules=pod_affinity(apart=[("web", HOST)])),
            "degraded",
            "",
            [],
        ),
        ([owned_pod("x", "example.com/v1", "Thing", "x", "a")], "unknown", "", []),
        ([pod_object("bare", "a")], "lost", "--force", ["--allow-disruption", "--accept default/bare"]),
        (job("train"), "lost", "--wait-for-jobs 1h", ["--allow-disruption"]),
        (pinned("db"), "down", "--accept default/db", ["--force", "--accept default/other"]),
        ([*app("web", "a"), budget("web", 1, 0)], "blocked", "--surge", ["--allow-disruption"]),
    ],
)
def test_each_effect_needs_its_own_flag_and_no_other_will_do(run, command, objects, effect, flags, others):
    ran = run(objects, command, "a", "--dry-run", "-o", "json")
    assert [each["effect"] for each in ran.json["findings"]] == [effect]
    assert (ran.code, ran.json["go_on_with"]) == (2 if flags else 0, flags.split()), ran.err
    if flags:
        assert advised(ran).code == 0
    for other in others:
        assert run(objects, command, "a", "--dry-run", "-o", "json", *other.split()).json["obstacles"]


def test_yes_alone_takes_no_workload_down(run):
    assert run(pinned("db"), "drain", "a", "--yes", "-o", "json").json["cordoned"] == []
    assert run(pinned("db"), "drain", "a", "--yes", "--allow-disruption", "-o", "json").json["drained"]


def test_a_refusal_names_each_workload_once_and_its_command_does_the_other_nodes(run):
    objects = [
        *app("cache", "abc", empty_dir=True),
        *frozen("ledger", "b"),
        *pinned("db", "c"),
        *job("train"),
    ]
    ran = run(objects, "roll", "--all", "--dry-run", "-o", "json")
    assert sorted(each["subject"].rpartition("/")[2] for each in ran.json["obstacles"]) == [
        "cache",
        "db",
        "ledger",
        "train",
    ]
    rest = advised(ran)
    assert (rest.code, [each["node"] for each in rest.json["blocked"]]) == (0, ["b"])
    assert "default/ledger" not in ran.json["go_on_with"]


def test_advice_never_repeats_what_run_holds(run):
    ran = run(pinned("db"), "roll", "a", "--wait", "ready", "--run", "patch --token s3cret", "--yes")
    assert ("--run COMMAND" in ran.err, "s3cret" in ran.out + ran.err) == (True, False)


@pytest.mark.parametrize("seed", range(12))
def test_the_advised_command_of_a_roll_goes_on_at_once(run, seed):
    chance = random.Random(seed)
    kinds = [
        pinned,
        job,
        frozen,
        lambda name, node: [*app(name, [node]), budget(name, 1, 0)],
        lambda name, node: app(name, [node], 40),
        lambda name, node: app(name, [node], empty_dir=True),
        lambda name, node: app(name, [node], pod_rules=pod_affinity(apart=[(name, "site")])),
    ]
    objects = [
        each for number in range(5) for each in chance.choice(kinds)(f"w{number}", chance.choice("abc"))
    ]
    ran = run(objects, "roll", "--all", "--dry-run")
    assert (advised(ran) if ran.code else ran).code == 0, ran.err


def quota(used):
    amounts = {"hard": {"requests.cpu": "3"}, "used": {"requests.cpu": used}}
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "team", "namespace": "default"},
        "status": amounts,
    }


def operated(objects):
    owner = {"apiVersion": "example.com/v1", "kind": "Shop", "name": "shop", "uid": "1", "controller": True}
    objects[0]["metadata"]["ownerReferences"] = [owner]
    return objects


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([*app("web", "a", 1), quota("2")], None),
        ([*app("web", "a", 1), quota("2500m")], "the quota team has too little of requests.cpu"),
        (app("web", "a", pod_rules=pod_affinity(apart=[("web", "site")])), "no node while the old one runs"),
        (operated(app("web", "a")), "a Shop owns it"),
        ([*app("web", "a"), AUTOSCALER], "by-load sets its replicas"),
    ],
)
def test_a_surge_is_advised_and_made_only_where_it_works(run, objects, words):
    (finding,) = run(objects, "drain", "a", "--dry-run", "-o", "json").json["findings"]
    assert ("--surge" in finding["fix"]) is (words is None)
    ran = run(objects, "drain", "a", "--dry-run", "--surge", "-o", "json")
    assert (
        (words in ran.err and advised(ran).code == 0)
        if words
        else (ran.code, ran.json["findings"]) == (0, [])
    )


async def test_replicas_get_a_surge_if_a_shared_budget_lets_all_of_them_go():
    shared = budget_object("all", {}, allowed=2, desired=2)
    step = (await previewed(cluster_of(*app("web", "aa"), *app("worker", "bb"), shared), surge=True)).drain
    assert [surge.name for surge in step.surges] == ["web"]


async def test_a_wave_never_takes_the_majority_of_a_stateful_set():
    found = await preview([*nodes("abcdez"), *members("etcd", "abcde")], "abc")
    assert (found.waves[0].nodes, found.waves[0].why.limit) == (("a", "b"), "replicas")
    short = await preview([*nodes("abc"), *members("etcd", "abc", unready=[2])], "a")
    assert (short.waves, "--accept default/etcd" in short.refusal) == ((), True)


async def test_a_finding_that_is_worse_than_the_reviewed_one_makes_a_drain_stale():
    backend = cluster_of(*app("web", "ab"))
    plan = await previewed(backend)
    backend.put(web("web-1", "b", ready=False))
    with pytest.raises(StalePlan, match="Deployment default/web is interrupted"):
        await Execution(plan, backend, Journal(), ApplyOptions(allow_disruption=True)).approve()
    assert not backend.writes


async def test_with_force_a_job_is_evicted_once_its_time_is_up():
    backend = cluster_of(*job("train"))
    plan = await previewed(backend, wait_for_jobs=0.2, force=True)
    assert ([each.effect for each in plan.impact.findings], plan.decision(Consent()).objections) == (
        ["lost"],
        (),
    )
    events = []
    assert states(await drain(backend, plan, on_progress=events.append)) == {"train-0": "gone"}
    assert events[0].state == "blocked"


@pytest.mark.parametrize(
    ("kind", "code", "message", "state"),
    [
        (Refused, 500, "The pod will be rolled by the Strimzi Cluster Operator", "gone"),
        (Forbidden, 403, "pub unavailable allowed is negative", "gone"),
        (Forbidden, 403, "this pod may not be evicted", "failed"),
    ],
)
async def test_only_a_denial_that_passes_is_tried_again(kind, code, message, state):
    backend, message = cluster_of(web("one")), f'admission webhook "x" denied the request: {message}'
    backend.fail("evict", kind(message, {"code": code, "message": message}), times=1)
    assert states(await drain(backend, await previewed(backend))) == {"one": state}


@pytest.mark.parametrize("command", ["drain", "roll"])
def test_a_grace_period_over_the_timeout_is_warned_of(run, command):
    slow = app("web", "ab", terminationGracePeriodSeconds=3600)
    assert "up to 3,600 s to stop" in run(slow, command, "a", "--dry-run").err
    for flags in (("--timeout", "2h"), ("--timeout", 0), ("--grace-period", 60)):
        assert "to stop" not in run(slow, command, "a", "--dry-run", *flags).err


def test_a_roll_s_findings_are_as_grave_as_its_obstacles():
    ran = nodeplan("roll", "--all", "--dry-run", "-o", "json", "--mock", SAMPLES / "crowded/state.yaml").json
    grave = {each["workload"] for each in ran["findings"] if each["effect"] in ("lost", "down")}
    down = {each["subject"] for each in ran["obstacles"] if each["message"].startswith("down")}
    assert down and down <= grave
