"""What well-known operators do with a pod that is evicted, and what makes them release its budget."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from nodeplan.cluster.kind import Kind, Metadata, Owner
from nodeplan.cluster.pods import Labels, Pod
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import RUNNERS, VIRTUAL_MACHINES


class Fate(Enum):
    RECREATED = auto()
    MIGRATED = auto()
    """A like pod starts on another node while the old one still runs."""
    STAYS = auto()
    """The pod belongs to its node, and returns when that opens."""
    LOST = auto()


class Release(Enum):
    """What ends the wait at a budget that allows no eviction."""

    NOTHING = auto()
    CORDON = auto()
    SWITCHOVER = auto()
    """The cordon, given a ready instance on an open node."""
    ATTEMPT = auto()
    """The refused eviction, upon which the operator moves the pod itself."""
    HEALING = auto()
    END_OF_WORK = auto()


class Operator(NamedTuple):
    name: str
    owner: tuple[str, str]
    """The API group and kind of the pod's controller. An empty kind stands for a pod with none."""
    fate: Fate
    release: Release = Release.NOTHING
    label: str = ""
    """A `key` or `key=value` that the pod must have too."""
    serves: bool = True
    """False where the pods of one owner are not a service that is down without them."""
    keeps_names: bool = False
    """Whether a new pod takes the old one's name, and so must wait until that is gone."""


_OPERATORS = (
    Operator(
        "CloudNativePG",
        ("postgresql.cnpg.io", "Cluster"),
        Fate.RECREATED,
        Release.SWITCHOVER,
        keeps_names=True,
    ),
    Operator("Longhorn", ("longhorn.io", "InstanceManager"), Fate.STAYS, Release.CORDON, serves=False),
    Operator(
        "Strimzi", ("core.strimzi.io", "StrimziPodSet"), Fate.RECREATED, Release.ATTEMPT, keeps_names=True
    ),
    Operator("KubeVirt", ("kubevirt.io", "VirtualMachineInstance"), Fate.MIGRATED, Release.ATTEMPT),
    Operator("KubeVirt", ("", "Pod"), Fate.STAYS, label="kubevirt.io=hotplug-disk", serves=False),
    Operator("OpenKruise", ("apps.kruise.io", "CloneSet"), Fate.RECREATED),
    Operator("OpenKruise", ("apps.kruise.io", "StatefulSet"), Fate.RECREATED),
    Operator(
        "ECK",
        ("apps", "StatefulSet"),
        Fate.RECREATED,
        Release.HEALING,
        "elasticsearch.k8s.elastic.co/cluster-name",
    ),
    Operator(
        "Rook", ("apps", "ReplicaSet"), Fate.RECREATED, Release.HEALING, "app=rook-ceph-osd", serves=False
    ),
    Operator(
        "Rook", ("apps", "ReplicaSet"), Fate.RECREATED, Release.HEALING, "app=rook-ceph-mon", serves=False
    ),
    Operator("KubeRay", ("ray.io", "RayCluster"), Fate.LOST, label="ray.io/node-type=head"),
    Operator("KubeRay", ("ray.io", "RayCluster"), Fate.RECREATED, serves=False),
    Operator("Spark", ("", "Pod"), Fate.RECREATED, label="spark-role=executor", serves=False),
    Operator("Spark", ("sparkoperator.k8s.io", "SparkApplication"), Fate.LOST, Release.END_OF_WORK),
    Operator("Spark", ("", ""), Fate.LOST, Release.END_OF_WORK, "spark-role=driver"),
    Operator("Argo Workflows", ("argoproj.io", "Workflow"), Fate.LOST, Release.END_OF_WORK),
    Operator("A GitHub runner", ("actions.github.com", "EphemeralRunner"), Fate.LOST, Release.END_OF_WORK),
    Operator("A GitLab runner", ("", ""), Fate.LOST, Release.END_OF_WORK, "job.runner.gitlab.com/pod"),
)
_BY_OWNER = {each.owner: [like for like in _OPERATORS if like.owner == each.owner] for each in _OPERATORS}
_BUILT_IN_KINDS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController")
STRIMZI_DRAIN_CLEANER = "strimzi-drain-cleaner.strimzi.io"


def has_built_in_owner(pod: Pod) -> bool:
    owner = pod.controller
    return owner is not None and owner.kind in _BUILT_IN_KINDS and owner.group in ("", "apps", "batch")


def operator_of(pod: Pod) -> Operator | None:
    operator = _operator_of(pod.controller, pod.labels)
    # A Ray head with fault tolerance keeps its state elsewhere.
    return operator._replace(fate=Fate.RECREATED) if operator and pod.is_fault_tolerant else operator


@lru_cache(maxsize=8192)
def _operator_of(controller: Owner | None, labels: Labels) -> Operator | None:
    for operator in _BY_OWNER.get((controller.group, controller.kind) if controller else ("", ""), ()):
        key, _, value = operator.label.partition("=")
        if not key or any(label == key and value in ("", found) for label, found in labels):
            return operator
    return None


def has_unknown_owner(pod: Pod) -> bool:
    return not (pod.controller is None or pod.mirror or has_built_in_owner(pod) or operator_of(pod))


class VirtualMachine(NamedTuple):
    strategy: str
    """Its `evictionStrategy`. Empty where the cluster's default holds."""
    can_migrate: bool


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""


class _Fields(Wire, frozen=True):
    """Of a VirtualMachineInstance's spec and status, and of an EphemeralRunner's status."""

    eviction_strategy: str = ""
    conditions: tuple[_Condition, ...] = ()
    job_id: str = ""
    job_request_id: int = 0


class _Owner(Wire, frozen=True):
    metadata: Metadata
    spec: _Fields = _Fields()
    status: _Fields = _Fields()


MACHINE_KIND: Kind[VirtualMachine] = Kind(
    VIRTUAL_MACHINES,
    _Owner,
    lambda wire: VirtualMachine(
        wire.spec.eviction_strategy, _Condition("LiveMigratable", "True") in wire.status.conditions
    ),
    is_optional=True,
)
RUNNER_IS_BUSY_KIND: Kind[bool] = Kind(
    RUNNERS,
    _Owner,
    lambda wire: bool(wire.status.job_id or wire.status.job_request_id),
    is_optional=True,
)
