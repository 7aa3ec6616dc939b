"""NodePools and Cluster Autoscaler's status as the API takes them."""

from datetime import UTC, datetime

import yaml

POOL = "karpenter.sh/nodepool"
STATUS_PATH = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"


def pool_labels(pool="general"):
    return {POOL: pool, "karpenter.sh/initialized": "true"}


def node_pool(name="general", *requirements, labels=None, taints=(), used=None, conditions=None, **spec):
    """Each requirement is a key, an operator and values."""
    template = {
        "metadata": {"labels": labels or {}},
        "spec": {
            "requirements": [
                {"key": key, "operator": op, "values": values} for key, op, *values in requirements
            ],
            "taints": [{"key": key, "effect": "NoSchedule"} for key in taints],
        },
    }
    conditions = {"Ready": "True"} if conditions is None else conditions
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": template, **spec},
        "status": {
            "resources": used or {},
            "conditions": [{"type": kind, "status": status} for kind, status in conditions.items()],
        },
    }


def group_status(name, size, least=0, most=10, *, target=None, activity="NoActivity", error=""):
    health = {"status": "Healthy", "cloudProviderTarget": target or size, "minSize": least, "maxSize": most}
    if size:
        health["nodeCounts"] = {"registered": {"total": size, "ready": size}, "longUnregistered": 0}
    scale_up = {"status": activity, "backoffInfo": {"errorCode": error} if error else {}}
    return {"name": name, "health": health, "scaleUp": scale_up | {"lastProbeTime": None}}


def status_map(*groups, health="Healthy", time=None, text=None):
    status = {
        "time": f"{time or datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f} +0000 UTC",
        "autoscalerStatus": "Running",
        "clusterWide": {"health": {"status": health}},
        "nodeGroups": list(groups),
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "cluster-autoscaler-status", "namespace": "kube-system"},
        "data": {"status": yaml.safe_dump(status) if text is None else text},
    }
