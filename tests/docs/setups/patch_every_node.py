import json
import os
import shlex

from tests.support.objects import node_object
from tests.support.programs import find_program
from tests.support.rolling import ZONE, traces
from tests.support.workloads import budget_object, create, deployment_object

NAMES = [f"web-{number}" for number in range(1, 7)]


def set_up(cluster, folder):
    """`ssh` is a script that gives the node a new boot ID, and fails the first time on web-4."""
    for number, name in enumerate(NAMES):
        labels = {"pool": "web", ZONE: f"zone-{'ab'[number // 3]}", "kubernetes.io/hostname": name}
        cluster.add_nodes(node_object(name, labels))
    budget = budget_object("web", {"app": "web"}, desired=4)
    del budget["status"]
    apart = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    create(
        cluster,
        deployment_object("web", 6, topologySpreadConstraints=[apart]),
        deployment_object("wiki"),
        budget,
    )
    cluster.kubelets.settle()
    booted = shlex.quote(json.dumps({"status": {"nodeInfo": {"bootID": "patched"}}}))
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(f"""#!/bin/sh
[ "$4 $5" = "22 ops@$NODEPLAN_NODE" ] || exit 255
if [ "$NODEPLAN_NODE" = web-4 ] && mkdir failed-once; then
  echo "E: Could not get lock /var/lib/dpkg/lock-frontend"; exit 100
fi
{find_program("kubectl")} patch node "$NODEPLAN_NODE" --subresource status -p {booted}
""")
    (folder / "bin/ssh").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def check(cluster, folder):
    assert {node["status"]["nodeInfo"]["bootID"] for node in cluster.nodes().values()} == {"patched"}
    assert not traces(cluster)
