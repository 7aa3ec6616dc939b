"""Planning and applying manifests on the real server. Each test keeps to its own namespace and API group."""

import asyncio
import random

import pytest

from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.settings import Settings
from tests.addons.manifests.objects import (
    DEPENDS_ON,
    WAVE,
    api_service,
    apply_all,
    binding,
    changed_lines,
    crd,
    make,
    plan,
    pod,
    results_of,
    service,
    states,
    webhook,
    workload,
)
from tests.support.waiting import eventually

MERGE = "application/merge-patch+json"


@pytest.fixture(scope="module")
def server(new_control_plane):
    with new_control_plane() as control_plane:
        yield control_plane


def connect(server, user="product", **options):
    return LiveBackend.open(server.kubeconfig_for(user), settings=Settings(retry_delays=(0.01,)), **options)


@pytest.fixture
async def backend(server):
    server.forget_requests()
    async with connect(server) as opened:
        yield opened


def custom(kind, name, group, annotations=None, **fields):
    return make(kind, name, annotations, **fields) | {"apiVersion": f"{group}/v1"}


def operator(name):
    """The shape of a typical add-on: a CRD, RBAC, a webhook and the Deployment behind it."""
    group = f"{name}.example.com"
    return [
        webhook(name, f"{name}/hook", group),
        workload(
            f"{name}/hook",
            serviceAccountName="hook",
            volumes=[{"name": "v", "secret": {"secretName": "tls"}}],
        ),
        custom("Widget", f"{name}/w", group, spec={"size": 1}),
        binding(f"{name}/hook", "reader", "hook"),
        make("Role", f"{name}/reader", rules=[]),
        make("ServiceAccount", f"{name}/hook"),
        make("Secret", f"{name}/tls", stringData={"key": "text"}),
        service(f"{name}/hook"),
        crd(group=group),
        make("Namespace", name),
    ]


async def repeated(attempt, is_done):
    """For what the server takes up a moment after it is written: webhooks, APIServices and schemas."""
    async with asyncio.timeout(60):
        while True:
            if is_done(result := await attempt()):
                return result
            await asyncio.sleep(0.05)


def make_ready(server, namespace, name):
    status = {"observedGeneration": 1}
    status |= dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status"
    server.request("PATCH", path, {"status": status}, MERGE)


async def test_an_add_on_in_the_worst_order_applies_in_one_run(server, backend):
    objects = operator("first")
    section = await plan(backend, *objects, wait=False)
    assert (server.writes(), section.warnings) == ([], ())
    assert set(states(await results_of(section)).values()) == {"applied"}
    assert len(server.writes()) == len(objects)
    assert server.request("GET", "/apis/first.example.com/v1/namespaces/first/widgets/w")["spec"] == {
        "size": 1
    }
    assert (await plan(backend, *objects)).steps == ()
    async with connect(server, read_only=True) as read_only:
        assert (await plan(read_only, *objects)).steps == ()


@pytest.mark.corpus
@pytest.mark.parametrize("file", ["metallb-native.yaml", "ingress-nginx-kind.yaml"])
async def test_the_corpus_applies_shuffled_in_one_run(server, backend, corpus, file):
    objects = [manifest.content for manifest in read_manifests([corpus / "manifests" / file])]
    random.Random(1).shuffle(objects)
    dry_run = await results_of(await plan(backend, *objects, wait=False), dry_run=True)
    assert set(states(dry_run).values()) == {"checked", "not checked"}
    results = await results_of(await plan(backend, *objects, wait=False))
    assert list(states(results).values()) == ["applied"] * len(objects)
    assert (await plan(backend, *objects, wait=False)).steps == ()
    async with connect(server, read_only=True) as read_only:
        assert (await plan(read_only, *objects)).steps == ()


async def test_a_dry_run_marks_what_the_server_cannot_check_and_stores_nothing(server, backend):
    objects = [
        custom("Widget", "w", "dry.example.com"),
        crd(group="dry.example.com"),
        make("ConfigMap", "dry/c"),
        make("Namespace", "dry"),
        pod("dry", priorityClassName="dry"),
        make("PriorityClass", "dry", value=1),
        make("ConfigMap", "typo", dta={}),
    ]
    assert states(await results_of(await plan(backend, *objects), dry_run=True)) == {
        "CustomResourceDefinition widgets.dry.example.com": "checked",
        "Namespace dry": "checked",
        "PriorityClass dry": "checked",
        "Widget default/w": "not checked",
        "ConfigMap dry/c": "not checked",
        "Pod default/dry": "not checked",
        "ConfigMap default/typo": "failed",
    }
    assert all("dryRun=All" in write["requestURI"] for write in server.writes())


async def test_a_conflict_is_shown_and_forced_only_on_request(server, backend):
    wanted, path = (
        make("ConfigMap", "shared", data={"a": "ours"}),
        "/api/v1/namespaces/default/configmaps/shared",
    )
    await apply_all(backend, wanted)
    server.request("PATCH", f"{path}?fieldManager=them", {"data": {"a": "theirs", "b": "theirs"}}, MERGE)
    section = await plan(backend, wanted)
    (step,) = section.steps
    assert 'needs --force-conflicts for .data.a (owned by "them"' in step.summary
    assert changed_lines(step) == ["-a: theirs", "+a: ours"]
    assert states(await results_of(section)) == {step.subject: "failed"}
    assert server.request("GET", path)["data"]["a"] == "theirs"
    await apply_all(backend, wanted, force_conflicts=True)
    assert server.request("GET", path)["data"] == {"a": "ours", "b": "theirs"}


async def test_a_secret_is_diffed_without_its_values_and_a_dropped_key_goes(server, backend):
    await apply_all(
        backend, make("Secret", "db", stringData={"same": "one1", "changed": "two2", "gone": "x"})
    )
    wanted = make("Secret", "db", stringData={"same": "one1", "changed": "three3"})
    (step,) = (await plan(backend, wanted)).steps
    assert changed_lines(step) == [
        "-changed: (hidden, before)",
        "+changed: (hidden, after)",
        "-gone: (hidden)",
    ]
    await apply_all(backend, wanted)
    stored = server.request("GET", "/api/v1/namespaces/default/secrets/db")
    assert stored["data"] == {"same": "b25lMQ==", "changed": "dGhyZWUz"}


async def test_an_export_applies_and_an_immutable_change_is_announced(server, backend):
    exported = make("ConfigMap", "frozen", data={"a": "1"}, immutable=True)
    exported["metadata"] |= {"uid": "old", "resourceVersion": "5", "managedFields": [{"manager": "x"}]}
    await apply_all(backend, exported)
    section = await plan(backend, exported | {"data": {"a": "2"}})
    assert "immutable" in section.warnings[0]
    assert changed_lines(section.steps[0]) == ["-a: '1'", "+a: '2'"]


async def test_a_webhook_waits_for_its_pods_and_times_out_also_on_a_second_run(server, backend):
    objects, hook = operator("slow"), "ValidatingWebhookConfiguration slow"
    for _ in range(2):
        results = await results_of(await plan(backend, *objects, timeout=1))
        assert [subject for subject, state in states(results).items() if state != "applied"] == [hook]
        assert "Deployment slow/hook was not ready in 1 s: 0 of 1 pods are available" in results[hook].message

    waits = []
    applying = asyncio.create_task(results_of(await plan(backend, *objects), on_wait=waits.append))
    await eventually(lambda: waits)
    make_ready(server, "slow", "hook")
    assert states(await applying) == {hook: "applied"}


async def test_case_8_an_object_is_retried_until_the_webhook_lets_it_through(server, backend):
    objects = operator("retry")
    await apply_all(backend, *objects, wait=False)
    widget = custom("Widget", "retry/late", "retry.example.com")
    section = await plan(backend, widget)
    await repeated(lambda: results_of(section, dry_run=True), lambda each: "calling webhook" in str(each))

    waits = []
    applying = asyncio.create_task(results_of(section, on_wait=waits.append))
    await eventually(lambda: waits)
    server.request("DELETE", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/retry")
    assert states(await applying) == {"Widget retry/late": "applied"}


async def test_case_6_a_wave_does_not_wait_for_a_claim_to_bind(backend):
    late = make("StorageClass", "late", provisioner="example.com/x", volumeBindingMode="WaitForFirstConsumer")
    spec = {"storageClassName": "late", "accessModes": ["ReadWriteOnce"]}
    claim = make("PersistentVolumeClaim", "c", spec=spec | {"resources": {"requests": {"storage": "1Gi"}}})
    order = await apply_all(backend, pod("mounts", {WAVE: "1"}, claims=["c"]), claim, late, timeout=5)
    assert order == ["StorageClass late", "PersistentVolumeClaim default/c", "Pod default/mounts"]


async def test_case_2_an_applier_without_bind_gets_the_role_in_first(server, backend):
    rules = [
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["get", "create", "patch"]}
    ]
    grant = binding("applier", "applier") | {"subjects": [{"kind": "User", "name": "writer"}]}
    await apply_all(backend, make("Role", "applier", rules=rules), grant)
    async with connect(server, "writer") as writer:
        order = await apply_all(writer, binding("a-binding", "z-role"), make("Role", "z-role", rules=rules))
    assert order == ["Role default/z-role", "RoleBinding default/a-binding"]


async def test_a_forbidden_dry_run_is_compared_locally(server, backend):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    grant = binding("looker", "looker") | {"subjects": [{"kind": "User", "name": "reader"}]}
    await apply_all(
        backend, make("Role", "looker", rules=rules), grant, make("ConfigMap", "seen", data={"a": "x"})
    )
    async with connect(server, "reader") as reader:
        (step,) = (await plan(reader, make("ConfigMap", "seen", data={"b": "x"}))).steps
    assert "compared locally" in step.summary
    assert changed_lines(step) == ["-a: x", "+b: x"]


async def test_an_unavailable_aggregated_api_affects_only_its_own_objects(server, backend):
    await apply_all(backend, api_service("down.example.com", "default/nothing"))
    objects = [custom("Gauge", "default/g", "down.example.com"), make("ConfigMap", "beside")]
    section = await repeated(lambda: plan(backend, *objects), lambda each: "compared" in str(each.warnings))
    assert states(await results_of(section)) == {
        "Gauge default/g": "failed",
        "ConfigMap default/beside": "applied",
    }
    server.request("DELETE", "/apis/apiregistration.k8s.io/v1/apiservices/v1.down.example.com")


async def test_references_are_looked_for_in_the_cluster_and_unserved_kinds_are_named(backend):
    await apply_all(backend, make("ServiceAccount", "present"))
    old = make("PodDisruptionBudget", "default/old") | {"apiVersion": "policy/v1beta1"}
    section = await plan(backend, pod("needy", serviceAccountName="present", claims=["absent"]), old)
    assert section.warnings == (
        "PersistentVolumeClaim default/absent is needed by Pod needy, "
        "but is neither among the manifests nor in the cluster.",
        "PodDisruptionBudget default/old: the cluster does not serve PodDisruptionBudget at policy/v1beta1. "
        "Write policy/v1.",
    )


async def test_tiers_of_installed_kinds_come_from_discovery_and_one_schema(server, backend):
    group = "tiers.example.com"
    containers = {"type": "array", "items": {"type": "object"}}
    runs_pods = {"type": "object", "properties": {"containers": containers}}
    await apply_all(
        backend, crd("Runner", group, spec=runs_pods), crd("Zone", group, "Cluster"), crd("Note", group)
    )
    objects = [custom(kind, name, group) for kind in ("Runner", "Zone", "Note") for name in "ab"]

    async def tiers():
        server.forget_requests()
        return {entry.manifest.kind: entry.tier for entry in (await plan(backend, *objects)).ordering.objects}

    await repeated(tiers, {"Zone": 20, "Note": 50, "Runner": 100}.__eq__)
    looked_up = [event["requestURI"] for event in server.requests() if "objectRef" not in event]
    assert looked_up == [f"/apis/{group}/v1", f"/openapi/v3/apis/{group}/v1"]


@pytest.mark.parametrize("strangers", [0, 70], ids=["whole list", "cut list"])
async def test_many_objects_are_read_by_one_list_and_only_changed_ones_are_dry_run(
    server, backend, strangers
):
    namespace = f"many-{strangers}"
    ours = [make("ConfigMap", f"{namespace}/z{number}", data={"a": "old"}) for number in range(12)]
    theirs = [make("ConfigMap", f"{namespace}/a{number}") for number in range(strangers)]
    await apply_all(backend, make("Namespace", namespace), *ours[1:], *theirs)
    ours[1]["data"]["a"] = "new"
    server.forget_requests()
    assert [step.summary for step in (await plan(backend, *ours)).steps] == ["create", "update"]
    verbs = [event["verb"] for event in server.requests() if "/configmaps" in event["requestURI"]]
    # After the list, the objects are compared concurrently.
    assert [verbs[0], *sorted(verbs[1:])] == ["list", *["get"] * (12 if strangers else 0), "patch"]


async def test_a_wait_for_a_workload_does_not_hold_up_later_stages(server, backend):
    needs_db = {DEPENDS_ON: "apps/namespaces/default/Deployment/db"}
    objects = [
        workload("db"),
        make("ConfigMap", "after-db", needs_db),
        webhook("db", "x/y", "db.example.com"),
    ]
    section, ended = await plan(backend, *objects), []
    applying = asyncio.create_task(section.apply(dry_run=False, on_result=ended.append))
    await eventually(lambda: len(ended) == 2)
    make_ready(server, "default", "db")
    await applying
    assert [(result.step.facts["stage"], result.state) for result in ended] == [
        (1, "applied"),
        (3, "applied"),
        (2, "applied"),
    ]


def _web(replicas=2, args=("a", "b"), env="AB", cpu=0.5, selector=None, sidecar=True, **more):
    main = {
        "name": "main",
        "image": "example.invalid/web",
        "args": list(args),
        "ports": [{"containerPort": 80}],
        "env": [
            *({"name": name, "value": ""} for name in env),
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "resources": {"limits": {"cpu": cpu, "memory": "1024Mi"}},
    }
    containers = [main, *[{"name": "side", "image": "example.invalid/side"}] * sidecar]
    selector = {"zone": "a", "type": "b"} if selector is None else selector
    web = workload("web", containers=containers, selector=selector, hostNetwork=False, **more)
    web["spec"] |= {"replicas": replicas, "strategy": {}}
    return web


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"cpu": "500m"},
        {"cpu": "2"},
        {"replicas": 0},
        {"args": ["a"]},
        {"env": "BA"},
        {"env": "A"},
        {"selector": {"zone": "a"}},
        {"selector": {}},
        {"sidecar": False},
        {"automountServiceAccountToken": False},
    ],
    ids=str,
)
async def test_the_local_comparison_agrees_with_the_server(server, backend, change):
    await apply_all(backend, _web())
    injected = {
        "spec": {"template": {"spec": {"containers": [{"name": "proxy", "image": "example.invalid/p"}]}}}
    }
    path = "/apis/apps/v1/namespaces/default/deployments/web?fieldManager=mesh"
    server.request("PATCH", path, injected, "application/strategic-merge-patch+json")
    async with connect(server, read_only=True) as read_only:
        local = [changed_lines(step) for step in (await plan(read_only, _web(**change))).steps]
    assert local == [changed_lines(step) for step in (await plan(backend, _web(**change))).steps]
    assert bool(local) == (change not in ({}, {"cpu": "500m"}))
