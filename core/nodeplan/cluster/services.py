"""The Services that the API server itself calls: admission webhooks and aggregated APIs."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import field

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.kube import resources
from nodeplan.kube.node import Wire
from nodeplan.kube.selectors import LabelSelector, Selector


class Webhook(NamedTuple):
    name: str
    service: str
    """`namespace/name`. Empty for one that is called by URL."""
    fails_closed: bool
    judges_new_pods: bool
    namespaces: Selector
    objects: Selector
    has_conditions: bool
    """Whether `matchConditions` narrow it further."""


class _Reference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""


class _Target(Wire, frozen=True):
    """A webhook's `clientConfig`, and the spec of an APIService or a Service."""

    service: _Reference | None = None
    selector: dict[str, str] | None = None

    @property
    def service_name(self) -> str:
        return f"{self.service.namespace}/{self.service.name}" if self.service else ""


class _Rule(Wire, frozen=True):
    api_groups: frozenset[str] = frozenset()
    operations: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    scope: str = "*"

    @property
    def covers_new_pods(self) -> bool:
        wanted = (self.api_groups, ""), (self.operations, "CREATE"), (self.resources, "pods")
        return self.scope != "Cluster" and all(listed & {word, "*", "*/*"} for listed, word in wanted)


class _Webhook(Wire, frozen=True):
    name: str = ""
    client_config: _Target = field(default_factory=_Target)
    failure_policy: str = "Fail"
    rules: tuple[_Rule, ...] = ()
    namespace_selector: LabelSelector = field(default_factory=LabelSelector)
    object_selector: LabelSelector = field(default_factory=LabelSelector)
    match_conditions: tuple[Wire, ...] = ()


class _Object(Wire, frozen=True):
    metadata: Metadata
    spec: _Target = field(default_factory=_Target)
    webhooks: tuple[_Webhook, ...] | None = None


def _webhooks(configuration: _Object) -> tuple[Webhook, ...]:
    return tuple(
        Webhook(
            wire.name,
            wire.client_config.service_name,
            fails_closed=wire.failure_policy != "Ignore",
            judges_new_pods=any(rule.covers_new_pods for rule in wire.rules),
            namespaces=wire.namespace_selector.selector,
            objects=wire.object_selector.selector,
            has_conditions=bool(wire.match_conditions),
        )
        for wire in configuration.webhooks or ()
    )


WEBHOOK_KINDS = tuple(
    Kind(each, _Object, _webhooks) for each in (resources.VALIDATING_WEBHOOKS, resources.MUTATING_WEBHOOKS)
)
SERVICE_SELECTOR_KIND: Kind[Mapping[str, str]] = Kind(
    resources.SERVICES, _Object, lambda wire: wire.spec.selector or {}
)
API_SERVICE_KIND: Kind[str] = Kind(resources.API_SERVICES, _Object, lambda wire: wire.spec.service_name)
"""For each API, the Service that answers it. Empty for the API server's own."""
