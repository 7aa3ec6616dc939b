import pytest

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.kube.resources import AUTOSCALERS, DEPLOYMENTS
from nodeplan.nodes.surge import MARK_KEY, add_replica, restore_count
from nodeplan.plan.policy import DrainRefused
from tests.nodes.draining import drain, previewed
from tests.nodes.test_drain import WEB, cluster_of, web
from tests.support.workloads import budget_object, claim_object, deployment_object, volume_object

AUTOSCALER = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "by-load", "namespace": "default"},
    "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 3},
}


def budget(**spec):
    return budget_object("web", WEB, **{"minAvailable": None} | spec)


def web_on(nodes, *more, **spec):
    pods = [web(f"web-{number}", node, **spec) for number, node in enumerate(nodes)]
    return cluster_of(deployment_object("web", len(nodes), **spec), *pods, *more)


@pytest.mark.parametrize(
    ("nodes", "more", "why"),
    [
        ("a", [], "its only ready replica must move"),
        ("aa", [], "all its ready replicas must move"),
        ("ab", [], None),
        ("ab", [budget(minAvailable=1)], None),
        ("ab", [budget(minAvailable=2)], "budget default/web can never allow an eviction"),
        ("ab", [budget(minAvailable="60%")], "budget default/web can never allow an eviction"),
        ("b", [], None),
    ],
)
async def test_only_a_deployment_that_would_be_down_or_blocked_gets_a_replica(nodes, more, why):
    step = (await previewed(web_on(nodes, *more), surge=True)).drain
    assert [(it.why, it.refusal) for it in step.surges] == ([(why, "")] if why else [])


@pytest.mark.parametrize(
    ("more", "spec", "words"),
    [
        ([AUTOSCALER], {}, "default/by-load sets its replicas"),
        ([claim_object("data", "disk")], {"claims": ["data"]}, "default/data is ReadWriteOnce"),
        ([budget(maxUnavailable=0)], {}, "no eviction even then"),
        ([budget(minAvailable="100%")], {}, "no eviction even then"),
    ],
)
async def test_an_unsafe_surge_stops_the_drain_before_any_write(more, spec, words):
    backend = web_on("a", *more, **spec)
    with pytest.raises(DrainRefused, match=f"{words}.*(--no-surge|--accept) default/web"):
        await drain(backend, await previewed(backend, surge=True))
    assert not backend.writes
    assert not (await previewed(backend, surge=True, no_surge=("default/web",))).drain.surges


async def test_a_shared_volume_is_no_obstacle_but_autoscalers_that_cannot_be_read_are():
    claim = claim_object("data", "disk")
    claim["spec"] = claim["spec"] | {"accessModes": ["ReadWriteMany"]}
    backend = web_on("a", claim, volume_object("disk", "!nowhere", claim="data"), claims=["data"])
    assert not (await previewed(backend, surge=True)).drain.surges[0].refusal
    backend.fail("list", Forbidden("not for you"), resource=AUTOSCALERS)
    assert "not for you" in (await previewed(backend, surge=True)).drain.surges[0].refusal


async def test_a_dry_run_changes_no_count():
    backend = web_on("a", budget(minAvailable=1))
    assert (await drain(backend, await previewed(backend, surge=True), dry_run=True)).ok
    assert all(write.dry_run for write in backend.writes)


async def test_a_count_that_someone_else_set_during_a_surge_stays():
    backend = web_on("a")
    for _ in range(2):
        await add_replica(backend, "default", "web", "a", dry_run=False)
    assert backend.read(DEPLOYMENTS, "web", "default")["spec"]["replicas"] == 2
    assert [it.type for it in (await previewed(backend, "b")).diagnostics] == ["leftover_surge"]
    await backend.patch(DEPLOYMENTS, "web", {"spec": {"replicas": 5}}, "default")
    assert "someone else" in await restore_count(backend, "default", "web")
    stored = backend.read(DEPLOYMENTS, "web", "default")
    assert (stored["spec"]["replicas"], MARK_KEY in stored["metadata"].get("labels", {})) == (5, False)
