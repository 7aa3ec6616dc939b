"""Real helm, charts served over HTTPS on loopback, and the real API server, controllers and scheduler."""

import asyncio
import base64
import gzip
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from nodeplan.addons.config_hash import config_hash
from nodeplan.cluster.backend.errors import ReadOnly
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.errors import NodeplanError
from tests.addons.helm.inventories import applied, inventory, release, states
from tests.addons.manifests.objects import crd
from tests.support import chart_server
from tests.support.commands import nodeplan, start_nodeplan
from tests.support.control_plane import free_port
from tests.support.objects import node_object
from tests.support.parts import plan_releases
from tests.support.waiting import eventually
from tests.support.workloads import pod_status, pods_in, set_status

GPU = "example.com/accelerator"


@pytest.fixture(scope="module")
def charts(tmp_path_factory):
    with chart_server.ChartServer(tmp_path_factory.mktemp("charts")) as server:
        server.publish("app", "1.2.3", chart_server.DEPLOYMENT)
        server.publish("agent", "1.2.3", chart_server.DAEMON_SET)
        server.publish("licensed", "1.2.3", chart_server.SECRET)
        server.publish("widget", "1.2.3", chart_server.WIDGET)
        server.publish("fussy", "1.2.3", '{{ fail (printf "weak password %s" .Values.password) }}')
        for version in ("1.2.3", "v1.3.0", "2.0.0"):
            server.publish("settings", version, chart_server.CONFIG_MAP)
        yield server


@pytest.fixture(scope="module")
def real(new_control_plane):
    with new_control_plane() as cluster:
        cluster.start_controllers()
        cluster.add_nodes(
            node_object("plain"),
            node_object("gpu", {GPU: "a100"}, ["nvidia.com/gpu=present:NoSchedule"]),
            node_object("other-team", {GPU: "a100"}, ["team=other:NoSchedule"]),
            node_object("fargate", {"eks.amazonaws.com/compute-type": "fargate"}),
        )
        yield cluster


class Site:
    """A namespace of one test's own, and an inventory of releases in it."""

    def __init__(self, cluster, charts, backend, folder):
        self.cluster, self.charts, self.backend, self.folder = cluster, charts, backend, folder
        self.namespace = f"team-{config_hash(str(folder))[:8]}"
        metadata = {"name": self.namespace, "labels": {"team": self.namespace}}
        cluster.request("POST", "/api/v1/namespaces", {"metadata": metadata})

    def release(self, **fields):
        return release(**{"repository": self.charts.url, "namespace": self.namespace} | fields)

    async def plan(self, *releases, force=False, **fields):
        declared = inventory(self.folder, *releases or [self.release(**fields)])
        return await plan_releases(
            declared, self.backend, await read_nodes(self.backend), force_conflicts=force
        )

    def helm(self, *arguments):
        where = f"--namespace={self.namespace}", f"--kubeconfig={self.cluster.kubeconfig}"
        return subprocess.check_output(["helm", *arguments, *where], text=True)

    def get(self, path):
        return self.cluster.request("GET", path.format(f"namespaces/{self.namespace}"))

    def given_values(self):
        return json.loads(base64.b64decode(self.get("/api/v1/{}/configmaps/app")["data"]["values"]))

    def pods(self):
        return pods_in(self.cluster, self.namespace)

    async def apply_with_kubelet(self, section):
        """Helm waits for ready pods, so the test plays the kubelet until it ends."""
        applying = asyncio.create_task(applied(section))

        def tend():
            for pod in self.pods():
                if pod["metadata"].get("deletionTimestamp"):
                    continue
                if pod["spec"].get("nodeName") and pod["status"]["phase"] != "Running":
                    set_status(self.cluster, pod, pod_status())
            return applying.done()

        await eventually(tend, "helm", timeout=120)
        return await applying


@pytest.fixture
async def site(real, charts, program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program('helm')).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SSL_CERT_FILE", str(charts.ca_file))
    async with LiveBackend.open(real.kubeconfig) as backend:
        yield Site(real, charts, backend, tmp_path)


async def test_install_then_nothing_then_an_upgrade_that_restarts_and_all_on_the_gpu_node(site):
    async def plan(level):
        return await site.plan(
            placement="gpu", restart_on_change=True, values={"replicas": 2, "level": level}
        )

    def template_hash():
        template = site.get("/apis/apps/v1/{}/deployments/app")["spec"]["template"]
        return template["metadata"]["annotations"]["example.com/config-hash"]

    first = await plan("info")
    assert [str(step) for step in first.steps] == [f"[+] release {site.namespace}/app: install app 1.2.3"]
    assert first.warnings == ()
    [result] = await site.apply_with_kubelet(first)
    assert (result.state, result.message) == ("applied", "deployed, app 1.2.3")
    assert [pod["spec"]["nodeName"] for pod in site.pods()] == ["gpu", "gpu"]
    assert template_hash() == config_hash({"replicas": 2, "level": "info"})

    site.charts.requests.clear()
    again = await plan("info")
    assert (again.steps, again.warnings, site.charts.requests) == ((), (), [])
    assert [str(manifest) for manifest in again.rendered["app"]] == [f"Deployment {site.namespace}/app"]

    changed = await plan("debug")
    assert {"-level: info", "+level: debug"} < set(changed.steps[0].diff)
    assert (await site.apply_with_kubelet(changed))[0].state == "applied"
    assert template_hash() == config_hash({"replicas": 2, "level": "debug"})
    assert {pod["spec"]["nodeName"] for pod in site.pods()} == {"gpu"}


async def test_a_daemon_set_stays_off_fargate(site):
    section = await site.plan(chart="agent", daemon_set=True)
    assert section.warnings == ()
    assert (await site.apply_with_kubelet(section))[0].state == "applied"
    assert [pod["spec"]["nodeName"] for pod in site.pods()] == ["plain"]


async def test_paths_that_the_chart_does_not_read_are_noticed(site):
    paths = {"placement_path": "operator", "restart_path": "commonAnnotations", "affinity_path": "a.affinity"}
    section = await site.plan(
        chart="agent",
        daemon_set=True,
        placement="gpu",
        restart_on_change=True,
        values={"nodeSelector": {"rack": "none"}},
        **paths,
    )
    fragments = ["reaches no pod.", "/app fits no node", "reaches no pod template", "is not kept off Fargate"]
    assert [fragment in text for fragment, text in zip(fragments, section.warnings, strict=True)] == [
        True
    ] * 4


async def test_values_arrive_as_they_are_and_then_give_an_empty_plan(site):
    values = {
        "texts": ["no", "1.10", "é 😀 <&> $(id) `id`", "a\n---\nb\n", "", "\x85\u2028"],
        "numbers": [0.5, 1e21, 1e-7, 10_000_000, 2**53],
        "nested": {"empty": {}, "none": [], "off": False},
    }
    declared = values | {"unset": None, "deep": {"unset": None}, "huge": 2**62 + 1}
    assert await states(await site.plan(chart="settings", values=declared)) == ["applied"]
    assert {key: site.given_values()[key] for key in values} == values
    assert (await site.plan(chart="settings", values=declared)).steps == ()

    assert await states(await site.plan(chart="settings")) == ["applied"]
    assert site.given_values() == {}
    assert (await site.plan(chart="settings")).steps == ()


async def test_the_pinned_version_is_installed_and_not_the_latest(site):
    await applied(await site.plan(chart="settings"))
    section = await site.plan(chart="settings", version="1.3.0")
    assert [step.summary for step in section.steps] == ["upgrade 1.2.3 to 1.3.0"]
    assert await states(section) == ["applied"]
    assert (await site.plan(chart="settings", version="1.3.0")).steps == ()


async def test_an_oci_chart_in_a_namespace_found_by_labels(site):
    fields = {"chart": "settings", "repository": site.charts.oci_url + "/", "values": {"a": 1}}
    fields |= {"namespace": None, "namespace_selector": {"team": site.namespace}}
    section = await site.plan(**fields)
    assert (section.warnings, len(section.rendered["app"])) == ((), 1)
    assert await states(section) == ["applied"]
    assert site.given_values() == {"a": 1}
    assert (await site.plan(**fields)).steps == ()


async def test_planning_a_dry_run_and_read_only_store_nothing(site):
    site.cluster.forget_requests()
    section = await site.plan(chart="settings")
    site.backend.read_only = True
    with pytest.raises(ReadOnly):
        await applied(section, dry_run=True)
    assert site.cluster.writes() == []
    site.backend.read_only = False
    assert await states(section, dry_run=True) == ["checked"]
    assert site.cluster.writes() == []


async def test_helm_has_the_backends_cluster_and_identity_whatever_the_environment_says(site, monkeypatch):
    elsewhere = f"https://127.0.0.1:{free_port()}"
    monkeypatch.setenv("KUBECONFIG", str(site.cluster.kubeconfig_for("admin", elsewhere)))
    monkeypatch.setenv("HELM_KUBEAPISERVER", elsewhere)
    monkeypatch.setenv("HELM_KUBETOKEN", "admin-token")
    monkeypatch.setenv("HELM_KUBECONTEXT", "other")
    monkeypatch.setenv("HELM_NAMESPACE", "default")
    site.cluster.forget_requests()
    assert await states(await site.plan(chart="settings")) == ["applied"]
    writers = {
        (event["user"]["username"], event["objectRef"]["namespace"]) for event in site.cluster.writes()
    }
    assert writers == {("product", site.namespace)}


async def test_a_release_that_changed_since_the_plan_is_left_alone(site):
    stale = await site.plan(chart="settings", values={"by": "us"})
    runner = await stale.as_saved()
    await applied(await site.plan(chart="settings", values={"by": "them"}))
    [result] = await applied(runner)
    assert (result.state, "changed since the plan" in result.message) == ("failed", True)
    assert site.given_values() == {"by": "them"}


async def test_a_timeout_is_not_rolled_back_stops_the_rest_and_is_planned_again(site):
    releases = site.release(wait_timeout_ms=1001), site.release(name="next", chart="settings")
    assert await states(await site.plan(*releases)) == ["failed", "skipped"]
    assert site.get("/apis/apps/v1/{}/deployments/app")
    assert [step.summary for step in (await site.plan(*releases)).steps] == [
        "upgrade again, since its status is failed",
        "install settings 1.2.3",
    ]


async def test_an_interrupted_install_is_not_left_pending(site):
    applying = asyncio.create_task(applied(await site.plan()))
    await eventually(site.pods, "helm to wait for a pod")
    applying.cancel()
    await asyncio.wait([applying])
    status = [
        "helm",
        "status",
        "app",
        "-n",
        site.namespace,
        "-ojson",
        f"--kubeconfig={site.cluster.kubeconfig}",
    ]
    assert json.loads(await asyncio.to_thread(subprocess.check_output, status))["info"]["status"] == "failed"


async def test_a_missing_namespace_is_not_created(site):
    section = await site.plan(chart="settings", namespace="absent")
    assert ["does not exist yet" in warning for warning in section.warnings] == [True]
    assert await states(section, dry_run=True) == ["not checked"]
    [result] = await applied(section)
    assert (result.state, '"absent" not found' in result.message) == ("failed", True)


async def test_a_kind_that_is_not_served_yet_is_planned_with_a_warning(site):
    section = await site.plan(chart="widget")
    assert [manifest.kind for manifest in section.rendered["app"]] == ["Widget"]
    assert ['no matches for kind "Widget"' in warning for warning in section.warnings] == [True]
    assert await states(section, dry_run=True) == ["not checked"]


async def test_what_a_chart_puts_into_a_secret_is_never_shown(site):
    await applied(await site.plan(chart="licensed", values={"licence": "first-one"}))
    section = await site.plan(chart="licensed", values={"licence": "second-one"})
    assert section.steps[0].diff[1:] == ("-licence: (hidden, before)", "+licence: (hidden, after)")
    assert section.rendered["app"][0].content["data"] == {"licence": "(hidden)"}


async def test_every_release_that_cannot_be_rendered_is_reported_on_its_line_without_secrets(site):
    with pytest.raises(NodeplanError) as raised:
        await site.plan(
            site.release(chart="fussy", values={"password": "hunter2"}),
            site.release(name="b", version="9.9.9"),
        )
    first, second = str(raised.value).splitlines()
    assert "cluster.yaml:" in first
    assert first.endswith("weak password (hidden)")
    assert "9.9.9" in second


async def test_the_commands_plan_and_apply_releases(site):
    inventory(site.folder, site.release(chart="settings"))
    arguments = site.folder, "--kubeconfig", site.cluster.kubeconfig, "--only", "releases"
    planned = nodeplan("plan", *arguments)
    assert (planned.code, planned.err.count("not in tested_versions")) == (1, 1)
    assert nodeplan("apply", *arguments, "--yes").code == 0
    planned = nodeplan("plan", *arguments)
    assert planned.code == 0 and planned.out.split("\n")[0].endswith("/app: unchanged")


async def test_a_chart_that_looks_up_its_own_secret_can_be_upgraded(site):
    guard = """{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" .Release.Namespace .Release.Name)) }}
{{ fail "the password of the running release is needed" }}{{ end }}"""
    site.charts.publish("keeps", "1.2.3", chart_server.SECRET, guard)
    await applied(await site.plan(chart="keeps", values={"licence": "first-one"}))
    section = await site.plan(chart="keeps", values={"licence": "second-one"})
    assert (section.warnings, await states(section)) == ((), ["applied"])


async def test_a_hand_edit_is_named_in_the_plan_and_overwritten_only_by_force(site):
    await applied(await site.plan(chart="settings", values={"a": 1}))
    path = f"/api/v1/namespaces/{site.namespace}/configmaps/app?fieldManager=kubectl-patch"
    site.cluster.request("PATCH", path, {"data": {"values": "edited"}}, "application/merge-patch+json")
    if site.helm("version", "--short").startswith("v4"):
        section = await site.plan(chart="settings", values={"a": 2})
        assert (
            'needs --force-conflicts for ConfigMap .data.values (owned by "kubectl-patch"'
            in section.warnings[0]
        )
        for dry_run in (True, False):
            [result] = await applied(section, dry_run=dry_run)
            assert (result.state, result.message.endswith("pass --force-conflicts.")) == ("failed", True)
    assert await states(await site.plan(chart="settings", values={"a": 2}, force=True)) == ["applied"]
    assert site.given_values() == {"a": 2}


async def test_force_conflicts_does_no_harm_to_a_release_that_helm_applies_on_the_client(site):
    on_client = ["--server-side=false"] if site.helm("version", "--short").startswith("v4") else []
    site.helm("install", "app", "settings", f"--repo={site.charts.url}", "--version=1.2.3", *on_client)
    assert await states(await site.plan(chart="settings", version="2.0.0", force=True)) == ["applied"]


async def test_crds_that_an_upgrade_leaves_behind_are_named(site):
    old, new = (
        crd(group="chart.example.com", spec={"type": "object", "properties": it})
        for it in (
            {"a": {"type": "string", "nullable": False}, "b": {"type": "string"}},
            {"a": {"type": "string"}},
        )
    )
    added = crd("Gadget", "chart.example.com")
    for version, crds in (("1.0.0", [old]), ("1.1.0", [old]), ("2.0.0", [new, added])):
        site.charts.publish("operator", version, chart_server.CONFIG_MAP, crds=crds)
    first = await site.plan(chart="operator", version="1.0.0")
    assert (first.warnings, await states(first)) == ((), ["applied"])
    assert (await site.plan(chart="operator", version="1.1.0")).warnings == ()
    section = await site.plan(chart="operator", version="2.0.0")
    [warning] = section.warnings
    assert "lacks gadgets.chart.example.com, and the cluster has another version of widgets." in warning
    assert [manifest.kind for manifest in section.rendered["app"]] == ["ConfigMap"]


async def test_an_offline_render_is_for_the_clusters_version_and_apis(site):
    version = site.cluster.request("GET", "/version")["gitVersion"].removeprefix("v").partition("+")[0]
    guard = '{{ if .Capabilities.APIVersions.Has "known.example.com/v1" | not }}{{ fail "unknown" }}{{ end }}'
    site.cluster.request(
        "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd(group="known.example.com")
    )
    await eventually(lambda: "known.example.com" in str(site.cluster.request("GET", "/apis")))
    site.charts.publish("exact", "1.2.3", chart_server.WIDGET, guard, kubeVersion=version)
    section = await site.plan(chart="exact")
    assert [manifest.kind for manifest in section.rendered["app"]] == ["Widget"]


async def test_an_unfinished_uninstall_is_named_with_its_fix(site):
    await applied(await site.plan(chart="settings"))
    path = f"/api/v1/namespaces/{site.namespace}/secrets/sh.helm.release.v1.app.v1"
    secret = site.cluster.request("GET", path)
    stored = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    stored["info"]["status"] = secret["metadata"]["labels"]["status"] = "uninstalling"
    secret["data"]["release"] = base64.b64encode(
        base64.b64encode(gzip.compress(json.dumps(stored).encode()))
    ).decode()
    site.cluster.request("PUT", path, secret)
    section, fix = await site.plan(chart="settings"), f"`helm uninstall app -n {site.namespace}`"
    [warning], [result] = section.warnings, await applied(section)
    assert (fix in warning, result.state, fix in result.message) == (True, "failed", True)
    site.helm("uninstall", "app")
    assert await states(await site.plan(chart="settings")) == ["applied"]


async def test_the_servers_warnings_come_through_helm(site):
    labels = {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    site.cluster.request(
        "PATCH", f"/api/v1/namespaces/{site.namespace}", labels, "application/merge-patch+json"
    )
    [result] = await site.apply_with_kubelet(await site.plan())
    assert [text.startswith('would violate PodSecurity "restricted') for text in result.warnings] == [True]


async def test_sigterm_stops_helm_and_takes_the_token_off_the_disk(site, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    inventory(site.folder, site.release())
    arguments = "apply", site.folder, "--yes", "--only", "releases", "--kubeconfig", site.cluster.kubeconfig
    with start_nodeplan(*arguments, "-o", "json", env=os.environ | {"TMPDIR": str(temporary)}) as process:
        await eventually(site.pods, "helm to wait for a pod", timeout=120)
        assert list(temporary.glob("*/.kubeconfig"))
        process.send_signal(signal.SIGTERM)
        out, _ = await asyncio.to_thread(process.communicate)
    assert (process.returncode, json.loads(out)["applied"], list(temporary.iterdir())) == (2, 0, [])
    assert json.loads(site.helm("status", "app", "-ojson"))["info"]["status"] == "failed"


async def test_a_release_is_placed_and_a_saved_plan_keeps_only_the_verdict(site):
    values = {"replicas": 1377, "nodeSelector": {"pool": "a-plain-helm-value"}}
    inventory(site.folder, site.release(values=values))
    saved, where = site.folder / "plan.json", ("--kubeconfig", site.cluster.kubeconfig)
    plan = await asyncio.to_thread(nodeplan, "plan", site.folder, "--out", saved, "-o", "json", *where)
    assert [(each["wanted"], each["placed"]) for each in plan.json["proposed"]] == [(1377, 0)]
    assert "a-plain-helm-value" in str(plan.json["room_details"])
    assert "a-plain-helm-value" not in saved.read_text()
    impact = json.loads(saved.read_text())["plan"]["impact"]
    assert ("proposed" in impact, impact["room"]["workloads"][0]["room"]) == (False, "no_room")
    again = await asyncio.to_thread(nodeplan, "apply", "--plan", saved, "--dry-run", "-o", "json", *where)
    assert again.json["proposed"] == plan.json["proposed"]
