"""Finding a cluster's file, and the files that it includes."""

import pytest

from nodeplan.errors import InputError
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.locate import NoInventory, SeveralClusters
from nodeplan.kube.node import Field


def test_included_files_take_the_clusters_prefix_and_are_named_as_sources(write):
    write("profiles/gpu.yaml", "profiles:\n  gpu:\n    labels: {card: a100}\n")
    write("prod/racks/one/a.yml", "nodes: [{name: a, profile: gpu}]\n")
    write("prod/cluster.yaml", "cluster: prod\nlabel_prefix: a.com\ninclude: [../profiles/*.yaml, racks]\n")
    card = load_inventory("prod").resolve("a").values[Field.LABEL]["a.com/card"]
    assert (card.value, str(card.source.location)) == ("a100", "profiles/gpu.yaml:3")


def test_a_file_named_twice_is_read_once_and_what_editors_leave_is_skipped(load, write):
    write("nodes/a.yaml", "nodes: [{name: a}]\n")
    for litter in ("nodes/.#a.yaml", "nodes/._a.yaml", "nodes/a.yaml~"):
        write(litter, "\0")
    assert list(load("include: [nodes, nodes/*.yaml, '*.yaml', ./nodes/a.yaml]").nodes) == ["a"]


@pytest.mark.parametrize("pattern", ["gone.yaml", "*.yml", "empty", "hidden", "nested", "h*"])
def test_an_include_that_matches_no_file_is_an_error_and_its_profiles_are_not_called_unknown(
    refusal, write, tmp_path, pattern
):
    (tmp_path / "empty").mkdir()
    write("hidden/.a.yaml", "nodes: [{name: b}]\n")
    write("hidden/.old/a.yaml", "nodes: [{name: b}]\n")
    write("nested/folder.yaml/notes.txt", "")
    (tmp_path / "nested" / "loop").symlink_to(tmp_path / "nested")
    [problem] = refusal(f"include: ['{pattern}']\nnodes: [{{name: a, profile: gpu}}]")
    assert problem.startswith(f"cluster.yaml:2: include: '{pattern}' matches no file")


def test_an_included_folder_may_hold_only_a_link_to_another(load, write, tmp_path):
    write("shared/a.yaml", "nodes: [{name: a}]\n")
    (tmp_path / "nodes").mkdir()
    (tmp_path / "nodes" / "rack").symlink_to(tmp_path / "shared")
    assert list(load("include: [nodes]").nodes) == ["a"]


def test_a_broken_included_file_hides_no_fault_in_the_others(refusal, write):
    write("a.yaml", "nodes: [\n")
    write("b.yaml", "include: [a.yaml]\n")
    first, second = refusal("include: [a.yaml, b.yaml]")
    assert first.startswith("a.yaml:2: broken YAML")
    assert second.startswith("b.yaml:1: include belongs in the first document of the cluster's file.")


def test_an_empty_included_file_is_a_warning(load, write):
    write("more.yaml", "")
    assert [*map(str, load("include: [more.yaml]").warnings)] == [
        "more.yaml: is empty. Was it cut short? If not, give it a comment."
    ]


def test_a_path_is_a_file_its_folder_or_the_root_of_a_project_with_one_cluster(write):
    file = write("clusters/prod/cluster.yml", "cluster: prod\n")
    assert {load_inventory(path).file for path in (file, "clusters/prod", ".")} == {file}


def test_among_several_clusters_one_must_be_chosen(write):
    for name in ("prod", "staging"):
        write(f"clusters/{name}/cluster.yaml", f"cluster: {name}\n")
    assert load_inventory(".", "staging").cluster == "staging"
    with pytest.raises(SeveralClusters, match=r"--cluster: prod.*staging"):
        load_inventory(".")
    with pytest.raises(InputError, match="Did you mean 'prod'"):
        load_inventory(".", "prd")
    with pytest.raises(InputError, match="is for the cluster 'prod', not 'staging'"):
        load_inventory("clusters/prod", "staging")


def test_no_file_and_two_files(write):
    with pytest.raises(NoInventory, match="nodeplan import"):
        load_inventory(".")
    with pytest.raises(InputError, match="gone: there is no such file or folder"):
        load_inventory("gone")
    write("cluster.yaml", "cluster: a\n")
    write("cluster.yml", "cluster: b\n")
    with pytest.raises(InputError, match=r"holds both cluster\.yaml and cluster\.yml"):
        load_inventory(".")
