"""Plan and apply on the mock, where faults can be injected. tests/live has the real server's part."""

import pytest

from nodeplan.cluster.backend.errors import Forbidden, NotFound, ReadOnly, Refused, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.errors import InputError
from tests.addons.manifests.objects import (
    WAVE,
    apply_all,
    changed_lines,
    crd,
    make,
    plan,
    pod,
    results_of,
    states,
)

WEBHOOK_DOWN = Unavailable('failed calling webhook "w": x509: certificate signed by unknown authority')


async def test_the_mock_goes_from_plan_to_in_sync():
    backend = MockBackend()
    objects = [
        make("Widget", "n/w", spec={"size": 1}),
        pod("n/p", {WAVE: "-1"}),
        crd(),
        make("Namespace", "n"),
    ]
    section = await plan(backend, *objects)
    assert backend.writes == []
    assert section.steps[-1].facts.items() >= {"kind": "Widget", "namespace": "n", "name": "w"}.items()
    assert [section.step_for(entry.manifest) for entry in section.ordering.objects] == list(section.steps)
    await apply_all(backend, *objects)
    assert (await plan(backend, *objects)).steps == ()

    objects[0]["spec"]["size"] = 2
    (step,) = (await plan(backend, *objects)).steps
    assert changed_lines(step) == ["-size: 1", "+size: 2"]


async def test_one_is_not_true():
    backend = MockBackend([crd(), make("Widget", "default/w", spec={"on": 1})], read_only=True)
    assert len((await plan(backend, make("Widget", "w", spec={"on": True}))).steps) == 1


async def test_a_node_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"set.json:2: Node gpu-01 cannot be applied"):
        await plan(MockBackend(), make("ConfigMap", "a"), make("Node", "gpu-01"))


async def test_a_failure_stops_its_dependants_even_through_an_unchanged_wave():
    backend = MockBackend()
    unchanged = make("ConfigMap", "unchanged", {WAVE: "1"})
    await apply_all(backend, unchanged)
    backend.fail("apply", Refused("no"), name="bad")
    objects = [make("ConfigMap", "bad"), pod("unrelated"), unchanged, make("ConfigMap", "last", {WAVE: "2"})]
    results = await results_of(await plan(backend, *objects))
    assert states(results) == {
        "ConfigMap default/bad": "failed",
        "Pod default/unrelated": "applied",
        "ConfigMap default/last": "skipped",
    }
    assert results["ConfigMap default/last"].message == "ConfigMap default/bad failed"
    assert "last" not in [write.name for write in backend.writes]


async def test_a_webhook_is_retried_without_holding_up_later_stages():
    backend = MockBackend()
    backend.fail("apply", WEBHOOK_DOWN, name="w", times=2)
    order = await apply_all(backend, crd(), make("Widget", "w"), pod("hook"), wait=False)
    assert order[1:] == ["Pod default/hook", "Widget default/w"]


async def test_the_timeout_bounds_the_retries():
    backend = MockBackend()
    backend.fail("apply", WEBHOOK_DOWN)
    (result,) = (await results_of(await plan(backend, make("ConfigMap", "a"), timeout=0.1))).values()
    assert result.state == "failed"
    assert result.message.startswith("still refused after 0.1 s: failed calling webhook")


async def test_a_server_that_lags_behind_a_new_crd_is_asked_again():
    backend = MockBackend()
    backend.fail("apply", NotFound("no such resource", {"code": 404}), name="w", times=1)
    await apply_all(backend, crd(), make("Widget", "w"))
    assert [write.name for write in backend.writes].count("w") == 2


async def test_a_refusal_that_quotes_a_secret_is_scrubbed():
    backend = MockBackend()
    backend.fail("apply", Refused("hunter2 is too short"))
    results = await results_of(await plan(backend, make("Secret", "s", stringData={"password": "hunter2"})))
    assert results["Secret default/s"].message == "(hidden) is too short"


async def test_a_failed_schema_look_up_means_tier_50():
    backend = MockBackend([crd(spec={"properties": {"containers": {"type": "array"}}})])
    assert (await plan(backend, make("Widget", "w"))).ordering.objects[0].tier == 100
    backend.fail("openapi", Unavailable("down"))
    assert (await plan(backend, make("Widget", "w"))).ordering.objects[0].tier == 50


async def test_an_object_that_cannot_be_read_is_an_error_but_a_reference_is_not():
    backend = MockBackend()
    backend.fail("get", Forbidden("no"), name="s")
    assert (await plan(backend, pod("p", imagePullSecrets=[{"name": "s"}]))).warnings == ()
    with pytest.raises(Forbidden):
        await plan(backend, make("Secret", "s"))


async def test_a_read_only_backend_plans_but_does_not_apply():
    backend = MockBackend([make("ConfigMap", "default/c", data={"a": "1", "theirs": "x"})], read_only=True)
    section = await plan(backend, make("ConfigMap", "c", data={"a": "2"}))
    assert changed_lines(section.steps[0]) == ["-a: '1'", "+a: '2'"]
    with pytest.raises(ReadOnly):
        await results_of(section, dry_run=True)
