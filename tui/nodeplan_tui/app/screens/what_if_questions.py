"""The dialogs in which a what-if question is changed."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nodeplan.kube.node import Node
from nodeplan.kube.scope import short_name
from nodeplan.kube.topology import instance_type_of, is_control_plane, pool_of, zone_of
from nodeplan.scheduling.analysis.question import MOST_ADDED, Addition
from nodeplan.text import counted, listed
from nodeplan_tui.app.screens.asking import Picker, Prompt, choice, node_offers, typed_path


class Going(NamedTuple):
    """The nodes that a question takes away."""

    names: tuple[str, ...] = ()
    words: str = "none"
    each: str = ""
    is_group: bool = False
    """Whether `words` name a zone or a pool."""
    is_of_cursor: bool = False
    within: str = ""
    """The `each` of the question that this was opened from."""

    @classmethod
    def in_turn(cls, each: str) -> "Going":
        return cls(words=f"each {each} in turn", each=each)


def going_picker(nodes: Mapping[str, Node], first: Going, current: Going) -> Picker[Going]:
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for by, group_of in (("zone", zone_of), ("pool", pool_of)):
        for node in sorted(nodes.values(), key=group_of):
            if name := group_of(node):
                groups[by, name].append(node.name)
    options = [
        *([first] if first.names else []),
        *map(Going.in_turn, (*dict.fromkeys(by for by, _ in groups), "node")),
        *(Going(tuple(names), " ".join(group), is_group=True) for group, names in groups.items()),
    ]
    items = [
        choice(each.words, each, counted(len(each.names), "node") if each.names else "") for each in options
    ]
    items.append(choice("none", Going(), "only the file and the Pending pods"))
    by_name = node_offers(nodes, lambda name: Going((name,), name))
    return Picker[Going]("Which nodes go?", items, start=current, otherwise=by_name)


def model_picker(nodes: Mapping[str, Node], fewest: Sequence[Addition]) -> Picker[str | Sequence[Addition]]:
    """Its answer is a node to copy, or the additions that were found to be enough."""
    models: dict[str, str] = {}
    for node in sorted(nodes.values(), key=lambda node: not node.is_schedulable):
        if not is_control_plane(node):
            kind = "  ".join(filter(None, [pool_of(node), instance_type_of(node), zone_of(node)]))
            models.setdefault(kind or "a node", node.name)
    items = [choice(kind, name, f"like {short_name(name)}") for kind, name in sorted(models.items())]
    if fewest:
        words = listed([f"{each.number:,} like {short_name(each.like)}" for each in fewest], 3)
        items.insert(0, choice("Enough for this answer", tuple(fewest), words))
    return Picker[str | Sequence[Addition]]("Add nodes like which?", items, otherwise=node_offers(nodes, str))


def count_prompt(like: str) -> Prompt[Sequence[Addition]]:
    def parse(text: str) -> Sequence[Addition]:
        if not (text.strip().isdecimal() and 0 < int(text) <= MOST_ADDED):
            raise ValueError(f"give a number from 1 to {MOST_ADDED:,}.")
        return [Addition(int(text), like)]

    return Prompt(f"How many like {short_name(like)}?", "A number of nodes.", parse, text="1")


def file_prompt(current: Path | None, beside: Path | None) -> Prompt[Path]:
    """A path that leads nowhere from the working folder is tried from `beside`, the inventory's."""
    folders = [Path(), *filter(None, [beside])]

    def parse(text: str) -> Path:
        path = typed_path(text)
        if found := [folder / path for folder in folders if os.path.exists(folder / path)]:  # noqa: PTH110
            return found[0]
        raise ValueError(f"there is no file or folder {path}.")

    def endings(word: str) -> Iterator[str]:
        for folder in folders:
            for ending in ("*.yaml", "*.yml", "*.json", "*/"):
                yield from sorted(glob.glob(glob.escape(word) + ending, root_dir=folder))  # noqa: PTH207

    example = "A file or folder of manifests, as from helm template or kustomize build."
    return Prompt("Propose", example, parse, text=str(current or ""), endings=endings)
