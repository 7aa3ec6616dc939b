"""The options of `whatif` that say what comes first: nodes added or removed, and workloads proposed."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeplan.text import listed
from nodeplan_tui.cli.options import scope_of
from nodeplan_tui.cli.output import activity

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.pods import WorkloadKey
    from nodeplan.cluster.state import ClusterState
    from nodeplan.scheduling.analysis.question import Addition
    from nodeplan.scheduling.capacity.proposal import Proposal

_SCALE = re.compile(r"([^/=]+)/([^/=]+)/([^/=]+)=([0-9]{1,9})")
_SHORT_NAMES = {"deploy": "deployment", "sts": "statefulset", "rs": "replicaset"}


def additions_of(add: Sequence[int], like: Sequence[str], sizes: Sequence[str]) -> "list[Addition]":
    if len(add) != len(like):
        raise click.UsageError("--add and --like go together, as in: --add 2 --like worker-1")
    if sizes and len(sizes) != len(add):
        raise click.UsageError(
            "Give one --size for each --add N --like NODE, in their order. `--size same` keeps a node's own."
        )
    from nodeplan.scheduling.analysis.question import Addition
    from nodeplan.scheduling.capacity.sizes import parse_size

    try:
        parsed = [{} if text == "same" else parse_size(text) for text in sizes or ["same"] * len(add)]
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--size") from error
    return list(map(Addition, add, (name.removeprefix("node/") for name in like), parsed))


def removed_nodes(state: "ClusterState", without: Sequence[str]) -> dict[str, None]:
    """In order. What could be a node's name is taken for one."""
    removed: dict[str, None] = {}
    for text in without:
        name = text.removeprefix("node/")
        scope = scope_of([], [text]) if re.search("[=!<>(/]", name) else scope_of([name], [])
        removed |= dict.fromkeys(node.name for node in scope.live(state.nodes))
    return removed


def parse_scale(text: str) -> "tuple[WorkloadKey, int]":
    from nodeplan.cluster.pods import WorkloadKey
    from nodeplan.scheduling.capacity.proposal import MOST_REPLICAS, SCALED_KINDS

    if not (found := _SCALE.fullmatch(text)):
        message = f"{text!r} is not KIND/NAMESPACE/NAME=N. Write one such as deployment/shop/web=12."
        raise click.BadParameter(message, param_hint="--scale")
    word, namespace, name, count = found.groups()
    singular = _SHORT_NAMES.get(word.lower()) or word.lower().removesuffix(".apps").removesuffix("s")
    if not (kind := next((kind for kind in SCALED_KINDS if kind.lower() == singular), "")):
        raise click.BadParameter(
            f"{word!r} cannot be scaled. Use {listed(SCALED_KINDS)}.", param_hint="--scale"
        )
    if int(count) > MOST_REPLICAS:
        raise click.BadParameter(f"a cluster supports at most {MOST_REPLICAS:,} pods.", param_hint="--scale")
    return WorkloadKey(kind, namespace, name), int(count)


def read_with_proposal(
    access: "Access",
    files: Sequence[Path],
    namespace: str | None,
    replicas: "Mapping[WorkloadKey, int]",
    *,
    at_most: bool,
) -> "tuple[ClusterState, Target, Proposal]":
    """The files come first, so that a fault in them shows at once."""
    import asyncio

    from nodeplan.addons.manifests.proposing import read_asked_proposal, read_proposed_files
    from nodeplan.cluster.state import read_state

    manifests = read_proposed_files(files)

    async def read() -> "tuple[ClusterState, Target, Proposal]":
        async with access.open() as backend:
            state = await read_state(backend)
            proposal = await read_asked_proposal(
                backend, state, manifests, namespace, replicas, at_most=at_most
            )
            return state, backend.target, proposal

    with activity("Reading the cluster"):
        return asyncio.run(read())
