"""Declared values as outline items, each with its source."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.values import Layer, Setting, Values
from nodeplan.kube.node import Field, Node
from nodeplan.scheduling.analysis.fit import fit
from nodeplan.text import counted
from nodeplan_tui.app.panes.styles import place, shortened, yaml_items
from nodeplan_tui.render.document import Item, Line, Span, Tone, branch


def pair(field: Field, key: str, value: str) -> Line:
    name = key.partition(":")[0]
    return [(name, Tone.KEY), (shortened(field.spell(key, value).removeprefix(name)), Tone.PLAIN)]


def setting_items(
    line: Line, key: object, setting: Setting, source: Callable[[Setting], str]
) -> Iterator[Item]:
    yield Item(line, str(key), [(source(setting), Tone.MUTED)], subject=setting.source.location)
    for beaten in setting.overrode:
        was = "<absent>" if beaten.is_absent else shortened(beaten.value) or "<empty>"
        overrode = [(f"    overrides {was}", Tone.CAUTION)]
        yield Item(
            overrode, (key, beaten.source), [(source(beaten), Tone.MUTED)], subject=beaten.source.location
        )


def layer_and_place(setting: Setting, own_profile: str = "") -> str:
    """A node's own profile goes unnamed: it stands at the top of the pane."""
    source = setting.source
    is_own = source.layer is Layer.PROFILE and source.name == own_profile
    return f"{source.layer if is_own else source} · {place(source.location)}"


def values_items(
    values: Values, source: Callable[[Setting], str], mark: Callable[[Field, str], Span]
) -> Iterator[Item]:
    for field, settings in values.items():
        yield from branch(
            field.plural.capitalize(),
            (
                item
                for key, it in settings.items()
                for item in setting_items([mark(field, key), *pair(field, key, it.value)], key, it, source)
            ),
        )


def absent_items(
    absent: Values, source: Callable[[Setting], str], mark: Callable[[Field, str], Span]
) -> Iterator[Item]:
    def items() -> Iterator[Item]:
        for field, settings in absent.items():
            for key, setting in settings.items():
                line = [mark(field, key), (f"{field} ", Tone.MUTED), (key, Tone.KEY)]
                yield from setting_items(line, (field, key), setting, source)

    yield from branch("Absent", items())


def ancestor_items(profile: Profile, inventory: Inventory, indent: str = "") -> Iterator[Item]:
    """The strongest first."""
    for name in reversed(profile.ancestors):
        where = inventory.profiles[name].location
        line = [(f"{indent}extends ", Tone.MUTED), (name, Tone.PLAIN)]
        yield Item(line, (profile.name, name), [(place(where), Tone.MUTED)], subject=where)


def name_items(names: Collection[str]) -> Iterator[Item]:
    return (Item([(name, Tone.PLAIN)]) for name in sorted(names))


def placement_item(profile: Profile, nodes: Collection[Node]) -> Item:
    """Worked out only when it is opened, since it asks every node."""

    def details() -> Iterator[Item]:
        from nodeplan.addons.helm.placement import profile_placement

        placement = profile_placement(profile)
        yield from yaml_items(dump_yaml(placement))
        found = fit(placement, nodes)
        accepting = [(f"{counted(len(found.accepted), 'node')} would accept such a pod now", Tone.GOOD)]
        yield Item(accepting, "accepted", children=partial(name_items, found.accepted))
        for reason, names in found.refused.items():
            refusing = [(f"{len(names):,} would not: {reason}", Tone.MUTED)]
            yield Item(refusing, reason, children=partial(name_items, names))

    return Item([(f"Placing a pod on {profile.name}", Tone.HEADING)], children=details)
