"""One object for each way to use `example.com/tier=batch`, as the API takes them."""

from tests.support.workloads import (
    daemon_set_object,
    deployment_object,
    node_terms,
    pod_object,
    pod_spec,
    toleration,
    volume_object,
)

KEY = "example.com/tier"
BATCH = {KEY: "batch"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def thing(api_version, kind, name, namespace="default", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def definition(group, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1", "schema": schema} for name in ("v2", "v1")
    ]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "names": names, "scope": "Cluster", "versions": versions}
    return thing(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.{group}", "", spec=spec
    )


def _with_affinity(name, affinity):
    pod = pod_object(name)
    pod["spec"]["affinity"] = affinity
    return pod


_TERM = {"topologyKey": KEY, "labelSelector": {"matchLabels": BATCH}}
_PREFERENCE = {"weight": 1, "preference": node_terms(f"{KEY}!=batch")["nodeSelectorTerms"][0]}
_SPREAD = _TERM | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
_JOB = {"template": {"spec": pod_spec(BATCH, restartPolicy="Never")}}
_NAMESPACE = thing("v1", "Namespace", "jobs", "")
_NAMESPACE["metadata"]["annotations"] = {"scheduler.alpha.kubernetes.io/node-selector": f"{KEY}=batch"}

OBJECTS = [
    _NAMESPACE,
    deployment_object("web", 2, selector=BATCH),
    pod_object("web-1", owner="Deployment/web", selector=BATCH),
    pod_object("web-2", owner="Deployment/web", selector=BATCH, tolerations=[toleration(KEY)]),
    deployment_object("idle", 0, affinity=[f"{KEY} in (batch,web)"]),
    daemon_set_object("agent", tolerations=[toleration(), toleration(KEY, "batch", "NoSchedule")]),
    thing("batch/v1", "CronJob", "nightly", spec={"schedule": "0 0 * * *", "jobTemplate": {"spec": _JOB}}),
    thing("v1", "PodTemplate", "spread", template={"spec": pod_spec(topologySpreadConstraints=[_SPREAD])}),
    _with_affinity("prefers", {"nodeAffinity": {PREFERRED: [_PREFERENCE]}}),
    _with_affinity("near", {"podAffinity": {REQUIRED: [_TERM]}}),
    _with_affinity("apart", {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": _TERM}]}}),
    volume_object("disk", KEY),
    thing(
        "storage.k8s.io/v1",
        "StorageClass",
        "local",
        "",
        provisioner="example.com/disks",
        allowedTopologies=[{"matchLabelExpressions": [{"key": KEY, "values": ["batch"]}]}],
    ),
    thing("node.k8s.io/v1", "RuntimeClass", "kata", "", handler="kata", scheduling={"nodeSelector": BATCH}),
    # None of these uses it.
    pod_object("other-value", selector={KEY: "web"}, tolerations=[toleration(KEY, "web")]),
    pod_object("other-key", labels=BATCH, selector={f"{KEY}s": "batch"}),
    pod_object("finished", selector=BATCH, phase="Succeeded"),
    thing("v1", "Secret", "hidden", stringData={"selector": f"{KEY}=batch"}),
    # Only --deep finds these.
    thing("v1", "ConfigMap", "agent", data={"agent.conf": f"password: hunter2\nnodes: {KEY}=batch\n"}),
]
DEFINITION = definition("crd.projectcalico.org", "BGPPeer")
PEER = thing("crd.projectcalico.org/v1", "BGPPeer", "mesh", "", spec={"peerSelector": f"has({KEY})"})

_POD = "spec.template.spec"
_FIRST = "nodeSelectorTerms[0].matchExpressions[0]"
FOUND = [
    ("CronJob", "nightly", f'spec.jobTemplate.{_POD}.nodeSelector["{KEY}"]', 0),
    ("DaemonSet", "agent", f"{_POD}.tolerations[1]", 0),
    ("Deployment", "idle", f"{_POD}.affinity.nodeAffinity.{REQUIRED}.{_FIRST}", 0),
    ("Deployment", "web", f'{_POD}.nodeSelector["{KEY}"]', 2),
    ("Deployment", "web", "spec.tolerations[0]", 1),
    ("Namespace", "jobs", 'metadata.annotations["scheduler.alpha.kubernetes.io/node-selector"]', None),
    ("PersistentVolume", "disk", f"spec.nodeAffinity.required.{_FIRST}", None),
    ("Pod", "apart", f"spec.affinity.podAntiAffinity.{PREFERRED}[0].podAffinityTerm.topologyKey", 1),
    ("Pod", "near", f"spec.affinity.podAffinity.{REQUIRED}[0].topologyKey", 1),
    ("Pod", "prefers", f"spec.affinity.nodeAffinity.{PREFERRED}[0].preference.matchExpressions[0]", 1),
    ("PodTemplate", "spread", "template.spec.topologySpreadConstraints[0].topologyKey", 0),
    ("RuntimeClass", "kata", f'scheduling.nodeSelector["{KEY}"]', None),
    ("StorageClass", "local", "allowedTopologies[0].matchLabelExpressions[0]", None),
]
FOUND_DEEP = [
    ("BGPPeer", "mesh", "spec.peerSelector", None),
    ("ConfigMap", "agent", 'data["agent.conf"]', None),
    *FOUND,
]


def found(result):
    return [(use["kind"], use["name"], use["path"], use["pods"]) for use in result["uses"]]
