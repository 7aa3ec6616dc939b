"""The shape of one item of `releases`. Faults are reported in the order of the fields."""

import re
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema

from nodeplan.inventory.entries.nodes import Entry
from nodeplan.kube import syntax

_NUMBER = r"(0|[1-9][0-9]*)"
_PRE_RELEASE_PART = rf"({_NUMBER}|[0-9]*[-A-Za-z][-0-9A-Za-z]*)"
_EXACT_VERSION = re.compile(
    rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-{_PRE_RELEASE_PART}(\.{_PRE_RELEASE_PART})*)?"
    r"(\+[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*)?"
)
_CHART = re.compile(r"\w[-\w.]*(/\w[-\w.]*)*", re.ASCII)
_REPOSITORY = re.compile(r"(https|oci)://(?P<host>[^\s/]+)(/\S*)?")
_PIN = "Pin one exact version, such as 1.2.3."
_LONGEST_WAIT_MS = 24 * 60 * 60 * 1000


class ChartClass(StrEnum):
    DEFAULT = "default"
    ISTIO = "istio"

    @property
    def wait_timeout_ms(self) -> int:
        return 480_000 if self is ChartClass.ISTIO else 300_000


def not_blank(field: str) -> AfterValidator:
    def check(text: str) -> str:
        if not text.strip():
            raise ValueError(f"{field} is blank. Give it a value.")
        return text

    return AfterValidator(check)


def _check_chart(chart: str) -> str:
    if not _CHART.fullmatch(chart):
        raise ValueError(f"{chart!a} is not a chart's name. Give it as the repository lists it.")
    return chart


def _check_version(version: str) -> str:
    if version == "latest":
        raise ValueError(f"version 'latest' would change with the repository. {_PIN}")
    if version.startswith(tuple("^~><=")):
        raise ValueError(f"version {version!a} is a range. {_PIN}")
    if not _EXACT_VERSION.fullmatch(version):
        raise ValueError(f"version {version!a} is not a full MAJOR.MINOR.PATCH, so it may be a range. {_PIN}")
    return version


def _check_repository(repository: str) -> str:
    # Never quoted, since it may hold a password.
    if not repository.startswith(("https://", "oci://")):
        raise ValueError("repository must start with https:// or oci://. Give its address, not a local name.")
    address = _REPOSITORY.fullmatch(repository)
    if not address or not repository.isprintable():
        raise ValueError("repository is not an address: it needs a host, and has no spaces.")
    if "@" in address["host"]:
        raise ValueError(
            "repository holds a credential, which the process list would show. "
            "Use an oci:// repository after `helm registry login`."
        )
    return repository


def _check_namespace(namespace: str) -> str:
    if len(namespace) > 63 or "." in namespace:
        raise ValueError(f"{namespace!a} is not a valid namespace: use at most 63 characters, and no '.'.")
    return syntax.check_subdomain(namespace, "namespace")


def _check_selector(labels: dict[str, str]) -> dict[str, str]:
    if not labels:
        raise ValueError("namespace_selector is empty, so it would match every namespace. Give it a label.")
    return labels


def keys_of(path: str | None) -> tuple[str, ...]:
    """The keys of a path in the values; none for the top. Raises ValueError."""
    keys = () if path is None else tuple(path.split("."))
    if not all(key and key == key.strip() for key in keys):
        raise ValueError(f"{path!a} is not a path in the values. Write keys joined by '.', as in csi.plugin.")
    return keys


def _check_path(path: str) -> str:
    keys_of(path)
    return path


_Path = Annotated[str, AfterValidator(_check_path)]
_NamespaceLabels = dict[
    Annotated[str, AfterValidator(syntax.check_key)],
    Annotated[
        str, AfterValidator(syntax.check_value), WithJsonSchema({"type": ["string", "number", "boolean"]})
    ],
]


class ValueOptions(Entry):
    """The fields that decide what a chart is given."""

    values: dict[str, Any] = {}
    """Passed to the chart, and read as Helm reads a values file."""
    placement: Annotated[str, not_blank("placement")] | None = None
    """control-plane, bootstrap or a profile's name: adds nodeSelector and tolerations to the values."""
    placement_path: _Path | None = None
    """The mapping in the values that takes them, as in csi.plugin.controllerPlugin. By default the top."""
    restart_on_change: bool = False
    """Adds the hash of `values` as an annotation, so that a change restarts the pods."""
    restart_path: _Path = "podAnnotations"
    """The mapping in the values that takes that annotation."""
    daemon_set: bool = False
    """Declares that the chart has a DaemonSet, which is then kept off Fargate."""
    exclude_fargate: bool = True
    """Has effect only with daemon_set."""
    affinity_path: _Path = "affinity"
    """Where the chart reads its DaemonSet's affinity."""

    @property
    def excludes_fargate(self) -> bool:
        return self.daemon_set and self.exclude_fargate


class ReleaseEntry(ValueOptions):
    """A Helm release at an exact version."""

    chart: Annotated[str, not_blank("chart"), AfterValidator(_check_chart)]
    version: Annotated[str, not_blank("version"), AfterValidator(_check_version)]
    """MAJOR.MINOR.PATCH, never a range."""
    repository: Annotated[str, not_blank("repository"), AfterValidator(_check_repository)]
    """An https:// or oci:// address."""
    name: Annotated[str, not_blank("name")]
    release_name: str | None = None
    """The name that Helm knows it by. By default `name`."""
    namespace: Annotated[str, not_blank("namespace"), AfterValidator(_check_namespace)] | None = None
    """Helm does not create it."""
    namespace_selector: Annotated[_NamespaceLabels, AfterValidator(_check_selector)] | None = None
    """Instead of `namespace`: labels that exactly one namespace has."""
    chart_class: ChartClass = ChartClass.DEFAULT
    """Only selects the default timeout."""
    wait_timeout_ms: Annotated[int, Field(gt=0, le=_LONGEST_WAIT_MS)] | None = None
    """How long to wait until it is ready. By default 300000, or 480000 for istio."""
