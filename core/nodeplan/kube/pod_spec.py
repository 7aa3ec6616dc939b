"""The fields of a pod's spec that the scheduler and admission read, as the API spells them."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from nodeplan.kube.constraints import (
    ADMITTED_TOLERATIONS,
    ANY_NO_SCHEDULE,
    DAEMON_TOLERATIONS,
    HOST_NETWORK_TOLERATIONS,
    Affinity,
    Constraints,
    Term,
    Toleration,
)
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.selectors import LabelSelector, Requirement, as_requirements

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Resources(Wire, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(Wire, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class _Profile(Wire, frozen=True):
    type: str = ""


class _SELinux(_Profile, frozen=True):
    user: str = ""
    role: str = ""


class _Capabilities(Wire, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class _Windows(Wire, frozen=True):
    host_process: bool = False


class _Named(Wire, frozen=True):
    name: str = ""


class SecurityContext(Wire, frozen=True):
    """Of a pod or of a container, as far as Pod Security reads it."""

    privileged: bool | None = None
    allow_privilege_escalation: bool | None = None
    run_as_non_root: bool | None = None
    run_as_user: float | None = None
    proc_mount: str | None = None
    capabilities: _Capabilities | None = None
    seccomp_profile: _Profile | None = None
    app_armor_profile: _Profile | None = None
    se_linux_options: _SELinux | None = None
    windows_options: _Windows | None = None
    sysctls: tuple[_Named, ...] | None = None


class _RestartRule(Wire, frozen=True):
    action: str = ""


class Container(Wire, frozen=True):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[_RestartRule, ...] = ()
    image: str = ""
    security_context: SecurityContext | None = None

    @property
    def is_sidecar(self) -> bool:
        """Of an init container: it keeps running beside the others."""
        return self.restart_policy == "Always"


class PreferredNodes(Wire, frozen=True):
    weight: int = 1
    preference: Term = Term()


class NodeAffinity(Wire, frozen=True):
    required: Affinity | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredNodes, ...] = field(default=(), name=_PREFERRED)


class PodAffinityTerm(Wire, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PreferredPods(Wire, frozen=True):
    pod_affinity_term: PodAffinityTerm
    weight: int = 1


class PodAffinity(Wire, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[PreferredPods, ...] = field(default=(), name=_PREFERRED)


class Affinities(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Wire, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class Disk(Wire, frozen=True):
    """What names a disk of one of the kinds that are built into Kubernetes."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    volume_path: str = ""
    share_name: str = ""
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


MIGRATED_DRIVERS = {
    "aws_elastic_block_store": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gce_persistent_disk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "azure_disk": ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "azure_file": ("kubernetes.io/azure-file", "file.csi.azure.com"),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "vsphere_volume": ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
    "portworx_volume": ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
}
"""For each built-in kind of volume that a CSI driver has taken over: its provisioner, and that driver."""


class BuiltInDisks(Wire, frozen=True):
    """The sources that a pod's volume and a PersistentVolume have in common."""

    aws_elastic_block_store: Disk | None = None
    gce_persistent_disk: Disk | None = None
    azure_disk: Disk | None = None
    azure_file: Disk | None = None
    cinder: Disk | None = None
    vsphere_volume: Disk | None = None
    portworx_volume: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None
    fc: Wire | None = None

    @property
    def migrated(self) -> tuple[str, str] | None:
        """The CSI driver that has taken the volume over, and what names it there."""
        for source, (_, driver) in MIGRATED_DRIVERS.items():
            if disk := getattr(self, source):
                return (
                    driver,
                    disk.volume_id or disk.pd_name or disk.disk_uri or disk.volume_path or disk.share_name,
                )
        return None


class _ClaimTemplateSpec(Wire, frozen=True):
    storage_class_name: str | None = None


class _ClaimTemplate(Wire, frozen=True):
    spec: _ClaimTemplateSpec = _ClaimTemplateSpec()


class Ephemeral(Wire, frozen=True):
    volume_claim_template: _ClaimTemplate = _ClaimTemplate()


class PodVolume(BuiltInDisks, frozen=True):
    name: str = ""
    empty_dir: Wire | None = None
    persistent_volume_claim: ClaimSource | None = None
    projected: Wire | None = None
    config_map: Wire | None = None
    secret: Wire | None = None
    downward_api: Wire | None = field(default=None, name="downwardAPI")
    csi: Wire | None = None
    image: Wire | None = None
    ephemeral: Ephemeral | None = None
    host_path: Wire | None = None
    nfs: Wire | None = None
    cephfs: Wire | None = None
    glusterfs: Wire | None = None
    git_repo: Wire | None = None
    flex_volume: Wire | None = None
    flocker: Wire | None = None
    quobyte: Wire | None = None
    photon_persistent_disk: Wire | None = None
    scale_io: Wire | None = field(default=None, name="scaleIO")
    storageos: Wire | None = None

    @property
    def is_plain(self) -> bool:
        """Whether it is a claim, or of a kind that neither the scheduler nor Pod Security looks at."""
        return bool(
            self.projected
            or self.config_map
            or self.secret
            or self.empty_dir
            or self.persistent_volume_claim
            or self.downward_api
            or self.csi
            or self.image
        )

    @property
    def disk(self) -> Disk | None:
        """If it is of a kind that two pods on a node cannot share."""
        return self.aws_elastic_block_store or self.gce_persistent_disk or self.iscsi or self.rbd


class DeviceRequest(Wire, frozen=True):
    name: str = ""
    resource_claim_name: str = ""
    """Empty where each pod gets a claim of its own, from a template."""


class NodeChoice(Wire, frozen=True):
    """The fields that choose a node whatever else runs there."""

    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinities = Affinities()
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False

    @property
    def selector(self) -> tuple[Requirement, ...]:
        return as_requirements(self.node_selector)

    @property
    def required_affinity(self) -> Affinity | None:
        return self.affinity.node_affinity.required

    @property
    def daemon_tolerations(self) -> tuple[Toleration, ...]:
        """Those that a DaemonSet adds to its pods."""
        return DAEMON_TOLERATIONS + (HOST_NETWORK_TOLERATIONS if self.host_network else ())

    def as_template(self, *, daemon: bool) -> Constraints:
        """What a pod made from this spec would ask, with what Kubernetes adds to it."""
        if daemon:
            added = self.daemon_tolerations
        else:
            added = ADMITTED_TOLERATIONS + ((ANY_NO_SCHEDULE,) if self.node_name else ())
        return Constraints(self.selector, self.required_affinity, self.tolerations + added, self.node_name)


class PodSpec(NodeChoice, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = {}
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    resource_claims: tuple[DeviceRequest, ...] = ()
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    runtime_class_name: str = ""
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[_Named, ...] = ()
    termination_grace_period_seconds: int = 30
    scheduling_group: Wire | None = None
    workload_ref: Wire | None = None
    """What `schedulingGroup` was in 1.35."""
    security_context: SecurityContext | None = None
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    host_users: bool = True
    os: _Named | None = None
    unheard_of: tuple[str, ...] = ()
    """No field of the API: the paths of the fields that nodeplan does not know."""

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.init_containers + self.containers

    def with_required(self, nodes: Affinity | None) -> "PodSpec":
        """With another required node affinity."""
        node_affinity = replace(self.affinity.node_affinity, required=nodes)
        return replace(self, affinity=replace(self.affinity, node_affinity=node_affinity))

    def of_daemon(self) -> "PodSpec":
        """With the tolerations that every pod of a DaemonSet has, and a template or a short dump lacks."""
        present = set(self.tolerations)
        missing = tuple([it for it in self.daemon_tolerations if it not in present])
        return replace(self, tolerations=self.tolerations + missing) if missing else self

    @property
    def claims(self) -> tuple[str, ...]:
        sources = [volume.persistent_volume_claim for volume in self.volumes]
        return tuple([source.claim_name for source in sources if source])
