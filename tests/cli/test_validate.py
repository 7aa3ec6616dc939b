"""`validate` and `schema`."""

import jsonschema
import pytest
import yaml

from tests.support.commands import nodeplan

GOOD = """\
cluster: prod
ssh: {port: "22"}
profiles:
  gpu:
    labels: {version: 1.10, present: true, empty: }
    taints: [gpu=yes:NoSchedule, {key: a, effect: NoExecute}]
nodes: [{name: a, profile: gpu, labels: }]
pools: [{name: spot, selector: spot, profile: gpu}]
"""


def validate(folder, text, *options):
    (folder / "cluster.yaml").write_text(text)
    return nodeplan("validate", folder, *options)


def test_a_valid_inventory_needs_no_cluster(tmp_path):
    ran = validate(tmp_path, GOOD)
    assert (ran.code, ran.out, ran.err) == (0, "prod is valid: 1 node, 1 profile, 1 pool.\n", "")


def test_faults_go_to_stderr_and_into_the_json(tmp_path):
    broken = GOOD.replace("NoSchedule", "Never").replace("name: a,", "name: A,")
    ran = validate(tmp_path, broken)
    assert (ran.code, ran.out) == (2, "")
    assert "cluster.yaml:6: unknown taint effect" in ran.err and "cluster.yaml:7: 'A'" in ran.err
    ran = validate(tmp_path, broken, "-o", "json")
    assert (ran.code, ran.json["valid"]) == (2, False)
    places = [(error["file"], error["line"]) for error in ran.json["errors"]]
    assert places == [(str(tmp_path / "cluster.yaml"), line) for line in (6, 7)]


def test_an_unknown_profile_and_a_broken_manifest_both_fail_it(tmp_path):
    (tmp_path / "m.yaml").write_text("kind: [\n")
    ran = validate(tmp_path, "cluster: prod\nnodes: [{name: a, profile: gone}]\nmanifests: [m.yaml]\n")
    assert ran.code == 2
    assert "cluster.yaml:2: unknown profile" in ran.err and "m.yaml:2: broken YAML" in ran.err


@pytest.mark.parametrize(
    ("old", "new", "is_valid"),
    [
        ("", "", True),
        ("pools", "pols", False),
        ("cluster: prod", "", False),
        ("gpu=yes:NoSchedule", "gpu=yes", False),
        ("effect: NoExecute", "effect: Never", False),
        ("name: a,", "name: a, role: master,", False),
        ("version: 1.10", "version: [1]", False),
    ],
)
def test_the_schema_agrees_with_the_reader(tmp_path, old, new, is_valid):
    text = GOOD.replace(old, new)
    checker = jsonschema.Draft202012Validator(nodeplan("schema").json)
    assert checker.is_valid(yaml.safe_load(text)) is is_valid
    assert (validate(tmp_path, text).code == 0) is is_valid
