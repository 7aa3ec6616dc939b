"""Manifests beside the others who write to the same objects: kubectl, controllers and operators."""

import asyncio
import json
import subprocess
from itertools import count

import pytest

from nodeplan.addons.manifests.client_side import LAST_APPLIED
from nodeplan.cluster.backend.live.backend import LiveBackend
from tests.addons.manifests.objects import (
    DEPENDS_ON,
    WAVE,
    apply_all,
    binding,
    changed_lines,
    crd,
    make,
    plan,
    results_of,
    service,
    states,
    webhook,
    workload,
)
from tests.support import control_plane
from tests.support.waiting import eventually, wait_until
from tests.support.workloads import pod_spec

MERGE = "application/merge-patch+json"
IN_DEFAULT = "/api/v1/namespaces/default"
NUMBERS = count()


@pytest.fixture(scope="module")
def server(new_control_plane):
    controllers = "clusterrole-aggregation,ttl-after-finished,garbagecollector"
    with new_control_plane() as cluster, pytest.MonkeyPatch.context() as patched:
        patched.setattr(control_plane, "CONTROLLERS", controllers)
        cluster.start_controllers()
        cluster.kill("kube-scheduler")
        yield cluster


@pytest.fixture
async def backend(server):
    server.forget_requests()
    async with LiveBackend.open(server.kubeconfig) as opened:
        yield opened


@pytest.fixture
def kubectl_apply(server, program):
    def run(content):
        command = [program("kubectl"), f"--kubeconfig={server.kubeconfig_for('admin')}", "apply", "-f-"]
        subprocess.run(command, input=json.dumps(content).encode(), check=True, capture_output=True)

    return run


def stored_writes(server):
    return [write for write in server.writes() if "dryRun=All" not in write["requestURI"]]


def web(name, env="AB", sidecar=True, ports=(80, 81), **spec):
    main = {
        "name": "main",
        "image": "example.invalid/web",
        "env": [{"name": name, "value": "1"} for name in env],
        "ports": [{"containerPort": port, "name": f"p{at}"} for at, port in enumerate(ports)],
    }
    made = workload(name, containers=[main, *[{"name": "side", "image": "example.invalid/side"}] * sidecar])
    return made | {"spec": made["spec"] | spec}


def with_ports(name, *ports):
    return make("Service", name, spec={"ports": [{"port": port, "name": f"p{port}"} for port in ports]})


@pytest.mark.parametrize(
    ("made", "before", "after", "shown"),
    [
        (
            lambda name, data: make("ConfigMap", name, data=data),
            {"data": {"mode": "one", "debug": "yes!"}},
            {"data": {"mode": "one"}},
            ["-debug: yes!"],
        ),
        (
            lambda name, data: make("Secret", name, stringData=data),
            {"data": {"a": "first-one", "b": "second-one"}},
            {"data": {"a": "third-one"}},
            ["-a: (hidden, before)", "+a: (hidden, after)", "-b: (hidden)"],
        ),
        (web, {}, {"env": "A"}, ["-- name: B", "-value: '1'"]),
        (web, {}, {"sidecar": False}, None),
        (web, {"ports": [80]}, {"ports": [8080]}, None),
        (web, {}, {"strategy": {"type": "Recreate"}}, None),
        (lambda name, ports: with_ports(name, *ports), {"ports": [80, 81]}, {"ports": [80]}, None),
    ],
    ids=["key", "secret", "env", "container", "port", "default that no longer fits", "service port"],
)
async def test_what_kubectl_applied_goes_when_it_leaves_the_file(
    server, backend, kubectl_apply, made, before, after, shown
):
    name, twin = f"taken-{next(NUMBERS)}", f"twin-{next(NUMBERS)}"
    kubectl_apply(made(name, **before))
    async with LiveBackend.open(server.kubeconfig, read_only=True) as read_only:
        for each in (backend, read_only):
            assert (await plan(each, made(name, **before))).steps == ()
        assert server.writes() == []
        [local] = (await plan(read_only, made(name, **after))).steps
    section = await plan(backend, made(name, **after))
    [step] = section.steps
    assert (step.summary, section.warnings) == ("update; takes it over from kubectl apply", ())
    assert shown is None or sorted(changed_lines(step)) == sorted(changed_lines(local)) == sorted(shown)
    assert "-one" not in repr(section.section)
    assert set(states(await results_of(section, dry_run=True)).values()) == {"checked"}
    assert stored_writes(server) == []

    await apply_all(backend, made(name, **after), made(twin, **after))
    resource = await section_resource(backend, step)
    taken, fresh = [json.loads(await backend.get(resource, each, "default")) for each in (name, twin)]
    assert content_of(taken, name) == content_of(fresh, twin)
    assert (await plan(backend, made(name, **after))).steps == ()


@pytest.mark.parametrize(
    "content", [crd(group="taken.example.com"), webhook("taken", "x/y", "no.example.com")]
)
async def test_kinds_that_take_no_unconditional_update_are_taken_over_too(backend, kubectl_apply, content):
    kubectl_apply(content)
    assert (await plan(backend, content)).steps == ()
    labelled = content | {"metadata": content["metadata"] | {"labels": {"a": "b"}}}
    section = await plan(backend, labelled)
    assert [(step.summary, changed_lines(step)) for step in section.steps] == [
        ("update; takes it over from kubectl apply", ["+labels:", "+a: b"])
    ]
    await apply_all(backend, labelled)


async def section_resource(backend, step):
    served = await backend.discover(step.facts["apiVersion"])
    return next(resource for resource in served if resource.kind == step.facts["kind"])


def content_of(stored, name):
    assert LAST_APPLIED not in stored["metadata"].get("annotations", {})
    spec = {key: value for key, value in stored.get("spec", {}).items() if "clusterIP" not in key}
    return json.dumps([stored.get("data"), spec]).replace(name, "NAME")


async def test_taking_over_from_kubectl_leaves_the_fields_of_others(server, backend, kubectl_apply):
    kubectl_apply(make("ConfigMap", "mixed", data={"a": "1", "gone": "1", "edited": "1"}))
    path = f"{IN_DEFAULT}/configmaps/mixed"
    server.request("PATCH", f"{path}?fieldManager=them", {"data": {"theirs": "1", "edited": "2"}}, MERGE)
    wanted = make("ConfigMap", "mixed", data={"a": "2", "edited": "1"})
    section = await plan(backend, wanted)
    assert section.steps[0].facts["conflicts"] == ['.data.edited (owned by "them" using v1)']
    assert states(await results_of(section)) == {"ConfigMap default/mixed": "failed"}
    assert stored_writes(server) == []
    await apply_all(backend, wanted, force_conflicts=True)
    assert server.request("GET", path)["data"] == {"a": "2", "edited": "1", "theirs": "1"}


async def test_the_rules_of_an_aggregated_role_are_its_controllers(server, backend):
    label, rules = {"example.com/into": "all"}, [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    part = make("ClusterRole", "part", rules=rules)
    part["metadata"]["labels"] = label
    whole = make(
        "ClusterRole", "whole", rules=[], aggregationRule={"clusterRoleSelectors": [{"matchLabels": label}]}
    )
    await apply_all(backend, part, whole)
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/whole"
    await eventually(lambda: server.request("GET", path)["rules"])
    assert (await plan(backend, part, whole)).steps == ()
    whole["metadata"]["labels"] = {"a": "b"}
    await apply_all(backend, part, whole)
    assert server.request("GET", path)["rules"] == rules


async def test_an_injected_ca_is_not_drift(server, backend):
    hook = webhook("injected", "x/y", "injected.example.com")
    hook["webhooks"][0]["clientConfig"]["caBundle"] = "Cg=="
    await apply_all(backend, hook)
    path = (
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/injected?fieldManager=injector"
    )
    patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "YSBDQQ=="}]
    server.request("PATCH", path, patch, "application/json-patch+json")
    assert (await plan(backend, hook)).steps == ()


@pytest.mark.parametrize("scope", ["Cluster", "Namespaced"])
async def test_an_object_waits_for_the_kind_that_an_operator_defines(server, backend, scope):
    group = f"{scope.lower()}.example.com"
    rule = make("Rule", "first", {DEPENDS_ON: f"/namespaces/default/ConfigMap/{group}"})
    objects = [make("ConfigMap", group), rule | {"apiVersion": f"{group}/v1"}, service(scope.lower())]
    section, waits = await plan(backend, *objects, timeout=0), []
    assert section.warnings[0].endswith("yet. Apply waits for it.")
    assert states(await results_of(section, dry_run=True))["Rule first"] == "not checked"
    applying = asyncio.create_task(results_of(section, on_wait=waits.append))
    await eventually(lambda: waits)
    server.request(
        "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd("Rule", group, scope)
    )
    assert set(states(await applying).values()) == {"applied"}
    assert (await section.as_saved()).steps == (await plan(backend, *objects)).steps == ()


async def test_only_a_declared_order_waits_for_a_kind_and_only_until_the_timeout(backend):
    objects = [
        make("ConfigMap", "early", {WAVE: "-1"}),
        make("Never", "late"),
        make("Never", "alone", {WAVE: "-1"}),
    ]
    results = await results_of(await plan(backend, *objects[::2], timeout=0))
    assert results["Never alone"].message.startswith("the cluster does not serve Never")
    results = await results_of(await plan(backend, *objects[:2], timeout=0.3))
    assert results["Never late"].message.startswith("still refused after 0.3 s: the cluster does not serve")


async def test_an_object_that_is_being_deleted_is_not_there(server, backend):
    held = make("ConfigMap", "held")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    await apply_all(backend, held, make("Namespace", "ending"))
    earlier = await plan(backend, held | {"data": {"a": "1"}})
    for path in (f"{IN_DEFAULT}/configmaps/held", "/api/v1/namespaces/ending"):
        server.request("DELETE", path)
    assert states(await results_of(earlier)) == {"ConfigMap default/held": "failed"}

    after = make("Secret", "after-held", {DEPENDS_ON: "/namespaces/default/ConfigMap/held"})
    section = await plan(backend, held, after, make("Namespace", "ending"), make("ConfigMap", "ending/c"))
    assert section.warnings == (
        "Namespace ending is being deleted (finalizers: kubernetes).",
        "ConfigMap default/held is being deleted (finalizers: example.com/hold).",
    )
    server.forget_requests()
    assert sorted(states(await results_of(section)).values()) == ["failed", "failed", "skipped", "skipped"]
    assert server.writes() == []
    server.request("PATCH", f"{IN_DEFAULT}/configmaps/held", {"metadata": {"finalizers": None}}, MERGE)
    assert states(await results_of(section))["Secret default/after-held"] == "applied"


async def test_a_custom_resource_with_a_stale_or_stalled_status_holds_its_dependant(server, backend):
    definition = crd(group="status.example.com")
    [version] = definition["spec"]["versions"]
    version["subresources"] = {"status": {}}
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    widget = make("Widget", "default/w") | {"apiVersion": "status.example.com/v1"}
    await apply_all(backend, definition, widget)
    after = make("ConfigMap", "after-widget", {DEPENDS_ON: "status.example.com/namespaces/default/Widget/w"})

    async def outcome(name, generation):
        status = {"conditions": [{"type": name, "status": "True", "observedGeneration": generation}]}
        path = "/apis/status.example.com/v1/namespaces/default/widgets/w/status"
        server.request("PATCH", path, {"status": status}, MERGE)
        results = await results_of(await plan(backend, widget | {"spec": {"a": 1}}, after, timeout=0.2))
        return results["ConfigMap default/after-widget"].message

    assert "has not seen the change yet" in await outcome("Ready", 1)
    assert "still being reconciled" in await outcome("Reconciling", 2)
    assert "it has stalled" in await outcome("Stalled", 2)
    assert await outcome("Ready", 2) == ""


def job_and_dependant(name):
    template = {"spec": pod_spec() | {"restartPolicy": "Never"}}
    job = make("Job", name, spec={"ttlSecondsAfterFinished": 0, "template": template})
    return job, make("ConfigMap", name, {DEPENDS_ON: f"batch/namespaces/default/Job/{name}"})


async def outcome_of_job(server, backend, name, ending):
    """The test blocks the event loop while the Job ends and goes, so that no read can see its end."""
    waits, path = [], f"/apis/batch/v1/namespaces/default/jobs/{name}"
    applying = asyncio.create_task(
        results_of(await plan(backend, *job_and_dependant(name)), on_wait=waits.append)
    )
    await eventually(lambda: waits)
    now = "2020-01-01T00:00:00Z"
    names = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}
    if ending:
        conditions = [
            {"type": it, "status": "True", "lastTransitionTime": now} for it in (names[ending], ending)
        ]
        status = {"conditions": conditions, "startTime": now} | (
            {"completionTime": now} if ending == "Complete" else {}
        )
        server.request("PATCH", f"{path}/status", {"status": status}, MERGE)
    else:
        server.request("DELETE", f"{path}?propagationPolicy=Background")
    jobs = f"{path.rpartition('/')[0]}?fieldSelector=metadata.name={name}"
    wait_until(lambda: not server.request("GET", jobs)["items"], "the Job to be removed")
    return (await applying)[f"ConfigMap default/{name}"]


@pytest.mark.parametrize(
    ("ending", "state", "cause"),
    [("Complete", "applied", ""), ("Failed", "failed", "it has failed"), (None, "failed", "deleted")],
)
async def test_a_job_that_removes_itself_counts_as_it_ended(server, backend, ending, state, cause):
    result = await outcome_of_job(server, backend, f"job-{next(NUMBERS)}", ending)
    assert (result.state, cause in result.message) == (state, True)


async def test_without_the_right_to_watch_a_removed_jobs_end_is_unknown(server, backend):
    rules = [{"apiGroups": ["", "batch"], "resources": ["*"], "verbs": ["get", "create", "patch"]}]
    grant = binding("jobs", "jobs") | {"subjects": [{"kind": "User", "name": "writer"}]}
    await apply_all(backend, make("Role", "jobs", rules=rules), grant)
    async with LiveBackend.open(server.kubeconfig_for("writer")) as writer:
        result = await outcome_of_job(server, writer, "unseen", "Complete")
    assert (result.state, "how it ended is unknown" in result.message) == ("failed", True)


async def test_the_servers_warnings_are_shown_once_beside_their_object(backend):
    strict = make("Namespace", "strict")
    strict["metadata"]["labels"] = {"pod-security.kubernetes.io/warn": "restricted"}
    results = await results_of(
        await plan(backend, strict, workload("strict/web"), make("ConfigMap", "strict/c"))
    )
    warned = {subject: result.warnings for subject, result in results.items() if result.warnings}
    assert [(subject, "would violate PodSecurity" in text) for subject, [text] in warned.items()] == [
        ("Deployment strict/web", True)
    ]
    section = await plan(backend, workload("strict/web", serviceAccountName="default"))
    [diagnostic] = [each for each in section.section.diagnostics if each.type == "server_warning"]
    assert diagnostic.message.startswith("Deployment strict/web: would violate PodSecurity")
    assert (await results_of(section))["Deployment strict/web"].warnings == ()
