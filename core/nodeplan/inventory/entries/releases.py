"""The Helm releases that an inventory declares: their entries, checked and resolved."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema

from nodeplan.errors import Location, Problem
from nodeplan.files.scalars import colliding_keys, typed
from nodeplan.files.tree import Document, Plain, YamlMap, is_null
from nodeplan.files.validation import validated
from nodeplan.inventory.entries.nodes import Entry
from nodeplan.kube import syntax
from nodeplan.kube.syntax import check_subdomain
from nodeplan.text import suggestion

# The shape of one item of `releases`. Faults are reported in the order of the fields.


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


CONTROL_PLANE = "control-plane"
BOOTSTRAP = "bootstrap"
BUILT_IN_PLACEMENTS = (CONTROL_PLANE, BOOTSTRAP)

KeyPath = tuple[str, ...]

_LONGEST_RELEASE_NAME = 53
_NOT_FINITE = {".nan", ".inf", "+.inf", "-.inf"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Release:
    name: str
    release_name: str
    location: Location
    chart: str
    version: str
    repository: str
    namespace: str
    """Empty where `namespace_selector` finds it."""
    namespace_selector: Mapping[str, str]
    values: Mapping[str, Any] = field(repr=False)
    """As declared, without what nodeplan adds. They may hold secrets."""
    wait_timeout_ms: int
    placement: str
    placement_path: KeyPath
    restart_path: KeyPath
    """Empty without `restart_on_change`."""
    affinity_path: KeyPath
    """Empty unless the Fargate exclusion applies."""

    @property
    def wait_seconds(self) -> int:
        return -(-self.wait_timeout_ms // 1000)


def read_release(body: Document, profiles: Collection[str], problems: list[Problem]) -> Release | None:
    """The release, or None after adding every fault to `problems`."""
    entry = validated(ReleaseEntry, body, problems)
    if not isinstance(body.content, YamlMap):
        return None
    # Checked by themselves if need be, so that a fault in another field hides none of theirs.
    own_fields = {name: value for name, value in body.content.items() if name in ValueOptions.model_fields}
    options = entry or validated(ValueOptions, body._replace(content=own_fields), [])
    faults = [
        *(_option_faults(options, body, profiles) if options else ()),
        *_name_faults(body),
        *_namespace_faults(body),
        *_value_faults(body.at("values")),
    ]
    problems += faults
    return _release(entry, body) if entry and not faults else None


def declared_twice(releases: Iterable[Release]) -> Iterator[Problem]:
    first: dict[object, Release] = {}
    for release in releases:
        identity = release.namespace, frozenset(release.namespace_selector.items()), release.release_name
        if (other := first.setdefault(identity, release)) is not release:
            yield Problem(
                release.location,
                f"the release {release.release_name!r} is already declared for the same namespace at "
                f"{other.location}. Keep one, or change a release_name.",
            )


def untested(releases: Iterable[Release], tested: Mapping[str, Sequence[str]]) -> Iterator[Problem]:
    for release in releases:
        versions = tested.get(release.chart, ())
        if release.version not in versions:
            others = f", which lists {', '.join(versions)}" if versions else ""
            message = f"{release.chart} {release.version} is not in tested_versions{others}."
            yield Problem(release.location, message)


def unknown_placement(name: str, profiles: Iterable[str]) -> str:
    hint = suggestion(name, [*BUILT_IN_PLACEMENTS, *profiles])
    return f"unknown placement {name!r}: use {CONTROL_PLANE}, {BOOTSTRAP} or a profile's name.{hint}"


def _release(entry: ReleaseEntry, body: Document) -> Release:
    return Release(
        name=entry.name,
        release_name=entry.release_name or entry.name,
        location=body.location,
        chart=entry.chart,
        version=entry.version,
        repository=entry.repository,
        namespace=entry.namespace or "",
        namespace_selector=entry.namespace_selector or {},
        values=typed(body.at("values").content) or {},
        wait_timeout_ms=entry.wait_timeout_ms or entry.chart_class.wait_timeout_ms,
        placement=entry.placement or "",
        placement_path=keys_of(entry.placement_path),
        restart_path=keys_of(entry.restart_path) if entry.restart_on_change else (),
        affinity_path=keys_of(entry.affinity_path) if entry.excludes_fargate else (),
    )


def _option_faults(options: ValueOptions, body: Document, profiles: Collection[str]) -> Iterator[Problem]:
    values = body.at("values")
    if options.excludes_fargate:
        path = keys_of(options.affinity_path)
        if (affinity := values.at(*path)).content is not None:
            yield Problem(
                affinity.location,
                f"values already has {options.affinity_path}, which the Fargate exclusion would replace. "
                "Merge the exclusion into it by hand, or go without: for either, set exclude_fargate: false.",
            )
        yield from _obstacles(values, path[:-1], dict, "affinity_path")
    if options.restart_on_change:
        yield from _obstacles(values, keys_of(options.restart_path), dict, "restart_on_change")
    if options.placement:
        if options.placement not in (*BUILT_IN_PLACEMENTS, *profiles):
            yield Problem(body.at("placement").location, unknown_placement(options.placement, profiles))
        path = keys_of(options.placement_path)
        yield from _obstacles(values, (*path, "nodeSelector"), dict, "placement")
        yield from _obstacles(values, (*path, "tolerations"), list, "placement")
    for name, switch in (
        ("placement_path", "placement"),
        ("restart_path", "restart_on_change"),
        ("affinity_path", "daemon_set"),
    ):
        if name in options.model_fields_set and switch not in options.model_fields_set:
            yield Problem(body.at(name).location, f"{name} does nothing without {switch}. Add that too.")


def _obstacles(values: Document, path: KeyPath, shape: type, option: str) -> Iterator[Problem]:
    """What nodeplan would have to overwrite to add to the mapping or list at that path."""
    for depth in range(1, len(path) + 1):
        found, needed = values.at(*path[:depth]), shape if depth == len(path) else dict
        if not is_null(found.content) and not isinstance(found.content, needed):
            noun = "a list" if needed is list else "a mapping"
            message = f"values.{'.'.join(path[:depth])} must be {noun}, since {option} adds to it."
            yield Problem(found.location, message)


def _name_faults(body: Document) -> Iterator[Problem]:
    is_given = "release_name" in body.content
    name = body.at("release_name" if is_given else "name")
    if not isinstance(name.content, str):
        return
    if not name.content.strip() or (is_given and is_null(name.content)):
        if is_given:
            yield Problem(name.location, "release_name is blank. Give it a value, or remove it to use name.")
    elif not _is_release_name(name.content):
        yield Problem(
            name.location,
            f"{name.content[:80]!a} is not a valid release name: use at most {_LONGEST_RELEASE_NAME} "
            "lower-case letters, digits, '-' and '.', and start and end each part with a letter or digit.",
        )


def _is_release_name(name: str) -> bool:
    try:
        return len(check_subdomain(name, "release name")) <= _LONGEST_RELEASE_NAME
    except ValueError:
        return False


def _namespace_faults(body: Document) -> Iterator[Problem]:
    name, selector = body.at("namespace"), body.at("namespace_selector")
    if is_null(name.content) and is_null(selector.content):
        yield Problem(name.location, "a release needs a namespace or a namespace_selector.")
    elif not is_null(name.content) and not is_null(selector.content):
        yield Problem(selector.location, "give namespace or namespace_selector, not both.")


def _value_faults(values: Document) -> Iterator[Problem]:
    """What JSON, and so Helm, cannot hold."""
    content = values.content
    if type(content) is Plain and content.lower() in _NOT_FINITE:
        yield Problem(values.location, f"Helm takes no {content} as a value. For text, put it in quotes.")
    for item in values.items():
        yield from _value_faults(item)
    if isinstance(content, YamlMap):
        for first, key in colliding_keys(content):
            message = f"to Helm, {first!r} and {key!r} are the same key. Put them in quotes."
            yield Problem(values.at(key).location, message)
        for key in content:
            yield from _value_faults(values.at(key))
