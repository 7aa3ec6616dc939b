"""From a checked entry to its settings, each with its file and line."""

from collections.abc import Iterator

from nodeplan.errors import Location, Problem
from nodeplan.files.tree import Document, is_null
from nodeplan.inventory.entries import truncation
from nodeplan.inventory.entries.nodes import AbsentEntry, SshEntry, ValuesEntry
from nodeplan.inventory.formats.file_set import FileSet
from nodeplan.inventory.model import is_record_key
from nodeplan.inventory.values import (
    NO_VALUES,
    NOTHING,
    Layer,
    Setting,
    Settings,
    Source,
    Values,
    Wanted,
    full_label_key,
)
from nodeplan.kube.node import Field

_CONDITIONS = (
    "not-ready unreachable unschedulable network-unavailable memory-pressure disk-pressure pid-pressure"
)
_CONDITION_TAINTS = {f"node.kubernetes.io/{name}" for name in _CONDITIONS.split()}

_Written = tuple[Field, str, str, int]
"""A field, a key as on a live node, a value and a line."""


def wanted_by(
    entry: ValuesEntry, body: Document, layer: Layer, name: str, label_prefix: str, files: FileSet
) -> Wanted:
    """Faults go to `files`."""
    files.problems.extend(truncation.blank_fields(body, "absent"))
    if not (entry.labels or entry.taints or entry.annotations or entry.absent):
        return NOTHING
    files.problems.extend(truncation.swallowed_sections(body))

    def settings(written: Iterator[_Written], *, is_absent: bool) -> Values:
        values: dict[Field, dict[str, Setting]] = {field: {} for field in NO_VALUES}
        for field, key, value, line in written:
            where = Location(body.file, line)
            if (first := values[field].get(key)) and not is_absent:
                message = f"the {field} {key} is already set on line {first.source.location.line}. Keep one."
                files.problems.append(Problem(where, message))
            if field is Field.ANNOTATION and is_record_key(key):
                files.problems.append(Problem(where, f"{key} is nodeplan's own record. Remove it here."))
            values[field][key] = Setting(value, Source(layer, name, where), (), is_absent)
        return values if any(values.values()) else NO_VALUES

    values = settings(_values(entry, body, label_prefix), is_absent=False)
    files.warnings.extend(_nulls(entry, body))
    if entry.absent is None:
        return Wanted(values)
    absent = settings(_absent_keys(entry.absent, body.at("absent"), label_prefix), is_absent=True)
    files.problems.extend(_contradictions(values, absent))
    files.warnings.extend(_kept_by_kubernetes(absent))
    return Wanted(values, absent)


def ssh_settings(entry: SshEntry | None, body: Document, layer: Layer, name: str) -> Settings:
    return {
        key: Setting(
            str(value).lower() if isinstance(value, bool) else str(value),
            Source(layer, name, body.at("ssh", key).location),
        )
        for key, value in entry or ()
        if value is not None
    }


def _values(entry: ValuesEntry, body: Document, label_prefix: str) -> Iterator[_Written]:
    written = body.content
    for key, value in entry.labels.items():
        yield Field.LABEL, full_label_key(key, label_prefix), value, written["labels"].lines[key]
    for index, taint in enumerate(entry.taints):
        yield Field.TAINT, f"{taint.key}:{taint.effect}", taint.value, written["taints"].lines[index]
    for key, value in entry.annotations.items():
        yield Field.ANNOTATION, key, value, written["annotations"].lines[key]


def _absent_keys(entry: AbsentEntry, body: Document, label_prefix: str) -> Iterator[_Written]:
    for field in Field:
        for index, key in enumerate(getattr(entry, field.plural)):
            live_key = full_label_key(key, label_prefix) if field is Field.LABEL else key
            yield field, live_key, "", body.at(field.plural, index).line


def _nulls(entry: ValuesEntry, body: Document) -> Iterator[Problem]:
    """To kubectl and Helm a null removes a key, so it may be meant that way here."""
    for section, values in (("labels", entry.labels), ("annotations", entry.annotations)):
        for key, value in values.items():
            if value and is_null(body.content[section][key]):
                yield Problem(
                    body.at(section, key).location,
                    f"{key} gets the text {value!r}. If that is meant, put it in quotes. "
                    f"To remove the key, write absent: {{{section}: [{key}]}}.",
                )


def _contradictions(values: Values, absent: Values) -> Iterator[Problem]:
    for field, settings in absent.items():
        for key in settings.keys() & values[field].keys():
            line = values[field][key].source.location.line
            message = f"the {field} {key} is listed as absent, and also set on line {line}. Keep one."
            yield Problem(settings[key].source.location, message)


def _kept_by_kubernetes(absent: Values) -> Iterator[Problem]:
    for key, setting in absent[Field.TAINT].items():
        if key.partition(":")[0] in _CONDITION_TAINTS:
            message = f"Kubernetes sets the taint {key} from the node's state, and will put it back."
            yield Problem(setting.source.location, message)
