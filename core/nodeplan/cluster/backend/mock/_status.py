"""The status that an applied object reaches once all has gone well. The mock goes there at once."""

from nodeplan.cluster.backend.mock._objects import Key, Object
from nodeplan.kube.kinds import dig


def settled_status(key: Key, content: Object) -> Object:
    """A merge patch of the status; empty for a kind that nothing waits for."""
    observed = {"observedGeneration": dig(content, "metadata", "generation")}
    match key.group, key.kind:
        case "apiextensions.k8s.io", "CustomResourceDefinition":
            return _true("NamesAccepted", "Established") | {"acceptedNames": dig(content, "spec", "names")}
        case "apiregistration.k8s.io", "APIService":
            return _true("Available")
        case "apps", "Deployment":
            return observed | _replicas(content, "updatedReplicas") | _true("Available", "Progressing")
        case "apps", "StatefulSet":
            return observed | _replicas(content, "updatedReplicas", "currentReplicas")
        case ("apps", "ReplicaSet") | ("", "ReplicationController"):
            return observed | _replicas(content)
        case "apps", "DaemonSet":
            counts = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
            pods = dig(content, "status", "desiredNumberScheduled") or 0
            return observed | dict.fromkeys((*counts, "numberReady", "numberAvailable"), pods)
        case "batch", "Job":
            return {"succeeded": 1} | _true("Complete")
        case "", "Pod":
            return {"phase": "Running"} | _true("Ready")
    return {}


def _replicas(content: Object, *more: str) -> Object:
    wanted = dig(content, "spec", "replicas")
    return dict.fromkeys(
        ("replicas", "readyReplicas", "availableReplicas", *more), 1 if wanted is None else wanted
    )


def _true(*conditions: str) -> Object:
    return {"conditions": [{"type": condition, "status": "True"} for condition in conditions]}
