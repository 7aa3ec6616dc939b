"""Playing metrics-server on a real API server, with custom resources in its group."""

from contextlib import contextmanager

from tests.support.control_plane import ApiFailure
from tests.support.waiting import wait_until

_DEFINITIONS, _API = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/apis/metrics.k8s.io/v1beta1"


def _definition(plural, kind, scope):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "metadata": {
            "name": f"{plural}.metrics.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": "metrics.k8s.io",
            "names": {"plural": plural, "kind": kind},
            "scope": scope,
            "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
        },
    }


@contextmanager
def serving_metrics(cluster, nodes, pods):
    """Each maps a name to the cpu that it uses. The pods are in the default namespace."""

    def is_served(plural):
        try:
            return bool(cluster.request("GET", f"{_API}/{plural}"))
        except ApiFailure as failure:
            assert failure.code == 404
            return False

    def report(path, kind, name, **content):
        head = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}}
        cluster.request("POST", f"{_API}/{path}", head | content)

    cluster.request("POST", _DEFINITIONS, _definition("nodes", "NodeMetrics", "Cluster"))
    cluster.request("POST", _DEFINITIONS, _definition("pods", "PodMetrics", "Namespaced"))
    try:
        wait_until(lambda: is_served("nodes") and is_served("pods"), "the metrics API")
        for name, cpu in nodes.items():
            report("nodes", "NodeMetrics", name, usage={"cpu": cpu, "memory": "1Gi"})
        for name, cpu in pods.items():
            containers = [{"name": "main", "usage": {"cpu": cpu, "memory": "100Mi"}}]
            report("namespaces/default/pods", "PodMetrics", name, containers=containers)
        yield
    finally:
        for plural in ("nodes", "pods"):
            cluster.request("DELETE", f"{_DEFINITIONS}/{plural}.metrics.k8s.io")
        wait_until(lambda: not (is_served("nodes") or is_served("pods")), "the metrics API to go")
