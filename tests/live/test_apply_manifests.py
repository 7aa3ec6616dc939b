"""Manifests through plan and apply, and --read-only through every command, on the real API server."""

import json

import pytest

from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object, path_of, pod_object


@pytest.fixture(scope="module")
def shared_control_plane(new_control_plane):
    """This module's own, since it leaves manifests behind."""
    with new_control_plane() as control_plane:
        yield control_plane


@pytest.fixture(autouse=True)
def one_node(cluster):
    cluster.add_nodes(node_object("a"))


def config_map(name, value="1", **metadata):
    metadata |= {"name": name, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}}


def declare(site, *manifests, label="1"):
    site.declare({"a": {"labels": {"x": label}}}, manifests=["objects.json"])
    (site.folder / "objects.json").write_text("\n".join(map(json.dumps, manifests)))


def test_only_chooses_the_parts(cluster, site):
    declare(site, config_map("parts"))
    assert site.plan("--node", "a", "-o", "json", code=1).json.get("manifests") is None
    site.apply("--only", "manifests")
    assert cluster.request("GET", path_of(config_map("parts")))["data"] == {"key": "1"}
    assert site.having("example.com/x") == []
    site.plan("--only", "manifests", code=0)

    declare(site, config_map("parts", "2"))
    site.apply("--only", "nodes")
    assert site.having("example.com/x") == ["a"]
    assert "+  key: '2'" in site.plan(code=1).out.replace('"', "'")
    assert site.apply("-o", "json").json["applied"] == 1
    site.plan(code=0)


def test_another_managers_field_is_taken_only_by_force(cluster, site):
    create(cluster, config_map("shared", "theirs"))
    declare(site, config_map("shared", "ours"))
    assert "--force-conflicts" in site.apply(code=2).err
    assert cluster.request("GET", path_of(config_map("shared")))["data"] == {"key": "theirs"}
    site.apply("--force-conflicts")
    assert cluster.request("GET", path_of(config_map("shared")))["data"] == {"key": "ours"}


def test_a_wait_is_announced_and_bounded_and_can_be_skipped(site):
    after = {"config.kubernetes.io/depends-on": "apps/namespaces/default/Deployment/slow"}
    declare(site, deployment_object("slow"), config_map("later", annotations=after))
    ran = site.apply("--timeout", "1s", code=2)
    assert ran.err.startswith("waiting for Deployment default/slow") and "--no-wait" in ran.err
    assert site.apply("--no-wait").err == ""
    site.plan(code=0)


def test_read_only_sends_no_write_from_any_command(cluster, site, tmp_path):
    declare(site, config_map("kept"))
    site.apply()
    declare(site, config_map("kept", "changed"), config_map("new"), label="2")
    cluster.add_nodes(node_object("cordoned") | {"spec": {"unschedulable": True}})
    create(cluster, pod_object("web", "a", owner="Deployment/web"))
    cluster.forget_requests()

    assert "compared locally" in site.plan("--read-only", code=1).out
    reading = [["validate", site.folder], ["import", tmp_path / "imported"], ["history"]]
    for command in [*reading, ["order", site.folder / "objects.json"], ["placement", "bootstrap"]]:
        site.run(*command, "--read-only")
    for command in [
        ["apply", site.folder],
        ["undo"],
        ["cordon", "a"],
        ["uncordon", "cordoned"],
        ["drain", "a", "--allow-disruption"],
    ]:
        for option in ("--yes", "--dry-run"):
            assert "--read-only allows no write" in site.run(*command, option, "--read-only", code=2).err
    assert cluster.requests() and cluster.writes() == []


def test_the_servers_warning_is_in_the_text_and_the_json(cluster, site):
    metadata = {"name": "strict", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
    cluster.request("POST", "/api/v1/namespaces", {"metadata": metadata})
    deployment = deployment_object("loose")
    deployment["metadata"]["namespace"] = "strict"
    declare(site, deployment)
    assert site.apply("--dry-run").err.count("Deployment strict/loose: would violate PodSecurity") == 1
    assert "would violate PodSecurity" in site.apply("-o", "json").json["results"][-1]["warnings"][0]
