"""Manifests as a proposal: which workloads they bring, and which of those would start a rollout."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.cluster.admission import ADMISSION_KINDS, LimitRange, RuntimeClass
from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.budgets import BUDGET_KIND
from nodeplan.cluster.kind import Kind, Metadata, read_kind
from nodeplan.cluster.namespaces import NAMESPACE_LABELS_KIND, QUOTA_KIND, Quota
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND, STORAGE_CLASS_KIND, VOLUME_KIND
from nodeplan.cluster.workloads import AUTOSCALER_KIND, WORKLOAD_KINDS, Workload
from nodeplan.errors import InputError, NodeplanError, Problem
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind, dig, without_nulls
from nodeplan.kube.node import Wire
from nodeplan.kube.quantity import parse_quantity, thousandths
from nodeplan.kube.resources import CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, JOBS, STATEFUL_SETS, Resource
from nodeplan.scheduling.capacity.proposal import MOST_REPLICAS, SCALED_KINDS, Proposal
from nodeplan.tasks import concurrently
from nodeplan.text import suggestion

_OTHER_KINDS: tuple[Kind[Any], ...] = (
    *ADMISSION_KINDS,
    NAMESPACE_LABELS_KIND,
    QUOTA_KIND,
    CLAIM_KIND,
    VOLUME_KIND,
    STORAGE_CLASS_KIND,
    BUDGET_KIND,
    AUTOSCALER_KIND,
)
_KINDS: Mapping[GroupKind, Kind[Any]] = {
    GroupKind(kind.resource.group, kind.resource.kind): kind
    for kind in (*WORKLOAD_KINDS.values(), *_OTHER_KINDS)
}
_POD = GroupKind("", "Pod")
_START_NO_POD = (GroupKind(CRON_JOBS.group, CRON_JOBS.kind), GroupKind("", "PodTemplate"))
_CLOSED_VERSIONS = ("v1", "apps/v1", "batch/v1")
"""All their kinds are known, so any other is a slip that would leave an object out."""
_COUNTS = ("replicas", "parallelism")
_ANY = object()
_SERVER_DEFAULTS: Mapping[str, object] = {
    **dict.fromkeys(("imagePullPolicy", "serviceAccount", "kubectl.kubernetes.io/restartedAt"), _ANY),
    "apiVersion": "v1",
    "defaultMode": 0o644,
    "divisor": "0",
    "dnsPolicy": "ClusterFirst",
    "expirationSeconds": 3600,
    "failureThreshold": 3,
    "path": "/",
    "periodSeconds": 10,
    "protocol": "TCP",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "scheme": "HTTP",
    "successThreshold": 1,
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "timeoutSeconds": 1,
    "volumeMode": "Filesystem",
}
"""What a stored template has although its manifest does not."""


def bearing_on_pods(manifests: Iterable[Manifest], namespace: str) -> tuple[dict[str, Any], ...]:
    """The objects that a proposal reads, each with its namespace. No Secret or ConfigMap is among them."""
    return tuple(
        without_nulls(
            each.content | {"metadata": each.content["metadata"] | {"namespace": each.namespace or namespace}}
        )
        for each in manifests
        if (each.group_kind in _KINDS or each.pod_specs)
        and each.group_kind not in _START_NO_POD
        and not _is_run_later(each)
    )


def _is_run_later(manifest: Manifest) -> bool:
    """Whether it is a Helm hook that no install or upgrade runs, such as a test."""
    hook = str(manifest.annotations.get("helm.sh/hook") or "install")
    return "install" not in hook and "upgrade" not in hook


def problems_of(manifests: Iterable[Manifest]) -> Iterator[Problem]:
    """What keeps a manifest from being read as a proposal."""
    for manifest in manifests:
        version = manifest.api_version
        if version in _CLOSED_VERSIONS and manifest.group_kind not in BUILT_IN_KINDS:
            near = suggestion(
                manifest.kind, (each.kind for each in BUILT_IN_KINDS.values() if each.api_version == version)
            )
            yield Problem(manifest.location, f"{version} has no kind {manifest.kind!r}.{near}")
        for content in bearing_on_pods([manifest], "default"):
            try:
                _read(content)
            except ValueError as error:
                yield Problem(manifest.location, f"{manifest}: {error}")


async def read_proposal(
    backend: Backend,
    contents: Iterable[dict[str, Any]],
    unread: Iterable[str] = (),
    *,
    only_changes: bool = False,
) -> Proposal:
    """Of objects from `bearing_on_pods`, and of the releases that are partly `unread`.

    With `only_changes`, it leaves out the workloads that keep their template and their replicas.
    """
    workloads, specs = {}, {}
    unknown = {
        WorkloadKey.stored_as(f"Release {name}"): "A template of it cannot be read." for name in unread
    }
    objects: dict[Resource, dict[str, Any]] = defaultdict(dict)
    for content in contents:
        key = WorkloadKey(content["kind"], content["metadata"]["namespace"], content["metadata"]["name"])
        try:
            kind, item = _read(content)
        except ValueError as error:
            unknown[key] = f"Its manifest cannot be read: {error}"
            continue
        if isinstance(item, Workload):
            workloads[key], specs[key] = item, content["spec"]
        elif kind:
            objects[kind.resource][key.full_name if kind.resource.namespaced else key.name] = item
        else:
            unknown[key] = f"The pods of a {key.kind} are not simulated."
    replicas = {
        key: spec["replicas"]
        for key, spec in specs.items()
        if key.kind in SCALED_KINDS and "replicas" in spec
    }
    same = set()
    for key, running in (await _running(backend, workloads)).items():
        if _is_same(specs[key]["template"], without_nulls(msgspec.json.decode(running.template))):
            same.add(key)
            if only_changes and replicas.get(key, running.replicas) == running.replicas:
                del workloads[key]
                replicas.pop(key, None)
    return Proposal(workloads, replicas, frozenset(same), objects, unknown)


async def with_admission(backend: Backend, proposal: Proposal) -> Proposal:
    """With the cluster's LimitRanges and classes, as far as they can be read."""
    found = await concurrently(lambda kind: _listed(backend, kind), ADMISSION_KINDS, len(ADMISSION_KINDS))
    read = zip(ADMISSION_KINDS, found, strict=True)
    return replace(proposal, admission={kind.resource: items for kind, items in read if items is not None})


def read_proposed_files(files: Sequence[Path]) -> list[Manifest]:
    """Raises InputError with every fault."""
    manifests = read_manifests(files)
    if problems := list(problems_of(manifests)):
        raise InputError(problems)
    return manifests


async def read_asked_proposal(
    backend: Backend,
    state: ClusterState,
    manifests: Sequence[Manifest],
    namespace: str | None,
    replicas: Mapping[WorkloadKey, int],
    *,
    at_most: bool = False,
) -> Proposal:
    """What `whatif` proposes. Raises NodeplanError if that starts no pod."""
    proposal = await read_proposal(backend, bearing_on_pods(manifests, namespace or backend.target.namespace))
    proposal = replace(proposal, replicas={**proposal.replicas, **replicas}, at_most=at_most)
    if not (proposal.counts(state) or proposal.unknown):
        raise NodeplanError(
            "No HorizontalPodAutoscaler scales a Deployment, a StatefulSet or a ReplicaSet."
            if at_most and not manifests
            else "The manifests hold no workload that starts pods, so there is nothing to place."
        )
    return await with_admission(backend, proposal)


async def _listed(backend: Backend, kind: Kind[Any]) -> dict[str, Any] | None:
    """None if it cannot be read. The answer then says what is unknown, or counts on a rollout."""
    try:
        return await read_kind(backend, kind)
    except BackendError:
        return None


def _read(content: dict[str, Any]) -> tuple[Kind[Any] | None, Any]:
    """The kind and what is kept of the object. None for a kind that is not known. Raises ValueError."""
    group_kind = GroupKind.of(content["apiVersion"], content["kind"])
    if group_kind == _POD:
        job = {"metadata": content["metadata"], "spec": {"template": content}}
        return None, msgspec.structs.replace(_workload(WORKLOAD_KINDS[JOBS], job), kind="Pod")
    if (kind := _KINDS.get(group_kind)) is None:
        return None, None
    if kind.resource in WORKLOAD_KINDS:
        return kind, _workload(kind, content)
    try:
        item = kind.keep(
            msgspec.convert({key: content[key] for key in content if key != "status"}, kind.shape)
        )
    except msgspec.ValidationError as error:
        raise ValueError(f"{str(error).replace('$.', '')}.") from error
    for amount in _quantities(item):
        thousandths(str(amount))
    return kind, item


def _quantities(item: object) -> Iterator[object]:
    if isinstance(item, Quota):
        yield from item.hard.values()
    elif isinstance(item, RuntimeClass):
        yield from item.overhead.pod_fixed.values()
    elif isinstance(item, LimitRange):
        for each in item.spec.limits:
            parts = each.min, each.max, each.default, each.default_request, each.max_limit_request_ratio
            yield from (amount for part in parts for amount in part.values())


def _workload(kind: Kind[Workload | None], content: dict[str, Any]) -> Workload:
    spec = content.get("spec")
    if not (isinstance(spec, dict) and dig(spec, "template", "spec", "containers")):
        raise ValueError("its pod has no containers. Check the indentation.")
    for name in spec:
        if (
            name not in _COUNTS
            and (near := suggestion(name, _COUNTS))
            and abs(len(name) - len("replicas")) < 4
        ):
            raise ValueError(f"spec.{name} is no field.{near}")
    for name, count in ((name, spec.get(name, 1)) for name in _COUNTS):
        if type(count) is not int or not 0 <= count <= MOST_REPLICAS:
            raise ValueError(
                f"spec.{name} must be a whole number from 0 to {MOST_REPLICAS:,}, without quotes."
            )
    # A ReplicaSet with no replica would not be kept.
    written = {"metadata": content["metadata"], "spec": spec | {"replicas": spec.get("replicas") or 1}}
    try:
        workload = kind.read(msgspec.json.encode(written))[2]
    except BackendError as error:
        raise ValueError(str(error)) from error
    assert workload, "it has a template"
    if workload.needs.unreadable:
        raise ValueError(workload.needs.unreadable)
    return workload


class _RunningSpec(Wire, frozen=True):
    replicas: int = 1
    template: msgspec.Raw = msgspec.Raw(b"{}")


class _Running(Wire, frozen=True):
    metadata: Metadata
    spec: _RunningSpec = _RunningSpec()


async def _running(backend: Backend, keys: Iterable[WorkloadKey]) -> dict[WorkloadKey, _RunningSpec]:
    """The whole templates, since a change to what the scheduler never reads starts a rollout too."""
    # A snapshot keeps only a part of each template.
    wanted = [] if backend.coverage and backend.coverage.time else list(keys)
    kinds: list[Kind[_RunningSpec]] = [
        Kind(resource, _Running, lambda wire: wire.spec)
        for resource in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)
        if any(key.kind == resource.kind for key in wanted)
    ]
    found = await concurrently(lambda kind: _listed(backend, kind), kinds, 3)
    by_kind = {kind.resource.kind: items or {} for kind, items in zip(kinds, found, strict=True)}
    return {key: spec for key in wanted if (spec := by_kind.get(key.kind, {}).get(key.full_name))}


def _is_same(written: Any, stored: Any, path: tuple[str, ...] = ("",)) -> bool:
    """Whether the server would store what is written as it has stored the other."""
    if isinstance(written, dict) or isinstance(stored, dict):
        written, stored = written or {}, stored or {}
        return (
            isinstance(written, dict)
            and isinstance(stored, dict)
            and all(_is_same(written.get(key), stored.get(key), (*path, key)) for key in {*written, *stored})
        )
    if isinstance(written, list) and isinstance(stored, list):
        return len(written) == len(stored) and all(
            _is_same(*pair, path) for pair in zip(written, stored, strict=True)
        )
    if written is None:
        return not stored or _SERVER_DEFAULTS.get(path[-1]) in (_ANY, stored)
    if stored is None:
        return not written or _SERVER_DEFAULTS.get(path[-1]) == written
    if "resources" in path or path[-1] == "sizeLimit":
        try:
            return parse_quantity(written) == parse_quantity(stored)
        except ValueError:
            return bool(written == stored)
    return bool(written == stored)
