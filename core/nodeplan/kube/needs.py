"""All that a pod needs of the scheduler, worked out once for all pods with the same spec."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from sys import intern

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.kube.constraints import Constraints
from nodeplan.kube.pod_spec import PodAffinityTerm, PodSpec, PreferredNodes, SpreadConstraint
from nodeplan.kube.requests import Amounts, pod_limits, pod_requests, scored_requests
from nodeplan.kube.selectors import LabelSelector, Requirement, Selector

DEFAULT_SCHEDULER = "default-scheduler"
_ANY_ADDRESS = "0.0.0.0"
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(PodSpec).decode


class PodRule(Struct, frozen=True, cache_hash=True, gc=False):
    """A term of inter-pod affinity, or the part of a spread constraint that chooses pods."""

    topology_key: str
    selector: Selector | None
    """None matches no pod."""
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    same_keys: tuple[str, ...] = ()
    other_keys: tuple[str, ...] = ()

    def of_pod(self, namespace: str, labels: Mapping[str, str]) -> "PodRule":
        """With the namespace and label values that it takes from its own pod written out."""
        selector = self.selector
        if selector is not None and (self.same_keys or self.other_keys):
            own = [
                Requirement(key, operator, (labels[key],))
                for operator, keys in (("In", self.same_keys), ("NotIn", self.other_keys))
                for key in keys
                if key in labels
            ]
            selector = Selector(tuple(dict.fromkeys((*selector.requirements, *own))))
        named = self.namespaces or (() if self.namespace_selector is not None else (namespace,))
        return PodRule(self.topology_key, selector, named, self.namespace_selector)


class Spread(Struct, frozen=True, cache_hash=True, gc=False):
    rule: PodRule
    max_skew: int
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class Exclusive(Struct, frozen=True, cache_hash=True, gc=False):
    """A host port or a disk: something that two pods on one node may not both use."""

    is_port: bool
    name: str
    """For people, as in `80/TCP`."""
    marks: tuple[str, ...]
    """What its user leaves on the node."""
    clashes: tuple[str, ...]
    """The marks that keep it off a node."""


class Needs(Struct, frozen=True, cache_hash=True, gc=False):
    source: bytes = b"{}"
    """The spec that all this comes from, as JSON, which takes less memory than its structs."""
    constraints: Constraints = Constraints()
    requests: Amounts = ()
    limits: Amounts = ()
    scored: tuple[int, int] = (0, 0)
    exclusives: tuple[Exclusive, ...] = ()
    spread: tuple[Spread, ...] = ()
    affinity: tuple[PodRule, ...] = ()
    anti_affinity: tuple[PodRule, ...] = ()
    preferred_nodes: tuple[PreferredNodes, ...] = ()
    preferred_spread: tuple[Spread, ...] = ()
    preferred_pods: tuple[tuple[int, PodRule], ...] = ()
    """Each with its weight, which is negative for anti-affinity."""
    ephemeral: tuple[tuple[str, str | None], ...] = ()
    """Volumes that are made anew for each pod: the name, and the storage class if one is named."""
    device_claims: tuple[str, ...] = ()
    """An empty name is a claim that is made anew for each pod."""
    priority: int = 0
    priority_class: str = ""
    preempts: bool = True
    scheduler: str = DEFAULT_SCHEDULER
    gated: bool = False
    unreadable: str = ""
    """What is wrong with the spec. The other fields then say less than the truth."""
    unheard_of: tuple[str, ...] = ()
    """The paths of the fields that nodeplan does not know."""
    images: tuple[str, ...] = ()
    disks: tuple[tuple[str, str], ...] = ()
    """The volumes written into the pod that a CSI driver attaches: the driver, and the volume's handle."""
    node_features: tuple[str, ...] = ()
    """What a node must declare."""
    is_in_group: bool = False

    @property
    def spec(self) -> PodSpec:
        return _decode(self.source)

    @property
    def asked(self) -> tuple["Needs", str]:
        """Equal for two pods that ask the same of a node, whatever they run."""
        return replace(self, source=b"", images=(), limits=()), self.spec.runtime_class_name

    @property
    def topology_keys(self) -> tuple[str, ...]:
        """The labels that a node must have, with any value."""
        rules = (*(spread.rule for spread in self.spread), *self.affinity)
        return tuple(rule.topology_key for rule in rules)


def needs_of(spec: PodSpec) -> Needs:
    """Claims are left out, since each pod of a StatefulSet has others. Never raises."""
    if spec.volumes:
        spec = replace(spec, volumes=tuple([each for each in spec.volumes if not each.is_plain]))
    return _needs(_encode(spec))


@lru_cache(maxsize=4096)
def _needs(source: bytes) -> Needs:
    spec = _decode(source)
    together, apart = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    spreads = [
        (it.when_unsatisfiable == "ScheduleAnyway", _spread(it)) for it in spec.topology_spread_constraints
    ]
    needs = Needs(
        source=source,
        constraints=_shared(
            Constraints(spec.selector, spec.required_affinity, spec.tolerations, spec.node_name)
        ),
        exclusives=(*_host_ports(spec), *_disks(spec)),
        spread=tuple(spread for soft, spread in spreads if not soft),
        affinity=tuple(map(_rule, together.required)),
        anti_affinity=tuple(map(_rule, apart.required)),
        preferred_nodes=spec.affinity.node_affinity.preferred,
        preferred_spread=tuple(spread for soft, spread in spreads if soft),
        preferred_pods=tuple(
            (sign * wish.weight, _rule(wish.pod_affinity_term))
            for sign, affinity in ((1, together), (-1, apart))
            for wish in affinity.preferred
        ),
        ephemeral=tuple(
            (volume.name, volume.ephemeral.volume_claim_template.spec.storage_class_name)
            for volume in spec.volumes
            if volume.ephemeral
        ),
        device_claims=tuple(claim.resource_claim_name for claim in spec.resource_claims),
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        preempts=spec.preemption_policy != "Never",
        scheduler=spec.scheduler_name or DEFAULT_SCHEDULER,
        gated=bool(spec.scheduling_gates),
        unheard_of=spec.unheard_of,
        images=tuple(intern(each.image) for each in spec.all_containers),
        disks=tuple(filter(None, (volume.migrated for volume in spec.volumes))),
        node_features=tuple(_node_features(spec)),
        is_in_group=bool(spec.scheduling_group or spec.workload_ref),
    )
    try:
        needs = replace(
            needs, requests=pod_requests(spec), limits=pod_limits(spec), scored=scored_requests(spec)
        )
    except ValueError as error:
        return replace(needs, unreadable=str(error))
    return replace(needs, unreadable=next(filter(None, _faults(needs)), ""))


@lru_cache(maxsize=4096)
def _shared(constraints: Constraints) -> Constraints:
    return constraints


def _selector(written: LabelSelector | None) -> Selector | None:
    return None if written is None else written.selector


def _rule(term: PodAffinityTerm) -> PodRule:
    return PodRule(
        term.topology_key,
        _selector(term.label_selector),
        term.namespaces,
        _selector(term.namespace_selector),
        term.match_label_keys,
        term.mismatch_label_keys,
    )


def _spread(written: SpreadConstraint) -> Spread:
    return Spread(
        PodRule(written.topology_key, _selector(written.label_selector), same_keys=written.match_label_keys),
        written.max_skew,
        written.min_domains,
        honors_affinity=written.node_affinity_policy != "Ignore",
        honors_taints=written.node_taints_policy == "Honor",
    )


def _host_ports(spec: PodSpec) -> Iterator[Exclusive]:
    for container in (*spec.containers, *(it for it in spec.init_containers if it.is_sidecar)):
        for port in container.ports:
            number = port.host_port or (port.container_port if spec.host_network else 0)
            if number > 0:
                name, address = f"{number}/{port.protocol or 'TCP'}", port.host_ip or _ANY_ADDRESS
                exact = f"{name} on {address}"
                clashes = (name,) if address == _ANY_ADDRESS else (exact, f"{name} on {_ANY_ADDRESS}")
                yield Exclusive(True, name, (name, exact), clashes)


def _disks(spec: PodSpec) -> Iterator[Exclusive]:
    for volume in spec.volumes:
        if disk := volume.disk:
            name = disk.volume_id or disk.pd_name or disk.iqn or f"{disk.pool}/{disk.image}"
            uses = tuple(f"disk {name} {monitor}" for monitor in disk.monitors or ("",))
            writes = tuple(f"{use} written" for use in uses)
            if disk.read_only and not volume.aws_elastic_block_store:
                yield Exclusive(False, name, uses, writes)
            else:
                yield Exclusive(False, name, uses + writes, uses)


def _node_features(spec: PodSpec) -> Iterator[str]:
    rules = (rule for container in spec.all_containers for rule in container.restart_policy_rules)
    if any(rule.action == "RestartAllContainers" for rule in rules):
        yield "RestartAllContainersOnContainerExits"
    if spec.host_network and not spec.host_users:
        yield "UserNamespacesHostNetworkSupport"


def _faults(needs: Needs) -> Iterator[str]:
    """Rules that an API server would have refused, or that a later one has added."""
    constraints = needs.constraints
    for toleration in constraints.tolerations:
        if toleration.operator not in ("", "Equal", "Exists") and not toleration.compares:
            yield f"{toleration.operator!r} is not an operator of tolerations."
    for term in constraints.affinity.terms if constraints.affinity else ():
        yield from (requirement.fault for requirement in term.requirements)
    for rule in (*needs.affinity, *needs.anti_affinity, *(spread.rule for spread in needs.spread)):
        for selector in filter(None, (rule.selector, rule.namespace_selector)):
            yield from (requirement.fault for requirement in selector.requirements)
