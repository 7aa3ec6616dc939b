"""Noticing that an inventory's files have changed since they were read."""

import msgspec
import pytest

from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.sources import Sources, changed_sources

KUSTODIAN_CLUSTER = "apiVersion: kustodian.io/v1\nkind: Cluster\nmetadata: {name: prod}\n"


def test_a_file_that_changes_or_goes_is_named(load, write):
    included = write("more.yaml", "nodes: []\n")
    sources = load("include: [more.yaml]").sources
    assert changed_sources(sources) == []
    included.write_text("nodes: [{name: a}]\n")
    assert changed_sources(sources) == ["more.yaml has changed"]
    included.unlink()
    assert changed_sources(sources) == ["more.yaml is gone"]


@pytest.mark.parametrize("pattern", ["n", "n/", "n/*/*.yaml", "n/**/*.yaml", "n/**", "*/*/?.yaml"])
def test_a_file_that_appears_in_an_included_folder_or_pattern_is_named(load, write, pattern):
    write("n/old/a.yaml", "nodes: [{name: a}]\n")
    sources = msgspec.json.decode(msgspec.json.encode(load(f"include: ['{pattern}']").sources), type=Sources)
    write("n/old/.a.yaml.swp", "")
    write("elsewhere.yaml", "")
    assert changed_sources(sources) == []
    write("n/new/b.yaml", "nodes: [{name: b}]\n")
    assert changed_sources(sources) == ["n/new/b.yaml has appeared"]


@pytest.mark.parametrize("name", ["profiles/a.yaml", "node-profiles/a.yaml", "clusters/prod/nodes/a.yaml"])
def test_a_kustodian_folder_counts_even_if_it_was_not_there(write, name):
    write("kustodian.yaml", "kind: Project\n")
    sources = load_inventory(write("clusters/prod/cluster.yaml", KUSTODIAN_CLUSTER)).sources
    write(name, "")
    assert changed_sources(sources) == [f"{name} has appeared"]


def test_a_cluster_id_is_optional_but_never_blank(load, refusal):
    uid = "0b5c1a7e-52c1-4f0e-9d53-6a1f6f0c2e11"
    assert [load(text).cluster_id for text in ("", f"cluster_id: {uid.upper()}")] == ["", uid]
    assert refusal("cluster_id:\n") == [
        "cluster.yaml:2: cluster_id has no value. Give it one, or remove the line."
    ]
    assert "is not a UID" in refusal("cluster_id: null\n")[0]
