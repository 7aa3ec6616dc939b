"""The change that lets in all of a workload's Pending pods, and not only the first."""

from bisect import bisect_left
from collections.abc import Iterator

from msgspec.structs import replace

from nodeplan.scheduling.framework.filters import StaticFilter
from nodeplan.scheduling.framework.obstacles import Amount, Cause, FreeRoom, LowerRequest, smallest_change
from nodeplan.scheduling.framework.pod_to_place import PodToPlace
from nodeplan.scheduling.plugins.node_resources import ResourceFit
from nodeplan.scheduling.simulator.shortage import NearNode, nearest_nodes
from nodeplan.scheduling.snapshot.node_arrays import POD_COUNT, Numbers
from nodeplan.scheduling.snapshot.occupancy import Occupancy
from nodeplan.text import counted

_MOST_NODES = 3
"""A change to more nodes than this is no help as a sentence."""


def fix_for_all(to_place: PodToPlace, occupancy: Occupancy, count: int) -> str:
    """For `count` pods that are alike, of which no node takes any."""
    nearest = nearest_nodes(to_place, occupancy, _MOST_NODES, compared=200)
    if not nearest:
        return ""
    first = smallest_change(nearest[0].obstacles)
    if count == 1:
        return first
    if any(obstacle.new_node for obstacle in nearest[0].obstacles):
        return f"for each of the {count:,} pods, {first}"
    trial, left, changes = occupancy.fork(), count, list[str]()
    for near in nearest:
        is_far = any(each.new_node or each.effort > 3 for each in near.obstacles) and near is not nearest[0]
        if left and not is_far and (taken := _fill(to_place, trial, near, left)):
            left -= taken
            changes += _changes(to_place, trial, near)
    if left:
        sizes = (Amount(name, amount * left) for name, amount in to_place.pod.requests)
        total = " and ".join(map(str, sizes))
        pods = counted(left, "more pod" if changes else "pod")
        changes.append(f"add nodes for {pods}" + (total and f", with {total} in all"))
    ways = ("; and ".join(dict.fromkeys(changes)), _lower_request(to_place, occupancy, count))
    whom = "both" if count == 2 else f"all {count:,}"
    return f"for {whom} pods, {'; or else '.join(map(str, filter(None, ways)))}"


def _requests(to_place: PodToPlace) -> list[ResourceFit]:
    return [each for each in to_place.varying if isinstance(each, ResourceFit)]


def _fill(to_place: PodToPlace, trial: Occupancy, near: NearNode, wanted: int) -> int:
    """Puts on the node as many of the pods as it takes once its obstacles are gone, and says how many."""
    position = trial.nodes.positions[near.node]
    short = {obstacle.key for obstacle in near.obstacles if obstacle.cause is Cause.RESOURCE}
    emptied = trial.fork()
    for pod in trial.pods_on(position).values() if short else ():
        if pod.leaves_in_a_drain:
            emptied.remove(pod, position)
    most = min(int(emptied.free[fit.row, position]) // fit.amount for fit in _requests(to_place))
    between_pods = [each for each in to_place.varying if not isinstance(each, ResourceFit | StaticFilter)]
    for taken in range(most := max(min(most, wanted), 0)):
        if taken and any(each.refuses(trial)[position] for each in between_pods):
            return taken
        trial.add(replace(to_place.pod, uid=f"{near.node} {taken}"), position)
    return most


def _changes(to_place: PodToPlace, filled: Occupancy, near: NearNode) -> Iterator[str]:
    yield from (smallest_change([each]) for each in near.obstacles if each.cause is not Cause.RESOURCE)
    for fit in _requests(to_place):
        if (over := -int(filled.free[fit.row, filled.nodes.positions[near.node]])) > 0:
            if fit.row == POD_COUNT:
                yield f"move {counted(over, 'pod')} off {near.node}"
            else:
                yield str(FreeRoom(near.node, Amount(fit.resource, over)))


def _lower_request(to_place: PodToPlace, occupancy: Occupancy, count: int) -> LowerRequest | None:
    """The largest request of one resource with which all the pods fit as things are."""
    requests = _requests(to_place) if to_place.needs_only_resources else []
    free = occupancy.free[:, to_place.suitable].clip(0)
    for fit in (each for each in requests if each.row != POD_COUNT):
        others = (
            (
                free[[each.row for each in requests if each is not fit]].T
                // [each.amount for each in requests if each is not fit]
            )
            .min(axis=1)
            .clip(max=count)
        )

        def is_too_much(amount: int, row: int = fit.row, others: Numbers = others) -> bool:
            return int((free[row] // amount).clip(max=others).sum()) < count

        if most := bisect_left(range(1, fit.amount), True, key=is_too_much):
            return LowerRequest(
                Amount(fit.resource, most if fit.resource == "cpu" or most < 2**20 else most >> 20 << 20)
            )
    return None
