"""Only the harm that was shown is done, under the real scheduler and controllers."""

import asyncio

import pytest
import yaml

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.maintenance import build_drain
from nodeplan.plan.execute.checks import StalePlan
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.journal import Journal
from tests.scheduling.clusters import node, pod
from tests.support.commands import nodeplan
from tests.support.waiting import wait_until
from tests.support.workloads import container, create, daemon_set_object, deployment_object, pods_in

CRITICAL = {"priorityClassName": "system-node-critical"}


def run(cluster, *arguments):
    return nodeplan(*arguments, "--kubeconfig", cluster.kubeconfig)


def placed(cluster):
    cluster.kubelets.settle()
    return {each["metadata"]["labels"]["app"]: each["spec"].get("nodeName") for each in pods_in(cluster)}


def web_on_a(cluster, **spec):
    cluster.add_nodes(node("a", "2"))
    create(cluster, deployment_object("web", containers=[container(cpu="1500m")], **spec))
    assert placed(cluster) == {"web": "a"}
    cluster.add_nodes(node("b", "2"))


def fill_b(cluster):
    create(cluster, pod("filler", "b", "1500m", owner=""))


def inventory(folder, **more):
    (folder / "cluster.yaml").write_text(yaml.safe_dump({"cluster": "test", **more}))
    return folder


def test_a_label_that_starts_a_daemon_set_names_its_victim_and_needs_consent(busy_cluster):
    web_on_a(busy_cluster)
    agent = daemon_set_object("agent", selector={"agent": "on"}, containers=[container(cpu="1")], **CRITICAL)
    create(busy_cluster, agent)
    refused = run(busy_cluster, "label", "a", "agent=on", "--yes", "-o", "json")
    assert (refused.code, refused.json["impact_summary"]) == (2, "1 pod preempted")
    assert [victim["workload"] for victim in refused.json["room_details"]["preempted"]] == [
        "Deployment default/web"
    ]
    assert "agent" not in busy_cluster.node("a")["metadata"]["labels"]
    assert run(busy_cluster, "label", "a", "agent=on", "--yes", "--allow-disruption").code == 0
    wait_until(lambda: placed(busy_cluster) == {"agent": "a", "web": "b"}, "the preemption")


def test_a_saved_plan_whose_room_has_gone_is_stale_and_reports_the_latest_verdict(busy_cluster, tmp_path):
    web_on_a(busy_cluster)
    folder, saved = (
        inventory(tmp_path, nodes=[{"name": "a", "taints": ["out:NoExecute"]}]),
        tmp_path / "plan.json",
    )
    assert run(busy_cluster, "plan", folder, "--out", saved, "-o", "json").json["room"] == "fits"
    fill_b(busy_cluster)
    refused = run(busy_cluster, "apply", "--plan", saved, "--yes", "--allow-disruption", "-o", "json")
    assert (refused.code, refused.json["room"]) == (2, "no_room")
    assert "Room was fits, and is now no room" in refused.err
    assert placed(busy_cluster)["web"] == "a"


@pytest.mark.parametrize(("spec", "harm"), [({}, "is now no room"), (CRITICAL, "Preempted: default/filler")])
def test_a_drain_stops_at_harm_that_came_while_it_asked(busy_cluster, spec, harm):
    web_on_a(busy_cluster, **spec)

    async def drain():
        async with LiveBackend.open(busy_cluster.kubeconfig) as backend:
            plan = await build_drain(
                Scope(("a",)), await read_node_listing(backend), DrainOptions(force=True)
            )
            execution = Execution(plan, backend, Journal(), ApplyOptions())
            await execution.approve(just_planned=True, ask=lambda: fill_b(busy_cluster))

    with pytest.raises(StalePlan, match=harm):
        asyncio.run(drain())


def test_a_drain_that_preempts_a_pod_with_no_owner_needs_force(busy_cluster):
    web_on_a(busy_cluster, **CRITICAL)
    fill_b(busy_cluster)
    asked = run(busy_cluster, "whatif", "a", "-o", "json")
    assert (asked.code, asked.json["room"]) == (1, "tight")
    refused = run(busy_cluster, "drain", "a", "--yes")
    assert refused.code == 2
    assert "default/filler: lost" in refused.err and "That needs --force" in refused.err
    assert placed(busy_cluster) == {"web": "a", "filler": "b"}
    assert run(busy_cluster, "drain", "a", "--yes", "--force").code == 0
    wait_until(lambda: placed(busy_cluster) == {"web": "b"}, "the preemption")


def test_a_plan_places_the_pods_of_its_manifests(busy_cluster, tmp_path):
    cluster = busy_cluster
    cluster.add_nodes(node("a"))
    folder = inventory(tmp_path, manifests=["web.yaml"])

    def write(replicas, cpu="2", image="example.invalid/web:1"):
        web = deployment_object("web", replicas, containers=[container(cpu=cpu) | {"image": image}])
        (folder / "web.yaml").write_text(yaml.safe_dump(web))
        return run(cluster, "plan", folder, "-o", "json").json["room"]

    assert (write(0), write(400)) == ("fits", "no_room")
    assert run(cluster, "apply", folder, "--yes", "--require-room", "--no-wait").code == 2
    assert write(2) == "fits"
    assert run(cluster, "apply", folder, "--yes", "--require-room", "--no-wait").code == 0
    cluster.kubelets.settle()
    # The node is full, so a rollout has no room for its first new pod.
    assert [write(1), write(3), write(2, image="example.invalid/web:2")] == ["fits", "no_room", "no_room"]
    write(2)
    asked = run(cluster, "whatif", "-f", folder / "web.yaml", "-o", "json").json
    assert (asked["room"], asked["proposed"][0]["rollout"]) == ("fits", "none")
