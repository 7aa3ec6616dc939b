"""The workloads that others depend on, and the webhooks that refuse new pods while they are down."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from nodeplan.cluster.namespaces import NAME_LABEL, NAMESPACE_LABELS_KIND
from nodeplan.cluster.pods import Pod, WorkloadKey
from nodeplan.cluster.replicas import is_starting
from nodeplan.cluster.services import API_SERVICE_KIND, SERVICE_SELECTOR_KIND, WEBHOOK_KINDS, Webhook
from nodeplan.cluster.state import ClusterState
from nodeplan.kube.resources import API_SERVICES, NAMESPACES, SERVICES
from nodeplan.scheduling.findings.disruption import Disruption, why
from nodeplan.scheduling.findings.model import FindingCause

_DNS_LABELS = {("k8s-app", "kube-dns"), ("dns.operator.openshift.io/daemonset-dns", "default")}


class Dependents:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._closed = [hook for hook in state.webhooks if hook.fails_closed and hook.service]
        services = {hook.service for hook in self._closed} | set(
            filter(None, state.of(API_SERVICE_KIND).values())
        )
        selectors = state.of(SERVICE_SELECTOR_KIND)
        wanted = defaultdict(list)
        for service in services:
            if selector := selectors.get(service):
                wanted[service.partition("/")[0]].append((service, set(selector.items())))
        self._endpoints: dict[str, list[Pod]] = defaultdict(list)
        for key, pods in state.replicas.pods.items():
            for service, labels in wanted.get(key.namespace, ()):
                self._endpoints[service] += (pod for pod in pods if labels.issubset(pod.labels))

    @cached_property
    def needed_as(self) -> Mapping[WorkloadKey, str]:
        """For each workload that others depend on, what it is to them."""
        roles = {
            pod.workload: f"the webhook {hook.name}"
            for hook in self._closed
            for pod in self._endpoints[hook.service]
        }
        for name, service in self._state.of(API_SERVICE_KIND).items():
            roles |= {pod.workload: f"the API {name}" for pod in self._endpoints[service]}
        for key, pods in self._state.replicas.pods.items():
            if not _DNS_LABELS.isdisjoint(pods[0].labels):
                roles[key] = "cluster DNS"
        return roles

    def not_checked(self) -> Iterator[str]:
        unread = self._state.unread
        if kinds := [
            kind for kind in (*(each.resource for each in WEBHOOK_KINDS), SERVICES) if kind in unread
        ]:
            kind = kinds[0]
            yield f"Admission webhooks are not checked, as {kind.plural} cannot be read: {unread[kind]}"
        if API_SERVICES in unread:
            yield f"Aggregated APIs are not recognised, as apiservices cannot be read: {unread[API_SERVICES]}"

    def refuse_replacements(
        self, disruptions: Mapping[WorkloadKey, Disruption], stopped: Collection[str]
    ) -> bool:
        """Marks the pods that a silent webhook refuses, and says if any is. `stopped` has the dead nodes."""
        silent = [
            hook
            for hook in self._closed
            if hook.judges_new_pods and self._falls_silent(hook, disruptions, stopped)
        ]
        # A webhook comes back once one of its pods can be created, which may in turn let in another's.
        while back := [hook for hook in silent if self._comes_back(hook, silent, disruptions)]:
            silent = [hook for hook in silent if hook not in back]
        for hook in silent:
            own = {pod.workload for pod in self._endpoints[hook.service]}
            for each in disruptions.values():
                for pod in (pod for pod in each.leaving if pod.controller and self._covers(hook, pod)):
                    self._refuse(hook, each, pod, is_own=each.key in own)
        return bool(silent)

    def _refuse(self, hook: Webhook, each: Disruption, pod: Pod, *, is_own: bool) -> None:
        whom = "its own replacement" if is_own else "new pods"
        if self._is_in_doubt(hook):
            message = f"With no ready pod, webhook {hook.name} may refuse {whom}"
            each.doubt = why(FindingCause.WEBHOOK, message)
        else:
            fix = "Exempt its own pods from the webhook" if is_own else ""
            message = f"With no ready pod, webhook {hook.name} refuses {whom}"
            # A ReplicaSet asks at once, which may be before the webhook's last pod is evicted.
            may_slip = (
                bool(each.evicted) and pod.controller_kind == "ReplicaSet" and (not is_own or each.ready > 1)
            )
            each.stuck.setdefault(pod.uid, why(FindingCause.WEBHOOK, message, fix, is_certain=not may_slip))

    def _is_in_doubt(self, hook: Webhook) -> bool:
        needs_labels = hook.namespaces.keys - {NAME_LABEL} and not self._state.has(NAMESPACES)
        return hook.has_conditions or bool(needs_labels)

    def _falls_silent(
        self, hook: Webhook, disruptions: Mapping[WorkloadKey, Disruption], stopped: Collection[str]
    ) -> bool:
        for pod in (endpoints := self._endpoints[hook.service]):
            each = disruptions.get(pod.workload)
            goes = each and not each.spared and any(other.name == pod.name for other in each.leaving)
            if (pod.ready or is_starting(pod)) and not (goes or pod.node in stopped):
                return False
        return bool(endpoints)

    def _comes_back(
        self, hook: Webhook, silent: Collection[Webhook], disruptions: Mapping[WorkloadKey, Disruption]
    ) -> bool:
        return any(
            pod.ready
            and pod.controller
            and pod.uid not in each.stuck
            and not any(self._covers(other, pod) for other in silent)
            for pod in self._endpoints[hook.service]
            if (each := disruptions.get(pod.workload))
        )

    def _covers(self, hook: Webhook, pod: Pod) -> bool:
        labels = {**self._state.of(NAMESPACE_LABELS_KIND).get(pod.namespace, {}), NAME_LABEL: pod.namespace}
        needs_labels = hook.namespaces.keys - {NAME_LABEL} and not self._state.has(NAMESPACES)
        return bool(needs_labels or hook.namespaces.matches(labels)) and hook.objects.matches(
            dict(pod.labels)
        )
