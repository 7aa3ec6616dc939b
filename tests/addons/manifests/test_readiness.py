import pytest

from nodeplan.addons.manifests.readiness import unready
from nodeplan.kube.kinds import GroupKind
from tests.addons.manifests.objects import make


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": str(status)} for name, status in statuses.items()]}


ROLLED_OUT = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
STALLED = {"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}
ON_TWO_NODES = {"observedGeneration": 2, "desiredNumberScheduled": 2, "numberAvailable": 2}


@pytest.mark.parametrize(
    ("kind", "status", "verdict"),
    [
        ("Deployment", {}, "waiting"),
        ("Deployment", ROLLED_OUT, "ready"),
        ("Deployment", ROLLED_OUT | {"observedGeneration": 1}, "waiting"),
        ("Deployment", ROLLED_OUT | {"replicas": 3}, "waiting"),
        ("Deployment", ROLLED_OUT | STALLED, "failed"),
        ("Deployment", STALLED | {"observedGeneration": 1}, "waiting"),
        ("StatefulSet", {"readyReplicas": 2, "updatedReplicas": 1}, "waiting"),
        ("StatefulSet", {"readyReplicas": 2, "updatedReplicas": 2}, "ready"),
        ("DaemonSet", {"desiredNumberScheduled": 0}, "waiting"),
        ("DaemonSet", ON_TWO_NODES, "waiting"),
        ("DaemonSet", ON_TWO_NODES | {"updatedNumberScheduled": 2}, "ready"),
        ("Job", {}, "waiting"),
        ("Job", conditions(Complete=True), "ready"),
        ("Job", conditions(Failed=True), "failed"),
        ("Pod", {"phase": "Succeeded"} | conditions(Ready=False), "ready"),
        ("Pod", {"phase": "Running"} | conditions(Ready=False), "waiting"),
        ("CustomResourceDefinition", conditions(NamesAccepted=True, Established=False), "waiting"),
        ("CustomResourceDefinition", conditions(NamesAccepted=False), "failed"),
        ("APIService", conditions(Available=False), "waiting"),
        ("PersistentVolumeClaim", {"phase": "Pending"}, "ready"),
        ("Widget", {}, "ready"),
        ("Widget", conditions(Ready=False), "waiting"),
    ],
)
def test_readiness(kind, status, verdict):
    live = make(kind, "x", spec={"replicas": 2}, status=status)
    live["metadata"]["generation"] = 2
    lack = unready(GroupKind.of(live["apiVersion"], kind), live)
    assert ("ready" if lack is None else "failed" if lack.final else "waiting") == verdict
