"""Profiles, and what they inherit through `extends`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from graphlib import CycleError, TopologicalSorter

from nodeplan.errors import Location, Problem
from nodeplan.inventory.values import NO_VALUES, NOTHING, Settings, Values, Wanted, overlay

MOST_ANCESTORS = 1000


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    location: Location
    values: Values
    """With those that it inherits. So is `absent`."""
    display_name: str = ""
    description: str = ""
    expected_nodes: str = ""
    """How many nodes should have it, as `3` or `1 to 5`, where the file says so."""
    absent: Values = field(default_factory=lambda: NO_VALUES)
    extends: tuple[str, ...] = ()
    """As written."""
    ancestors: tuple[str, ...] = ()
    """All that it inherits from, each once, the weakest first."""

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.values, self.absent)

    @property
    def own(self) -> Wanted:
        """The profile's values without those that it inherits."""

        def written_here(settings: Settings) -> Settings:
            return {
                key: setting._replace(overrode=())
                for key, setting in settings.items()
                if setting.source.name == self.name
            }

        return Wanted(*({kind: written_here(part[kind]) for kind in part} for part in self.wanted))


def added_by(profile: Profile, below: Iterable[Profile], profiles: Mapping[str, Profile]) -> Wanted:
    """What a profile asks on top of others. An ancestor that those have brought already counts only there."""
    reached = {name for other in below for name in (*other.ancestors, other.name)}
    line = (*profile.ancestors, profile.name)
    if reached.isdisjoint(line):
        return profile.wanted
    return reduce(overlay, (profiles[name].own for name in line if name not in reached), NOTHING)


def with_inherited(
    written: Mapping[str, Profile], places: Mapping[str, Location], problems: list[Problem]
) -> dict[str, Profile]:
    """`places` has the line of each `extends`. A parent that is not there is skipped."""
    parents = {
        name: [each for each in profile.extends if each in written] for name, profile in written.items()
    }
    profiles = dict(written)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"profiles extend each other in a cycle: {' -> '.join(cycle)}. Remove one of these links."
        problems.append(Problem(places[cycle[0]], message))
        return profiles
    for name in filter(parents.get, order):
        lines = ((*profiles[parent].ancestors, parent) for parent in parents[name])
        ancestors = tuple(dict.fromkeys(ancestor for line in lines for ancestor in line))
        if len(ancestors) > MOST_ANCESTORS:
            message = (
                f"the profile {name!r} inherits from more than the limit of {MOST_ANCESTORS:,} profiles."
            )
            problems.append(Problem(places[name], message))
            break
        # The first parent already holds the start of the line, merged.
        first = profiles[parents[name][0]]
        wanted = first.wanted
        for each in (*ancestors[len(first.ancestors) + 1 :], name):
            wanted = overlay(wanted, written[each].wanted)
        profiles[name] = replace(
            written[name], values=wanted.values, absent=wanted.absent, ancestors=ancestors
        )
    return profiles
