"""What a pod on a node means to other pods, and the questions that they ask about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from nodeplan.cluster.namespaces import NAME_LABEL, NAMESPACE_LABELS_KIND
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND, STORAGE_CLASS_KIND, VOLUME_KIND
from nodeplan.kube.needs import PodRule
from nodeplan.scheduling.snapshot.node_arrays import MOST, POD_COUNT, UNLISTED, NodeArrays

Tag = Hashable
"""What pods are filed under: a label, a namespace, a host port, a claim, a volume or an affinity term."""
_EVERY_POD = ()
_HARD_AFFINITY_WEIGHT = 1


class AffinityTerm(NamedTuple):
    """One pod's affinity or anti-affinity, as it bears on a newcomer."""

    rule: PodRule
    weight: int | None
    """For scoring. None is a required anti-affinity."""


class Attached(NamedTuple):
    """A volume that counts against its driver's limit on a node."""

    row: int
    handle: str


class InUse(NamedTuple):
    """A ReadWriteOncePod claim."""

    claim: str
    kind: str = "claim in use"


@dataclass(frozen=True, slots=True, eq=False)
class PodInfo:
    """What a pod holds on a node, and is found by. All pods that are alike share one."""

    namespace: str
    labels: Mapping[str, str]
    terminating: bool
    priority: int
    amounts: tuple[tuple[int, int], ...]
    """Each a row of `NodeArrays.allocatable`, and how much of it is held."""
    scored: tuple[int, int]
    volumes: tuple[Attached, ...]
    tags: tuple[Tag, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    """The pods that are filed under the tag and pass the test."""

    tag: Tag
    test: Callable[[PodInfo], bool]

    def counts(self, pod: PodInfo) -> bool:
        return self.tag in pod.tags and self.test(pod)


def claims_of(pod: Pod) -> Iterator[str]:
    yield from (f"{pod.namespace}/{claim}" for claim in pod.claims)
    yield from (f"{pod.full_name}-{volume}" for volume, _ in pod.needs.ephemeral)


class PodInfos:
    def __init__(self, state: ClusterState, nodes: NodeArrays) -> None:
        self.term_count = 0
        """Rises when a pod brings a term that no other had."""
        self._state = state
        self._nodes = nodes
        self._known: dict[Hashable, PodInfo] = {}
        self._uses: Counter[Tag] = Counter()
        self._terms: dict[Tag, dict[AffinityTerm, None]] = defaultdict(dict)
        self._seen_terms: set[AffinityTerm] = set()
        self.holding = cache(self._holding)
        self.matching = cache(self._matching)
        self.below = cache(self._below)

    def of(self, pod: Pod) -> PodInfo:
        own_volumes = pod.name if pod.needs.ephemeral else ""
        key = (
            pod.namespace,
            pod.labels,
            pod.needs,
            pod.requests,
            pod.claims,
            pod.deleted_at is None,
            own_volumes,
        )
        if (found := self._known.get(key)) is None:
            found = self._known[key] = self._info(pod)
        return found

    @cached_property
    def claim_users(self) -> Counter[str]:
        """How many pods on nodes use each claim, without those that are terminating."""
        users = (pod for pod in self._state.pods if pod.claims and pod.is_held and not pod.terminating)
        return Counter(claim for pod in users for claim in set(claims_of(pod)))

    def terms_toward(self, newcomer: PodInfo) -> list[AffinityTerm]:
        filed = (term for tag in newcomer.tags for term in self._terms.get(tag, ()))
        return [term for term in filed if self.matches(term.rule, newcomer)]

    def matches(self, rule: PodRule, pod: PodInfo) -> bool:
        if rule.selector is None or not rule.selector.matches(pod.labels):
            return False
        if pod.namespace in rule.namespaces:
            return True
        labels = self._state.of(NAMESPACE_LABELS_KIND).get(pod.namespace, {})
        chosen = rule.namespace_selector
        return chosen is not None and chosen.matches({**labels, NAME_LABEL: pod.namespace})

    def rules_choosing_namespaces(self) -> Iterator[PodRule]:
        """The required anti-affinities that depend on the labels of namespaces."""
        rules = (term.rule for term in self._seen_terms if term.weight is None)
        return (
            rule for rule in rules if rule.namespace_selector and rule.namespace_selector.keys - {NAME_LABEL}
        )

    def attached(self, volume: str) -> Attached | None:
        """None if nothing limits how many such volumes a node takes."""
        found = self._state.of(VOLUME_KIND).get(volume)
        return self._attached(found.driver, found.handle) if found else None

    def _attached(self, driver: str, handle: str) -> Attached | None:
        row = self._nodes.driver_rows.get(driver)
        return None if row is None else Attached(row, handle)

    def _holding(self, tag: Tag) -> Query:
        return Query(tag, lambda _: True)

    def _matching(self, rules: tuple[PodRule, ...], with_terminating: bool) -> Query:
        """The pods that match all the rules."""

        def test(pod: PodInfo) -> bool:
            return (with_terminating or not pod.terminating) and all(
                self.matches(rule, pod) for rule in rules
            )

        return Query(self._rarest_tag(rules[0]), cache(test))

    def _below(self, priority: int, among: Query | None) -> Query:
        """The pods of lower priority."""
        query = among or self.holding(_EVERY_POD)
        return Query(query.tag, lambda pod: pod.priority < priority and query.test(pod))

    def _rarest_tag(self, rule: PodRule) -> Tag:
        """A tag that every matching pod has, so that the others need not be tested."""
        requirements = rule.selector.requirements if rule.selector else ()
        tags: list[Tag] = [
            (each.key, *each.values)
            for each in requirements
            if each.operator == "In" and len(each.values) == 1
        ]
        if len(rule.namespaces) == 1 and rule.namespace_selector is None:
            tags.append(rule.namespaces)
        return min(tags, key=self._uses.__getitem__, default=_EVERY_POD)

    def _info(self, pod: Pod) -> PodInfo:
        needs, labels, rows = pod.needs, dict(pod.labels), self._nodes.rows
        tags: list[Tag] = [_EVERY_POD, (pod.namespace,), *pod.labels]
        self._uses.update(tags)
        weighted = [
            *((None, rule) for rule in needs.anti_affinity),
            *((_HARD_AFFINITY_WEIGHT, rule) for rule in needs.affinity),
            *needs.preferred_pods,
        ]
        for weight, rule in weighted:
            term = AffinityTerm(rule.of_pod(pod.namespace, labels), weight)
            tags.append(term)
            if term not in self._seen_terms:
                self._seen_terms.add(term)
                self._terms[self._rarest_tag(term.rule)][term] = None
                self.term_count += 1
        tags += [mark for exclusive in needs.exclusives for mark in exclusive.marks]
        volumes: tuple[Attached, ...] = ()
        if pod.claims or needs.ephemeral or needs.disks:
            claims = self._state.of(CLAIM_KIND)
            tags += [InUse(name) for name in claims_of(pod) if name in claims and claims[name].for_one_pod]
            volumes = tuple(dict.fromkeys(filter(None, self._volumes(pod))))
        amounts = [(rows.get(name, UNLISTED), min(amount, 2 * MOST)) for name, amount in pod.requests]
        return PodInfo(
            pod.namespace,
            labels,
            pod.terminating,
            needs.priority,
            amounts=(*amounts, (POD_COUNT, 1)),
            scored=needs.scored,
            volumes=volumes,
            tags=tuple(dict.fromkeys((*tags, *volumes))),
        )

    def _volumes(self, pod: Pod) -> Iterator[Attached | None]:
        claims, classes = self._state.of(CLAIM_KIND), self._state.of(STORAGE_CLASS_KIND)
        default = next((name for name in classes if classes[name].is_default), "")
        new = {
            f"{pod.full_name}-{name}": default if named is None else named
            for name, named in pod.needs.ephemeral
        }
        yield from (self._attached(driver, handle) for driver, handle in pod.needs.disks)
        for name in claims_of(pod):
            claim = claims.get(name)
            if claim and claim.volume:
                yield self.attached(claim.volume)
            elif storage_class := classes.get(claim.storage_class if claim else new.get(name, "")):
                yield self._attached(storage_class.driver, name)
