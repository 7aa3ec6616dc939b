"""Why the server refused an object. Only here are its words read, where its Status has no code."""

import re
from enum import Enum, auto
from typing import NamedTuple

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.kube.kinds import BUILT_IN_KINDS, dig, dig_list, dig_text

_WEBHOOK_IS_DOWN = re.compile(r"failed calling webhook|conversion webhook for .* failed")
_OWNER = re.compile(r'conflict with "(.*?)"')


class KindNotServed(NotFound):
    def __init__(self, manifest: Manifest) -> None:
        built_in = BUILT_IN_KINDS.get(manifest.group_kind)
        is_old = built_in and built_in.api_version != manifest.api_version
        fix = f"Write {built_in.api_version}" if built_in and is_old else "Check its spelling, or add its CRD"
        super().__init__(f"the cluster does not serve {manifest.kind} at {manifest.api_version}. {fix}.")


class Refusal(Enum):
    WEBHOOK_IS_DOWN = auto()
    UNKNOWN_TO_SERVER = auto()
    """The kind or a field, as is usual for a moment after a CRD was written."""
    OTHER = auto()

    @classmethod
    def of(cls, error: BackendError) -> "Refusal":
        if _WEBHOOK_IS_DOWN.search(str(error)):
            return cls.WEBHOOK_IS_DOWN
        is_unknown_path = isinstance(error, NotFound) and error.status.get("code") == 404
        is_unknown = is_unknown_path or "field not declared in schema" in str(error)
        return cls.UNKNOWN_TO_SERVER if is_unknown else cls.OTHER


class FieldConflict(NamedTuple):
    field: str
    manager: str
    owner: str
    """As in `owned by "kubectl" using v1`."""

    def __str__(self) -> str:
        return f"{self.field} ({self.owner})"


def field_conflicts(error: BackendError) -> list[FieldConflict]:
    return [
        FieldConflict(
            dig_text(cause, "field"), found[1] if found else "", text.replace("conflict with", "owned by")
        )
        for cause in dig_list(error.status, "details", "causes")
        if dig(cause, "reason") == "FieldManagerConflict"
        for text in [dig_text(cause, "message")]
        for found in [_OWNER.search(text)]
    ]


def names_in(error: BackendError) -> set[str]:
    """Of the objects that it may be about. Admission names a missing account or class only in its message."""
    return {dig_text(error.status, "details", "name"), *re.split(r'[\s"/,]+', str(error))}
