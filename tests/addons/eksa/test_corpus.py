"""EKS Anywhere's own inputs and expected outputs."""

import csv
import re

import pytest
import yaml

from nodeplan.addons.eksa.control_plane import Options, load_control_plane
from nodeplan.addons.eksa.rendering.formats import Format
from nodeplan.files.yaml_writer import dump_yaml_documents
from nodeplan.inventory.load import load_inventory
from tests.addons.eksa.as_data import documents

pytestmark = pytest.mark.corpus

PAIRS = 33


def edited_as_told(path, setup, folder):
    if "edit the input first" not in setup:
        return path
    objects = {o["kind"]: o for o in yaml.safe_load_all(path.read_text()) if o}
    cluster, machine = objects["Cluster"]["spec"], objects["NutanixMachineConfig"]["spec"]
    if "remove the machine bootType" in setup:
        del machine["bootType"]
    else:
        cluster["controlPlaneConfiguration"]["kubeletConfiguration"] = {"maxPods": 20}
        cluster["clusterNetwork"]["dns"] = {"resolvConf": {"path": "test-path"}}
        machine["image"]["name"] = "prism-image"
    (folder / path.name).write_text(yaml.safe_dump_all(objects.values()))
    return folder / path.name


@pytest.mark.parametrize("number", range(PAIRS))
def test_a_pair_renders_equal_to_its_expected_output(corpus, tmp_path, number):
    folder = corpus / "eks-anywhere"
    pairs = list(csv.DictReader((folder / "pairs.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(pairs) == PAIRS
    pair = pairs[number]
    options = Options(
        versions=[folder / "versions.yaml"],
        capi=Format(re.match(r"format (\w+)", pair["setup"])[1]),
        control_plane_template="<no value>",
        etcd_template="<no value>",
        show_secrets=True,
        environment=dict(re.findall(r"\b([A-Z_]+)=(\w+)", pair["setup"])),
    )
    path = edited_as_told(folder / pair["input"], pair["setup"], tmp_path)

    rendered = dump_yaml_documents(load_control_plane(path, options).objects())

    assert documents(rendered) == documents((folder / pair["expected_control_plane"]).read_text())
    assert "control-plane" in load_inventory(path).profiles


def test_the_published_manifests_give_the_same_values_as_the_table(corpus):
    folder = corpus / "eks-anywhere"

    def values(*versions):
        return load_control_plane(folder / "eksa-cluster.yaml", Options(versions=versions)).values

    table = values(folder / "versions.yaml")
    # The manifests do not say which EKS Anywhere they are for.
    del table["externalEtcdReleaseUrl"]
    assert values(*(folder / "bundle").iterdir()) == table
