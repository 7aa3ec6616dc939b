"""The options that shape a plan, and those that shape its apply."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from nodeplan.kube.duration import parse_duration
from nodeplan_tui.cli.options import (
    bundle,
    dry_run_option,
    node_option,
    reason_option,
    require_room_option,
    scope_of,
    selector_option,
)

if TYPE_CHECKING:
    from nodeplan.plan.build.builder import PlanOptions
    from nodeplan.plan.execute.executor import ApplyOptions


class Seconds(click.ParamType):  # type: ignore[type-arg]
    """A number, or a duration as kubectl takes it."""

    name = "seconds"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _plan_options(
    node: Sequence[str],
    selector: Sequence[str],
    only: Sequence[str],
    adopt: bool,
    prune_orphans: bool,
    force_conflicts: bool,
) -> "PlanOptions":
    from nodeplan.plan.build.builder import PlanOptions
    from nodeplan.plan.build.parts import Part
    from nodeplan.steps import PartOptions

    parts = tuple(map(Part, only))
    return PlanOptions(scope_of(node, selector), parts, adopt, prune_orphans, PartOptions(force_conflicts))


adopt_option = click.option(
    "--adopt", is_flag=True, help="Own declared keys that already have the right value."
)
prune_orphans_option = click.option(
    "--prune-orphans", is_flag=True, help="Remove what nodeplan set on nodes that the inventory has dropped."
)
force_conflicts_option = click.option(
    "--force-conflicts", is_flag=True, help="Take over manifest fields that another manager owns."
)
plan_options = bundle(
    "planning",
    _plan_options,
    [
        selector_option,
        node_option,
        click.option(
            "--only",
            type=click.Choice(["nodes", "manifests", "releases", "subnets"]),
            multiple=True,
            help="Only this part. Can be repeated. With -l or --node, the default is nodes.",
        ),
        adopt_option,
        prune_orphans_option,
        force_conflicts_option,
    ],
)


def _apply_options(
    dry_run: bool,
    allow_disruption: bool,
    require_room: bool,
    reason: str,
    batch: int | None,
    pause: float,
    concurrency: int | None,
) -> "ApplyOptions":
    from nodeplan.plan.execute.batches import DEFAULT_CONCURRENCY, Rollout
    from nodeplan.plan.execute.executor import ApplyOptions

    batching = Rollout(concurrency or DEFAULT_CONCURRENCY, batch, pause, widens=concurrency is None)
    return ApplyOptions(dry_run, allow_disruption, require_room, batching, reason=reason)


concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Nodes written at once.  [default: 32 or more]",
)
apply_options = bundle(
    "applying",
    _apply_options,
    [
        dry_run_option,
        click.option(
            "--allow-disruption", is_flag=True, help="Go on although pods would or might be harmed."
        ),
        require_room_option,
        reason_option,
        click.option(
            "--batch",
            type=click.IntRange(1),
            metavar="N",
            help="N nodes at a time; stop at the first failure.",
        ),
        click.option("--pause", type=Seconds(), default=0, help="Between batches."),
        concurrency_option,
    ],
)
