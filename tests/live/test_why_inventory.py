from tests.support.objects import node_object
from tests.support.workloads import create, pod_object


def test_why_names_no_line_of_another_clusters_inventory(site, monkeypatch):
    site.cluster.add_nodes(node_object("a", taints=["dedicated=db:NoSchedule"]))
    create(site.cluster, pod_object("waiting", None))
    ours = site.cluster.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
    nodes = {"a": {"taints": ["dedicated=db:NoSchedule"]}}
    site.declare(nodes, cluster_id=ours)
    monkeypatch.chdir(site.folder)
    assert "cluster.yaml:" in site.run("why").out

    site.declare(nodes, cluster_id="00000000-0000-0000-0000-000000000000")
    for ran in (site.run("why"), site.run("why", "--inventory", site.folder, code=2)):
        assert "cluster.yaml" not in ran.out and "another cluster" in ran.err
