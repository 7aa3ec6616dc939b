"""The RBAC roles as the first release documented them. Never edit: people's clusters hold these."""

from contextlib import contextmanager

from tests.support.waiting import wait_until

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def _rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


_BUDGETS = _rule("policy", "poddisruptionbudgets", "list")
_IMPACT = [_rule("", "pods persistentvolumes", "list"), _rule("apps", "daemonsets", "list"), _BUDGETS]
RELEASED_ROLES = {
    "nodeplan-read": [_rule("", "nodes", "get list watch"), *_IMPACT],
    "nodeplan-write": [_rule("", "nodes", "get list watch patch"), *_IMPACT],
    "nodeplan-drain": [
        _rule("", "nodes", "get list patch"),
        _rule("", "pods", "list"),
        _rule("", "pods/eviction", "create"),
        _BUDGETS,
    ],
}


def released_role(cluster, user, role):
    return granted(cluster, user, RELEASED_ROLES[role])


@contextmanager
def granted(cluster, user, rules):
    metadata = {"name": f"released-{user}"}
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", **metadata},
        "subjects": [{"kind": "User", "name": user}],
    }
    cluster.request("POST", f"{_RBAC}/clusterroles", {"metadata": metadata, "rules": rules})
    cluster.request("POST", f"{_RBAC}/clusterrolebindings", binding)
    wait_until(lambda: _may_list_nodes(cluster, user), "the role to take effect")
    try:
        yield
    finally:
        for kind in ("clusterrolebindings", "clusterroles"):
            cluster.request("DELETE", f"{_RBAC}/{kind}/{metadata['name']}")


def _may_list_nodes(cluster, user):
    review = {"spec": {"user": user, "resourceAttributes": {"verb": "list", "resource": "nodes"}}}
    return cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
        "allowed"
    ]
