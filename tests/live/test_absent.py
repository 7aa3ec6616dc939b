"""Keys that must not be there, on a real API server."""

from tests.support.commands import installed
from tests.support.objects import node_object

INVENTORY = """\
cluster: lab
label_prefix: x.io
defaults:
  labels: {site: fra1}
  absent: {taints: [x.io/starting]}
profiles:
  base: {labels: {tier: standard}}
  gpu: {extends: base, labels: {card: a100}}
pools:
  - {name: gpu, names: [gpu-*], profile: gpu}
nodes:
  - name: gpu-2
    absent:
      labels: [tier, node.kubernetes.io/exclude-from-external-load-balancers]
      annotations: [y.io/note]
"""


def test_absent_keys_go_in_the_write_that_labels_a_node_and_undo_brings_them_back(site):
    def run(*arguments):
        return installed(*arguments, "--kubeconfig", site.kubeconfig, cwd=site.folder)

    foreign = {"node.kubernetes.io/exclude-from-external-load-balancers": ""}
    site.cluster.add_nodes(
        node_object("gpu-1", taints=["x.io/starting=true:NoSchedule"]),
        node_object("gpu-2", foreign, annotations={"y.io/note": "old"}),
        node_object("other", taints=["x.io/starting:NoSchedule"]),
    )
    site.folder.mkdir()
    (site.folder / "cluster.yaml").write_text(INVENTORY)
    before = site.settings()
    site.cluster.forget_requests()

    assert run("apply", "--yes").code == 0
    assert len(site.cluster.writes()) == 2
    after = site.settings()
    assert (site.having("x.io/site"), site.having("x.io/tier")) == (["gpu-1", "gpu-2"], ["gpu-1"])
    assert site.having(*foreign) == [] and "y.io/note" not in after["gpu-2"]["annotations"]
    assert "x.io/starting" not in str(after["gpu-1"]) and after["other"] == before["other"]
    assert run("plan").code == 0

    assert run("undo", "--yes").code == 0
    assert site.settings() == before
