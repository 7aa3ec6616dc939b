"""How the API server addresses a kind of object."""

from typing import NamedTuple


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def group(self) -> str:
        """Empty for the core group."""
        return self.api_version.rpartition("/")[0]

    @property
    def name(self) -> str:
        """The kind as kubectl and RBAC name it: `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


NODES = Resource("v1", "Node", "nodes", False)
NAMESPACES = Resource("v1", "Namespace", "namespaces", False)
PODS = Resource("v1", "Pod", "pods", True)
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)
DAEMON_SETS = Resource("apps/v1", "DaemonSet", "daemonsets", True)
DISRUPTION_BUDGETS = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True)
EVENTS = Resource("v1", "Event", "events", True)
CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments", True)
REPLICA_SETS = Resource("apps/v1", "ReplicaSet", "replicasets", True)
STATEFUL_SETS = Resource("apps/v1", "StatefulSet", "statefulsets", True)
JOBS = Resource("batch/v1", "Job", "jobs", True)
CRON_JOBS = Resource("batch/v1", "CronJob", "cronjobs", True)
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", True)
CSI_NODES = Resource("storage.k8s.io/v1", "CSINode", "csinodes", False)
CSI_DRIVERS = Resource("storage.k8s.io/v1", "CSIDriver", "csidrivers", False)
VOLUME_ATTACHMENTS = Resource("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", False)
RESOURCE_CLAIMS = Resource("resource.k8s.io/v1", "ResourceClaim", "resourceclaims", True)
DEVICE_CLASSES = Resource("resource.k8s.io/v1", "DeviceClass", "deviceclasses", False)
RESOURCE_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas", True)
NODE_POOLS = Resource("karpenter.sh/v1", "NodePool", "nodepools", False)
LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges", True)
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)
NODE_METRICS = Resource("metrics.k8s.io/v1beta1", "NodeMetrics", "nodes", False)
POD_METRICS = Resource("metrics.k8s.io/v1beta1", "PodMetrics", "pods", True)
SERVICES = Resource("v1", "Service", "services", True)
API_SERVICES = Resource("apiregistration.k8s.io/v1", "APIService", "apiservices", False)
_ADMISSION = "admissionregistration.k8s.io/v1"
VALIDATING_WEBHOOKS = Resource(
    _ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False
)
MUTATING_WEBHOOKS = Resource(
    _ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False
)
AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)
VIRTUAL_MACHINES = Resource("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances", True)
RUNNERS = Resource("actions.github.com/v1alpha1", "EphemeralRunner", "ephemeralrunners", True)
CUSTOM_KINDS = (NODE_METRICS, POD_METRICS, VIRTUAL_MACHINES, RUNNERS, NODE_POOLS)
"""The kinds that nodeplan reads and that Kubernetes itself does not serve."""
