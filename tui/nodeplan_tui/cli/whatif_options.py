"""The options of `whatif` that say what comes first: nodes added or removed, and workloads proposed."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from nodeplan.errors import InputError, NodeplanError
from nodeplan.text import counted, listed
from nodeplan_tui.cli.options import scope_of
from nodeplan_tui.cli.output import activity

if TYPE_CHECKING:
    from nodeplan.cluster.backend.protocol import Target
    from nodeplan.cluster.connect import Access
    from nodeplan.cluster.pods import WorkloadKey
    from nodeplan.cluster.state import ClusterState
    from nodeplan.scheduling.capacity.proposal import Proposal
    from nodeplan.scheduling.simulator.scenario import Scenario

_SCALE = re.compile(r"([^/=]+)/([^/=]+)/([^/=]+)=([0-9]{1,9})")
_SHORT_NAMES = {"deploy": "deployment", "sts": "statefulset", "rs": "replicaset"}


class Addition(NamedTuple):
    number: int
    like: str
    size: Mapping[str, str]


def additions_of(add: Sequence[int], like: Sequence[str], sizes: Sequence[str]) -> list[Addition]:
    if len(add) != len(like):
        raise click.UsageError("--add and --like go together, as in: --add 2 --like worker-1")
    if sizes and len(sizes) != len(add):
        raise click.UsageError(
            "Give one --size for each --add N --like NODE, in their order. `--size same` keeps a node's own."
        )
    from nodeplan.scheduling.capacity.sizes import parse_size

    try:
        parsed = [{} if text == "same" else parse_size(text) for text in sizes or ["same"] * len(add)]
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--size") from error
    return list(map(Addition, add, like, parsed))


def adding(state: "ClusterState", additions: Sequence[Addition]) -> "tuple[Scenario, str]":
    """With words for them, such as `2 more nodes like web-1`."""
    from nodeplan.kube.scope import Scope
    from nodeplan.scheduling.capacity.sizes import resized
    from nodeplan.scheduling.simulator.scenario import Scenario

    scenario, words = Scenario(), []
    for number, like, size in additions:
        (model,) = Scope((like.removeprefix("node/"),)).live(state.nodes)
        taken = {*state.nodes, *(new.node.name for new in scenario.added)}
        scenario |= Scenario.adding(number, resized(model, size) if size else model, taken)
        spelled = ",".join(map("=".join, size.items()))
        words.append(f"{counted(number, 'more node')} like {model.name}{spelled and f' ({spelled})'}")
    return scenario, " and ".join(words)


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
    from dataclasses import replace

    from nodeplan.addons.manifests.proposing import (
        bearing_on_pods,
        problems_of,
        read_proposal,
        with_admission,
    )
    from nodeplan.addons.manifests.reading import read_manifests
    from nodeplan.cluster.state import read_state

    manifests = read_manifests(files)
    if problems := list(problems_of(manifests)):
        raise InputError(problems)

    async def read() -> "tuple[ClusterState, Target, Proposal]":
        async with access.open() as backend:
            state = await read_state(backend)
            proposal = await read_proposal(
                backend, bearing_on_pods(manifests, namespace or backend.target.namespace)
            )
            proposal = replace(proposal, replicas={**proposal.replicas, **replicas}, at_most=at_most)
            return state, backend.target, await with_admission(backend, proposal)

    with activity("Reading the cluster"):
        state, target, proposal = asyncio.run(read())
    if not (proposal.counts(state) or proposal.unknown):
        raise NodeplanError(
            "The manifests hold no workload that starts pods, so there is nothing to place."
            if files
            else "No HorizontalPodAutoscaler scales a Deployment, a StatefulSet or a ReplicaSet."
        )
    return state, target, proposal
