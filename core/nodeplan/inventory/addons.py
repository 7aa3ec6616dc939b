"""The `releases`, `tested_versions` and `subnets` of an inventory file."""

from collections.abc import Collection
from dataclasses import dataclass

from nodeplan.errors import Problem
from nodeplan.files.tree import Document
from nodeplan.inventory.entry import Entry


class AddonEntries(Entry):
    """Its fields join those of the cluster file."""


@dataclass(frozen=True, slots=True)
class Addons:
    warnings: tuple[Problem, ...] = ()


def read_addons(document: Document, profiles: Collection[str], problems: list[Problem]) -> Addons:
    return Addons()
