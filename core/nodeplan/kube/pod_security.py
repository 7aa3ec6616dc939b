"""The Pod Security Standards, by which the API server refuses a new pod and lets a running one be."""

from collections.abc import Iterator

from msgspec.structs import replace

from nodeplan.kube.pod_spec import PodSpec, PodVolume, SecurityContext

ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
VERSION_LABEL = f"{ENFORCE_LABEL}-version"
_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_CONFINED = ("RuntimeDefault", "Localhost")
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
}
"""Each with the minor version from which it is allowed."""


def violations(spec: PodSpec, level: str, minor: int) -> list[str]:
    """The fields that break the level's rules of Kubernetes 1.`minor`. A misspelt level is `restricted`."""
    if level == "privileged":
        return []
    pod = spec.security_context or SecurityContext()
    containers = [each.security_context or SecurityContext() for each in spec.all_containers]
    checks = list(_baseline(spec, pod, containers, minor))
    if level != "baseline":
        checks += _restricted(spec, pod, containers, minor)
    return list(dict.fromkeys(name for name, is_broken in checks if is_broken))


def _baseline(
    spec: PodSpec, pod: SecurityContext, containers: list[SecurityContext], minor: int
) -> Iterator[tuple[str, object]]:
    yield from (("hostNetwork", spec.host_network), ("hostPID", spec.host_pid), ("hostIPC", spec.host_ipc))
    yield "hostPath", any(volume.host_path for volume in spec.volumes)
    yield "hostPort", any(port.host_port for each in spec.all_containers for port in each.ports)
    yield "sysctls", any(_SAFE_SYSCTLS.get(each.name, minor + 1) > minor for each in pod.sysctls or ())
    for each in (pod, *containers):
        labels = each.se_linux_options
        yield "privileged", each.privileged
        yield "hostProcess", each.windows_options and each.windows_options.host_process
        yield "capabilities", each.capabilities and set(each.capabilities.add) - _BASELINE_CAPABILITIES
        yield "procMount", each.proc_mount not in (None, "Default") and not _is_relaxed(spec, minor)
        yield "seccompProfile", each.seccomp_profile and each.seccomp_profile.type not in _CONFINED
        yield "appArmorProfile", each.app_armor_profile and each.app_armor_profile.type not in _CONFINED
        yield "seLinuxOptions", labels and (labels.user or labels.role or labels.type not in _SELINUX_TYPES)


def _restricted(
    spec: PodSpec, pod: SecurityContext, containers: list[SecurityContext], minor: int
) -> Iterator[tuple[str, object]]:
    is_linux = not (spec.os and spec.os.name == "windows" and minor >= 25)
    # A volume with no source is an emptyDir.
    others = (each for each in spec.volumes if not (each.is_plain or each.ephemeral))
    yield "volumes", any(replace(each, name="") != PodVolume() for each in others)
    for each in containers:
        yield "procMount", each.proc_mount not in (None, "Default")
        if not _is_relaxed(spec, minor):
            own, shared = each.run_as_non_root, pod.run_as_non_root
            yield "runAsNonRoot", own is False or shared is False or not (own or shared)
            yield "runAsUser", minor >= 23 and 0 in (each.run_as_user, pod.run_as_user)
        if is_linux:
            held = each.capabilities
            is_bare = held and "ALL" in held.drop and set(held.add) <= {"NET_BIND_SERVICE"}
            yield "allowPrivilegeEscalation", minor >= 8 and each.allow_privilege_escalation is not False
            yield "seccompProfile", minor >= 19 and not (each.seccomp_profile or pod.seccomp_profile)
            yield "capabilities", minor >= 22 and not is_bare


def _is_relaxed(spec: PodSpec, minor: int) -> bool:
    """Root in a user namespace is nobody on the node."""
    return not spec.host_users and minor >= 35
