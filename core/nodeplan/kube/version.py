"""Kubernetes versions, such as `1.30`, `v1.31.2+k3s1` and `v1.29.0-eks-1-29-4`."""

import re
from typing import NamedTuple

_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})\b(?:\.([0-9]{1,9})\b)?(.*)", re.DOTALL)
_PRE_RELEASES = ("-alpha", "-beta", "-rc")
NEWEST_KNOWN = (1, 37)
"""The last release of Kubernetes whose rules for pods nodeplan has."""


class Version(NamedTuple):
    major: int
    minor: int
    patch: int | None = None
    suffix: str = ""
    """A pre-release or a vendor's build, with its `-` or `+`."""


def parse_version(text: str) -> Version:
    """Raises ValueError."""
    if not (found := _VERSION.fullmatch(text)):
        raise ValueError(f"{text[:60]!r} is not a version such as 1.30 or v1.30.2.")
    major, minor, patch, suffix = found.groups()
    return Version(int(major), int(minor), int(patch) if patch else None, suffix)


def release_of(text: str) -> tuple[int, int] | None:
    """The major and the minor version. None for what is no version."""
    found = _VERSION.fullmatch(text)
    return (int(found[1]), int(found[2])) if found else None


def version_sort_key(text: str) -> tuple[int, int, int, bool, str]:
    """Older first, and a pre-release before its release. What is no version comes before all."""
    try:
        major, minor, patch, suffix = parse_version(text)
    except ValueError:
        return -1, -1, -1, False, text
    padded = re.sub("[0-9]+", lambda number: number[0].zfill(12), suffix)
    return major, minor, patch or 0, not suffix.startswith(_PRE_RELEASES), padded
