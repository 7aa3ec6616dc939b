"""Each sample shows what it is meant to show."""

from collections import Counter

import pytest
import yaml

from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.cluster.state import read_state
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, GroupKind, dig
from nodeplan.kube.managers import managers_of
from nodeplan.kube.node import Field
from nodeplan.kube.object_files import parse_objects
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.build.node_steps import Planner
from nodeplan.scheduling.analysis.assessment import assess
from nodeplan.scheduling.analysis.fit import fit
from nodeplan.steps import Operation
from tests.addons.manifests.objects import plan_paths
from tests.support.commands import SAMPLES, nodeplan

NAMES = ["kind", "homelab", "gpu-fleet", "crowded"]


class Sample:
    def __init__(self, name):
        self.folder = SAMPLES / name
        self.inventory = load_inventory(self.folder)
        self.backend = MockBackend.from_file(self.folder / "state.yaml")

    async def plan(self):
        return Planner(self.inventory).plan(await read_nodes(self.backend))

    async def diffs(self):
        return {diff.name: diff for diff in Planner(self.inventory).diffs(await read_nodes(self.backend))}

    async def impact(self):
        changed = {node.name: node.after() for node in (await self.plan()).nodes}
        return assess(await read_state(self.backend), changed)

    def manifests(self):
        return read_manifests([self.folder / "manifests"])

    async def manifest_plan(self):
        return await plan_paths(self.backend, [self.folder / "manifests"])


@pytest.mark.parametrize("name", NAMES)
async def test_a_sample_has_drift_and_no_fault_and_one_apply_ends_the_drift(name):
    sample = Sample(name)
    plan = await sample.plan()
    assert plan.changes
    assert (plan.problems, plan.warnings, sample.inventory.context) == ([], [], "")
    result = await Labeler(sample.backend).sync_labels(sample.inventory, allow_disruption=True)
    assert result.applied == len(plan.changes)
    assert (await sample.plan()).nodes == ()


@pytest.mark.parametrize("name", NAMES)
def test_plan_finds_changes_and_apply_succeeds(name):
    sample = (SAMPLES / name, "--mock", SAMPLES / name / "state.yaml")
    assert nodeplan("plan", *sample).code == 1
    assert nodeplan("apply", *sample, "--yes", "--allow-disruption").code == 0


@pytest.mark.parametrize("name", NAMES)
def test_an_inventory_opens_with_its_schema_and_a_description(name):
    schema, description, cluster = (SAMPLES / name / "cluster.yaml").read_text().splitlines()[:3]
    assert schema == "# yaml-language-server: $schema=../cluster.schema.json"
    assert description.startswith("# ")
    assert cluster.startswith("cluster: ")


@pytest.mark.parametrize("name", ["homelab", "gpu-fleet"])
async def test_every_field_is_added_updated_and_removed(name):
    shown = {(change.field, change.operation) for change in (await Sample(name).plan()).changes}
    operations = (Operation.ADD, Operation.UPDATE, Operation.REMOVE)
    assert shown == {(field, operation) for field in Field for operation in operations}


async def test_kind_names_the_nodes_of_its_config_and_only_adds():
    sample = Sample("kind")
    config = yaml.safe_load((sample.folder / "kind.yaml").read_text())
    roles = Counter(node["role"] for node in config["nodes"])
    names = [
        f"{config['name']}-{role}{number if number > 1 else ''}"
        for role, total in roles.items()
        for number in range(1, total + 1)
    ]
    plan = await sample.plan()
    assert [step.name for step in plan.nodes] == list(await sample.diffs()) == names
    assert {(change.field, change.operation) for change in plan.changes} == {
        (field, Operation.ADD) for field in Field
    }
    assert not [change for change in plan.changes if change.key.endswith(":NoExecute")]


async def test_homelab_has_overrides_and_an_unused_profile():
    sample = Sample("homelab")
    inventory, diffs = sample.inventory, await sample.diffs()
    assert inventory.primary_controller in inventory.workers
    assert len(inventory.profiles) - len(inventory.profiles_in_use) == 1
    assert [name for name, diff in diffs.items() if diff.state is SyncState.IN_SYNC] == ["nuc", "pi-1"]
    assert [str(taint) for taint in diffs["pi-3"].after().taints] == [
        "home.example/power=battery:PreferNoSchedule"
    ]


async def test_the_fleet_has_every_state_that_is_no_error():
    sample = Sample("gpu-fleet")
    plan = await sample.plan()
    assert Counter(node.state for node in (await sample.diffs()).values()) == {
        SyncState.IN_SYNC: 44,
        SyncState.DRIFTED: 13,
        SyncState.UNMANAGED: 2,
        SyncState.ORPHANED: 1,
    }
    nodes = [node.live for node in (await sample.diffs()).values()]
    assert [node.name for node in nodes if node.readiness != "Ready"] == ["gpu-b02"]
    assert [node.name for node in nodes if node.spec.unschedulable] == ["app-b03"]
    assert len({node.labels["topology.kubernetes.io/zone"] for node in nodes}) == 3
    assert plan.adoptable == 6
    setters = managers_of(sample.backend.read(NODES, "gpu-a01"), Field.LABEL, "acme.example/cuda")
    assert setters == ["kubectl-label"]


async def test_the_fleets_plan_hurts_four_workloads():
    impact = await Sample("gpu-fleet").impact()
    assert sorted(
        (pod.pod.split("-")[0], pod.node, pod.outcome, pod.after_seconds) for pod in impact.pods
    ) == [
        ("data/feature", "db-a01", "stranded", None),
        ("logging/fluentd", "app-a02", "daemon_removed", 0),
        ("serving/embedder", "inf-b03", "evicted", 120),
        ("serving/ranker", "inf-b03", "evicted", 0),
        ("serving/ranker", "inf-b04", "evicted", 0),
    ]
    assert (impact.verdict, impact.room.moving) == ("fits", 5)
    assert [(it.budget, it.allowed, it.lost) for it in impact.budgets] == [("serving/ranker", 1, 2)]
    assert [volume.volume for volume in impact.volumes] == ["db-a01-nvme0"]
    assert [len(gain.nodes) for gain in impact.gains] == [2]


async def test_the_fleets_manifests_are_new_changed_and_unchanged_and_apply_once():
    sample = Sample("gpu-fleet")
    section = await sample.manifest_plan()
    assert len(sample.manifests()) == 12
    assert Counter(step.operation for step in section.steps) == {Operation.ADD: 8, Operation.UPDATE: 1}
    assert not section.warnings
    await section.apply(dry_run=False, on_result=lambda result: None)
    assert not (await sample.manifest_plan()).steps


async def test_one_of_the_fleets_manifests_fits_no_node_after_the_plan():
    sample = Sample("gpu-fleet")

    def homeless(nodes):
        return [
            manifest.content["metadata"]["name"]
            for manifest in sample.manifests()
            if (path := POD_SPEC_PATHS.get(manifest.group_kind))
            and not fit(dig(manifest.content, *path), nodes).accepted
        ]

    assert homeless([node.live for node in (await sample.diffs()).values()]) == []
    assert homeless([node.after() for node in (await sample.diffs()).values()]) == ["cache-warmer"]


@pytest.mark.parametrize("name", NAMES)
def test_a_real_server_accepts_every_object_of_a_sample(name, cluster):
    manifests = sorted((SAMPLES / name).glob("manifests/*.yaml"))
    for path in (SAMPLES / name / "state.yaml", *manifests):
        for content, _ in parse_objects(path.read_bytes(), path):
            # The custom resource is left out, since a dry run of its definition serves nothing.
            if resource := BUILT_IN_KINDS.get(GroupKind.of(content["apiVersion"], content["kind"])):
                content["metadata"].pop("namespace", None)
                root = f"/{'apis' if resource.group else 'api'}/{resource.api_version}"
                where = f"{root}{'/namespaces/default' * resource.namespaced}/{resource.plural}"
                reply = cluster.request("POST", f"{where}?dryRun=All&fieldValidation=Strict", content)
                assert reply["kind"] == resource.kind
