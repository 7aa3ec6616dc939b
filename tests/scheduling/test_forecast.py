import msgspec
import pytest
from msgspec.structs import replace

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.cluster.state import read_state
from nodeplan.kube.node import Field, NodeSpec
from nodeplan.kube.resources import CRON_JOBS, PODS
from nodeplan.nodes.drain.preview import DrainOptions, Previewer
from nodeplan.plan.build.forecast import forecast
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan_tui.render.impact_text import impact_document
from nodeplan_tui.render.text import text_lines
from tests.scheduling.clusters import ZONE, node, pod
from tests.support.workloads import (
    container,
    controller_object,
    daemon_set_object,
    spread,
    toleration,
    volume_object,
)

SSD = {"disk": "ssd"}
A, B = node("a", labels=SSD), node("b")
MANY = [node(f"n{number}", taints=["x:NoSchedule"]) for number in range(60)]


class Cluster(MockBackend):
    def __init__(self, *objects):
        super().__init__(objects, controllers=False)
        self.pod_lists = []

    async def list_page(self, resource, **options):
        if resource == PODS:
            self.pod_lists.append(options.get("field_selector", ""))
        return await super().list_page(resource, **options)

    async def impact(self, labels=None, taints=None, **options):
        """Of a change to the node a."""
        nodes = await read_nodes(self)
        after = nodes["a"].with_values(Field.LABEL, labels or {}).with_values(Field.TAINT, taints or {})
        return await forecast(self, nodes, {"a": after}, **options)


async def test_a_change_that_cannot_matter_reads_nothing():
    cluster = Cluster(A, pod("web", "a"))
    impact = await cluster.impact(taints={"soft:PreferNoSchedule": ""})
    assert (
        impact.is_empty,
        impact.verdict,
        list(text_lines(impact_document(impact))),
        cluster.pod_lists,
    ) == (
        True,
        "fits",
        [],
        [],
    )


async def test_a_state_that_is_given_is_not_read_again():
    cluster = Cluster(A, B, pod("web", "a"))
    state = await read_state(cluster)
    cluster.fail("list", Forbidden("no"), resource=PODS)
    assert (await cluster.impact(taints={"out:NoExecute": ""}, state=state)).summary == "1 pod evicted"


async def test_lifting_a_taint_reads_only_the_pods_of_its_node():
    cluster = Cluster(node("a", taints=["x:NoSchedule"]), *MANY, pod("web", "a"), pod("db", "n1"))
    assert (await cluster.impact(taints={"x:NoSchedule": None})).summary == "No pod is hurt"
    assert cluster.pod_lists == ["spec.nodeName=a"]


@pytest.mark.parametrize(
    "objects",
    [
        [pod("web", "n1", affinity=["!new"]), controller_object("Deployment", "web", affinity=["!new"])],
        [pod("web", "n1", affinity=["new!=x"]), pod("web-2", "a", affinity=["new!=x"])],
        [pod("web", "n1", claims=["data"]), volume_object("disk", "!new", claim="data")],
        [pod("web", "n1", owner="", affinity=["!new"])],
        [pod("web", "n1", affinity=["!new"]), controller_object("Deployment", "web")],
        [pod("web", "closed", owner="", affinity=["!new"]), node("closed", cordoned=True)],
    ],
)
async def test_a_new_label_that_something_shuns_strands_pods_anywhere(objects):
    impact = await Cluster(A, *MANY, *objects).impact({"new": "x"})
    assert ("default/web", "stranded") in [(it.pod, it.outcome) for it in impact.pods]


async def test_a_workload_with_no_pod_that_loses_its_last_node_needs_consent():
    idle = [
        controller_object(kind, "shop/idle", 0, selector=SSD)
        for kind in ("CronJob", "Deployment", "StatefulSet")
    ]
    unharmed = controller_object("CronJob", "free"), controller_object("CronJob", "lost", selector={"x": "y"})
    impact = await Cluster(A, B, *idle, *unharmed).impact({"disk": None})
    found = impact.as_json()["stranded_workloads"]
    assert [(it["kind"], it["namespace"], it["name"]) for it in found] == [
        (it["kind"], "shop", "idle") for it in idle
    ]
    assert "nodeSelector disk=ssd does not match" in found[0]["reason"]
    assert (impact.needs_consent, len(impact.harms), impact.pods) == (True, 3, ())


async def test_idle_workloads_that_cannot_be_read_are_named_and_need_no_consent():
    cluster = Cluster(A, B)
    reviewed = await cluster.impact({"disk": None})
    cluster.fail("list", Forbidden("not for you"), resource=CRON_JOBS)
    impact = await cluster.impact({"disk": None})
    assert (impact.as_json()["stranded_workloads"], impact.needs_consent, impact.harms) == (None, False, [])
    assert "CronJobs could not be read" in impact.not_checked[0]
    assert impact.harms_beyond(reviewed) == ["Harm cannot be ruled out, since cronjobs cannot be read"]


async def test_losing_the_last_topology_key_strands_a_pod_that_spreads_by_it():
    cluster = Cluster(
        node("a", zone="x"), B, pod("web", "a", topologySpreadConstraints=[spread("web", ZONE)])
    )
    assert f"the topology key {ZONE} is missing" in (await cluster.impact({ZONE: None})).pods[0].reason


async def test_a_no_schedule_taint_counts_the_pods_that_stay():
    cluster = Cluster(A, B, pod("web", "a"), pod("db", "a", tolerations=[toleration("out")]), pod("far", "b"))
    impact = await cluster.impact(taints={"out:NoSchedule": ""})
    assert list(text_lines(impact_document(impact)))[:2] == [
        "Impact: No pod is hurt; 1 pod does not tolerate a new taint and stays",
        "  out:NoSchedule leaves 1 pod on a until a drain: default/web",
    ]
    assert not impact.needs_consent


async def test_evicted_pods_find_room_on_the_nodes_as_the_plan_leaves_them():
    agent = daemon_set_object("agent", selector=SSD, containers=[container(cpu="2")])
    for more, expected in (([], "fits"), ([agent], "no_room")):
        cluster = Cluster(A, B, pod("web", "a", "3", selector=SSD), *more)
        nodes = await read_nodes(cluster)
        changed = {
            "a": nodes["a"].with_values(Field.TAINT, {"out:NoExecute": ""}),
            "b": nodes["b"].with_values(Field.LABEL, SSD),
        }
        impact = await forecast(cluster, nodes, changed)
        assert impact.as_json()["room"] == expected
        assert msgspec.json.decode(msgspec.json.encode(impact), type=Impact) == impact


async def test_consent_covers_the_pods_that_were_named_and_no_worse_harm():
    cluster = Cluster(A, B, pod("web-1", "a", selector=SSD))
    stranding, evicting = (
        await cluster.impact({"disk": None}),
        await cluster.impact(taints={"out:NoExecute": ""}),
    )
    assert evicting.harms_beyond(evicting) == stranding.harms_beyond(evicting) == []
    assert evicting.harms == [str(evicting.pods[0])]
    worse = "Room was fits, and is now no room. Does not fit: 1 pod would stay Pending"
    assert evicting.harms_beyond(stranding) == [*evicting.harms, worse]
    cluster.put(pod("web-2", "a", selector=SSD))
    (new,) = (await cluster.impact(taints={"out:NoExecute": ""})).harms_beyond(evicting)
    assert new.startswith("default/web-2 on a: evicted")
    cluster.fail("list", Forbidden("not for you"), resource=PODS)
    blind = await cluster.impact(taints={"out:NoExecute": ""})
    assert (blind.verdict, blind.harms_beyond(blind)) == ("unknown", [])
    assert blind.harms_beyond(evicting) == ["The pods cannot be checked: not for you"]


@pytest.mark.parametrize(("value", "summary"), [("900", "1 pod evicted"), ("950", "No pod is hurt")])
async def test_a_gt_toleration_compares(value, summary):
    cluster = Cluster(A, B, pod("web", "a", tolerations=[{"key": "sla", "operator": "Gt", "value": "900"}]))
    assert (await cluster.impact(taints={"sla:NoExecute": value})).summary == summary


async def test_a_pod_that_cannot_be_read_may_hide_harm():
    impact = await Cluster(A, B, pod("web", "a", selector={"disk": ["ssd"]})).impact({"disk": None})
    assert impact.needs_consent
    assert "default/web" in impact.not_checked[0]


async def test_a_drained_node_with_no_pod_to_evict_also_gets_the_cordons_taint():
    rule = [spread("web", ZONE, nodeTaintsPolicy="Honor")]
    pods = [pod(f"web-{name}", name, topologySpreadConstraints=rule) for name in "ab"]
    cluster = Cluster(*(node(name, zone=name) for name in "abc"), *pods)
    state = await read_state(cluster)
    cordoned = {name: replace(state.nodes[name], spec=NodeSpec(unschedulable=True)) for name in "ac"}
    drain = Previewer(state, DrainOptions(), ()).step(["a", "c"])
    impact = await forecast(cluster, state.nodes, cordoned, drain)
    assert (impact.verdict, impact.room.moving) == ("fits", 1)


@pytest.mark.parametrize(
    "out_of_service", [{"cordoned": True}, {"taints": ["node.kubernetes.io/unreachable:NoSchedule"]}]
)
async def test_a_node_that_is_out_of_service_hides_no_harm(out_of_service):
    backup, agent = (
        controller_object("CronJob", "backup", selector=SSD),
        daemon_set_object("x", affinity=["!disk"]),
    )
    cluster = Cluster(
        node("a", labels=SSD, **out_of_service), B, backup, agent, pod("web", "a", selector=SSD)
    )
    impact = await cluster.impact({"disk": None})
    assert impact.summary == (
        "1 pod stranded (no node to restart on), 1 workload stranded (no pod now, no node for the next)"
    )
    assert "nodeSelector disk=ssd does not match" in impact.stranded_workloads[0].reason
    assert [gain.nodes for gain in impact.gains] == [("a",)]
    assert impact.verdict == "fits"


async def test_a_label_that_moves_to_a_cordoned_node_strands_its_pods():
    cluster = Cluster(A, node("b", cordoned=True), pod("web", "a", selector=SSD))
    nodes = await read_nodes(cluster)
    moved = {
        name: nodes[name].with_values(Field.LABEL, {"disk": disk})
        for name, disk in (("a", None), ("b", "ssd"))
    }
    assert (await forecast(cluster, nodes, moved)).summary == "1 pod stranded (no node to restart on)"


@pytest.mark.parametrize(
    ("cpu", "priority_class", "summary", "verdict"),
    [
        ("100m", "system-node-critical", "No pod is hurt", "fits"),
        ("1", "system-node-critical", "1 pod preempted", "fits"),
        ("1", "shown-by-no-pod", "1 pod preempted", "fits"),
        ("1", "", "No pod is hurt", "no_room"),
    ],
)
async def test_a_daemon_set_that_a_change_starts_needs_room(cpu, priority_class, summary, verdict):
    agent = daemon_set_object("agent", containers=[container(cpu=cpu)], priorityClassName=priority_class)
    cluster = Cluster(node("a", taints=["x:NoSchedule"]), B, agent, pod("db", "a", "3500m"))
    cluster.put(pod("agent-b", "b", owner="Job/other"))
    impact = await cluster.impact(taints={"x:NoSchedule": None})
    assert (impact.summary, impact.verdict, impact.needs_consent) == (
        summary,
        verdict,
        "preempted" in summary,
    )
    assert len(impact.harms) == impact.needs_consent
