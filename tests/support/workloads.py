"""Pods and what goes with them, as the API takes them. Names are `namespace/name`, or a name in `default`."""

from nodeplan.kube.selectors import Selector


def _object(api_version, kind, full_name, **fields):
    namespace, _, name = full_name.rpartition("/")
    metadata = {"name": name, "namespace": namespace or "default"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def toleration(key="", value=None, effect="", seconds=None):
    """With no value, the operator is Exists."""
    fields = {"key": key, "effect": effect, "operator": "Exists" if value is None else "Equal"}
    return (
        fields
        | ({"value": value} if value else {})
        | ({} if seconds is None else {"tolerationSeconds": seconds})
    )


def node_terms(*terms):
    """Each term is a selector in kubectl's spelling. `metadata.name` goes to `matchFields`."""
    built = []
    for text in terms:
        term = {}
        for requirement in Selector.parse(text).requirements:
            part = "matchFields" if requirement.key == "metadata.name" else "matchExpressions"
            term.setdefault(part, []).append(
                {"key": requirement.key, "operator": requirement.operator, "values": list(requirement.values)}
            )
        built.append(term)
    return {"nodeSelectorTerms": built}


def container(name="main", **requests):
    return {"name": name, "image": "example.invalid/pause", "resources": {"requests": requests}}


def spread(app, key, max_skew=1, **more):
    """Of the pods with the label `app=<app>`."""
    selector = {"matchLabels": {"app": app}}
    constraint = {"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule"}
    return constraint | {"labelSelector": selector} | more


def pod_affinity(together=(), apart=(), weight=None, **more):
    """For `pod_rules`. Each term is an app and a topology key. With a weight, they are only preferred."""

    def rules(pairs):
        terms = [
            {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more} for app, key in pairs
        ]
        if weight is None:
            return {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        wishes = [{"weight": weight, "podAffinityTerm": term} for term in terms]
        return {"preferredDuringSchedulingIgnoredDuringExecution": wishes}

    return {
        name: rules(pairs) for name, pairs in (("podAffinity", together), ("podAntiAffinity", apart)) if pairs
    }


def pod_spec(selector=None, affinity=(), tolerations=(), claims=(), empty_dir=False, pod_rules=None, **more):
    spec = {"containers": [{"name": "main", "image": "example.invalid/pause"}], **more}
    if selector:
        spec["nodeSelector"] = dict(selector)
    if affinity:
        required = {"requiredDuringSchedulingIgnoredDuringExecution": node_terms(*affinity)}
        spec["affinity"] = {"nodeAffinity": required}
    if pod_rules:
        spec["affinity"] = spec.get("affinity", {}) | pod_rules
    if tolerations:
        spec["tolerations"] = list(tolerations)
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    if volumes := volumes + [{"name": "scratch", "emptyDir": {}}] * empty_dir:
        spec["volumes"] = volumes
    return spec


def pod_status(phase="Running", ready=True):
    return {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready and phase == "Running")}]}


def pod_object(name, node="", *, owner="", labels=None, phase="Running", ready=True, mirror=False, **spec):
    """`owner` is `Kind/name`; for a Deployment, its ReplicaSet. The rest goes to `pod_spec`."""
    pod = _object("v1", "Pod", name, spec=pod_spec(**spec), status=pod_status(phase, ready))
    metadata = pod["metadata"]
    metadata["labels"] = dict(labels or {})
    if node:
        pod["spec"]["nodeName"] = node
    if mirror:
        metadata["annotations"] = {"kubernetes.io/config.mirror": "0123"}
    if owner:
        kind, _, owner_name = owner.partition("/")
        if kind == "Deployment":
            kind, owner_name = "ReplicaSet", f"{owner_name}-5d9c7"
            metadata["labels"]["pod-template-hash"] = "5d9c7"
        reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner_name, "uid": f"uid-{owner_name}"}
        metadata["ownerReferences"] = [reference | {"controller": True}]
    return pod


def _controller(kind, name, spec, **more):
    labels = {"app": name.rpartition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(**spec)}
    return _object(
        "apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, "template": template, **more}
    )


def daemon_set_object(name, **spec):
    """Its pods have the label `app=<name>`."""
    return _controller("DaemonSet", name, spec)


def deployment_object(name, replicas=1, **spec):
    """Its pods have the label `app=<name>`."""
    return _controller("Deployment", name, spec, replicas=replicas)


def controller_object(kind, name, replicas=1, **spec):
    """A Deployment, ReplicaSet, StatefulSet, Job or CronJob, whose pods have the label `app=<name>`."""
    content = _controller(kind, name, spec, replicas=replicas)
    if kind == "StatefulSet":
        content["spec"]["podManagementPolicy"] = "Parallel"
    elif kind in ("Job", "CronJob"):
        template = content["spec"]["template"]
        template["spec"]["restartPolicy"] = "Never"
        job = {"parallelism": replicas, "template": template}
        cron = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}
        content |= {"apiVersion": "batch/v1", "spec": job if kind == "Job" else cron}
    return content


def budget_object(name, labels, *, allowed=0, desired=1, **spec):
    """With the status of a budget that needs `desired` healthy pods and has `allowed` more."""
    status = {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "desiredHealthy": desired,
        "currentHealthy": desired + allowed,
        "expectedPods": desired + allowed,
    }
    spec = {"minAvailable": desired, "selector": {"matchLabels": labels}, **spec}
    return _object("policy/v1", "PodDisruptionBudget", name, spec=spec, status=status)


_STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}


def volume_object(name, *affinity, claim="", driver=""):
    spec = _STORAGE | {
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": node_terms(*affinity)},
    }
    if driver:
        del spec["local"]
        spec["csi"] = {"driver": driver, "volumeHandle": name}
    if claim:
        spec["claimRef"] = _object("v1", "PersistentVolumeClaim", claim)["metadata"]
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def claim_object(name, volume):
    """Bound as the volume controller would leave it."""
    spec = _STORAGE | {"volumeName": volume, "resources": {"requests": {"storage": "1Gi"}}}
    claim = _object("v1", "PersistentVolumeClaim", name, spec=spec)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return claim


def path_of(content, *, named=True):
    """Where the API server keeps the object."""
    version, metadata = content["apiVersion"], content["metadata"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    kind = content["kind"].lower()
    return f"{root}{scope}/{kind}{'es' if kind.endswith('s') else 's'}" + (
        f"/{metadata['name']}" if named else ""
    )


def create(cluster, *objects):
    """On the real server, each with its status if it has one."""
    for content in objects:
        cluster.request("POST", path_of(content, named=False), content)
        if "status" in content:
            set_status(cluster, content, content["status"])


def set_status(cluster, content, status):
    cluster.request("PATCH", f"{path_of(content)}/status", {"status": status}, "application/merge-patch+json")


def pods_in(cluster, namespace="default"):
    listed = cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
    return [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in listed]


def finish_terminating(cluster, namespace="default"):
    """What a kubelet does once a deleted pod's containers have stopped."""
    for pod in pods_in(cluster, namespace):
        if "deletionTimestamp" in pod["metadata"]:
            cluster.request("DELETE", f"{path_of(pod)}?gracePeriodSeconds=0")
