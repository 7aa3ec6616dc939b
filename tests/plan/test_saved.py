"""Plans through JSON and back."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeplan import MockBackend, apply_cluster, load_inventory, plan_cluster
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.maintenance import build_drain
from nodeplan.plan.saved import _decode, encode_plan, for_saving, load_plan, save_plan
from nodeplan_tui.render.plan_json import plan_json
from tests.cli.mock_site import mock_site
from tests.inventory.diff.inventories import inventory, stored
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import node_object
from tests.support.workloads import (
    budget_object,
    daemon_set_object,
    deployment_object,
    pod_object,
    toleration,
)

_LABELS = st.dictionaries(
    st.sampled_from(["example.com/a", "example.com/b", "other.io/c"]), st.sampled_from(["", "1"])
)
_TAINTS = st.lists(st.sampled_from(["t:NoSchedule", "t=1:NoExecute", "u:PreferNoSchedule"]), unique=True)
_NOTES = st.dictionaries(
    st.just("example.com/note"), st.text(st.characters(max_codepoint=0xD7FF), max_size=8)
)
_VALUES = st.fixed_dictionaries({"labels": _LABELS, "taints": _TAINTS, "annotations": _NOTES})
_PODS = st.lists(st.tuples(st.sampled_from("ab"), _LABELS, st.sampled_from([None, 30])), max_size=3)


def round_trip(plan):
    return _decode(encode_plan(plan), Path("plan.json")).plan


def cluster_of(live, pods):
    objects = [node_object(name, **values) for name, values in zip("ab", live, strict=True)]
    for number, (node, selector, seconds) in enumerate(pods):
        tolerations = [toleration("t", effect="NoExecute", seconds=seconds)] if seconds else []
        spec = {"selector": selector, "tolerations": tolerations}
        objects.append(pod_object(f"p{number}", node, owner="Deployment/web", labels={"app": "web"}, **spec))
    objects += [
        budget_object("web", {"app": "web"}),
        deployment_object("idle", 0, selector={"example.com/a": "1"}),
    ]
    return MockBackend([*objects, daemon_set_object("agent", selector={"example.com/b": "1"})])


async def check(folder, live, declared, pods, adopt):
    direct, later = cluster_of(live, pods), cluster_of(live, pods)
    plan = await plan_cluster(inventory(folder, dict(zip("ab", declared, strict=True))), direct, adopt=adopt)
    drain = await build_drain(Scope(("a",)), await read_node_listing(direct), DrainOptions())
    for each in (plan, for_saving(plan), drain):
        assert round_trip(each) == each and plan_json(round_trip(each)) == plan_json(each)
    await apply_cluster(plan, direct, allow_disruption=True)
    for _ in range(2):
        later.writes.clear()
        await apply_cluster(round_trip(for_saving(plan)), later, allow_disruption=True)
        assert [stored(later, name) for name in "ab"] == [stored(direct, name) for name in "ab"]
    assert later.writes == []


@settings(max_examples=40)
@given(st.tuples(_VALUES, _VALUES), st.tuples(_VALUES, _VALUES), _PODS, st.booleans())
def test_a_plan_comes_back_unchanged_and_does_what_the_original_does_once(live, declared, pods, adopt):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Path(folder), live, declared, pods, adopt))


@pytest.mark.parametrize("sample", ["gpu-fleet", "eks-addons", "eks-anywhere"])
async def test_so_does_each_samples_with_its_other_parts(sample, tmp_path):
    backend = MockBackend.from_file(SAMPLES / sample / "state.yaml")
    plan = await plan_cluster(load_inventory(SAMPLES / sample), backend)
    assert plan.has_changes and round_trip(plan) == plan
    save_plan(plan, tmp_path / "plan.json")
    assert (await apply_cluster(load_plan(tmp_path / "plan.json"), backend, allow_disruption=True)).ok
    assert not (await plan_cluster(load_inventory(SAMPLES / sample), backend)).changes


def test_the_command_that_a_saved_plan_names_applies_it(tmp_path):
    site = mock_site(tmp_path, [node_object("a")], {"a": {"labels": {"x": "1"}}})
    hint = nodeplan("plan", *site, "--out", tmp_path / "my plan.json").err.partition("this: nodeplan ")[2]
    assert "1 node change applied" in nodeplan(*shlex.split(hint), "--yes").out


def test_a_pipe_or_a_device_is_never_replaced_by_a_plan(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    ran = nodeplan("plan", *mock_site(tmp_path, [node_object("a")], {"a": {}}), "--out", pipe)
    assert (ran.code, pipe.is_fifo()) == (2, True) and "not a file" in ran.err


def test_a_plan_without_a_version_does_not_ask_for_a_newer_nodeplan(tmp_path):
    (tmp_path / "plan.json").write_text('{"kind": "NodeplanPlan"}')
    assert "has no valid version" in nodeplan("apply", "--plan", tmp_path / "plan.json").err


def test_a_path_that_json_cannot_hold_is_named(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "v"}}
    site = mock_site(folder, [node_object("a")], {"a": {}}, [secret])
    assert "Rename that file or folder" in nodeplan("plan", *site, "--out", tmp_path / "plan.json").err
