"""The `releases`, `tested_versions` and `subnets` of an inventory file."""

from collections.abc import Collection, Iterator, Sequence

from pydantic import SkipValidation

from nodeplan.errors import Problem
from nodeplan.files.tree import Document, YamlMap
from nodeplan.files.validation import validated
from nodeplan.inventory.entries.nodes import Entry
from nodeplan.inventory.entries.releases import (
    BUILT_IN_PLACEMENTS,
    Release,
    ReleaseEntry,
    declared_twice,
    read_release,
    untested,
)
from nodeplan.inventory.entries.subnets import SubnetsEntry, read_subnets, subnet_warnings
from nodeplan.inventory.model import Addons


class AddonEntries(Entry):
    """The add-ons' fields, which join those of the cluster file."""

    releases: list[SkipValidation[ReleaseEntry]] = []
    """Helm releases, installed last, in this order."""
    tested_versions: dict[str, list[str]] = {}
    """The versions that you have tested, by chart. Any other gives a warning."""
    subnets: SkipValidation[SubnetsEntry | None] = None


def read_addons(document: Document, profiles: Collection[str], problems: list[Problem]) -> Addons:
    """The shape of `AddonEntries` itself is checked with the rest of the cluster file."""
    # A profile that has a fault of its own is still a known name.
    written = document.at("profiles").content
    names = [*profiles, *(written if isinstance(written, YamlMap) else ())]
    read = [read_release(body, names, problems) for body in document.at("releases").items()]
    releases = tuple(filter(None, read))
    problems += declared_twice(releases)
    subnets = read_subnets(document.at("subnets"), problems)
    table = {"tested_versions": document.at("tested_versions").content}
    entries = validated(AddonEntries, document._replace(content=table), []) if releases else None
    warnings = (
        *untested(releases, entries.tested_versions if entries else {}),
        *_hidden_profiles(releases, profiles),
        *(subnet_warnings(subnets, document.at("subnets")) if subnets else ()),
    )
    return Addons(releases, subnets, warnings)


def _hidden_profiles(releases: Sequence[Release], profiles: Collection[str]) -> Iterator[Problem]:
    for release in releases:
        if release.placement in BUILT_IN_PLACEMENTS and release.placement in profiles:
            yield Problem(
                release.location,
                f"placement {release.placement} is the built-in one. To use the profile, rename it.",
            )
