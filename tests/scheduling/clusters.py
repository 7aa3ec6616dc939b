"""Small clusters for the simulation, and short ways to ask it."""

import asyncio

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.state import read_state
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.analysis.why import why
from nodeplan.scheduling.simulator.scenario import Loss
from tests.support.objects import node_object
from tests.support.played_mock import PlayedMock
from tests.support.workloads import container, pod_object

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def node(name, cpu="4", *, zone="", labels=None, taints=(), cordoned=False, more=None, **room):
    content = node_object(name, {HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {}), taints)
    room = {"cpu": cpu, "memory": "16Gi", "pods": "110"} | room | (more or {})
    content["status"] |= {"allocatable": room, "capacity": room}
    content["spec"]["unschedulable"] = cordoned
    return content


def pod(name, on="", cpu=None, *, app=None, owner=None, terminating=False, **spec):
    """Of the Deployment `app`, which is by default the name up to its first dash."""
    app = app or name.rpartition("/")[2].partition("-")[0]
    spec = ({"containers": [container(cpu=cpu)]} if cpu else {}) | ({} if on else {"phase": "Pending"}) | spec
    content = pod_object(
        name, on, owner=f"Deployment/{app}" if owner is None else owner, labels={"app": app}, **spec
    )
    if terminating:
        content["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    return content


def state_of(*objects, unreadable=()):
    backend = PlayedMock(objects, controllers=False)
    for resource in unreadable:
        backend.fail("list", Forbidden("not for you"), resource=resource)
    return asyncio.run(read_state(backend))


def room_of(*objects, lose=("a",), loss=Loss.DRAINED, unreadable=()):
    return WhatIf(state_of(*objects, unreadable=unreadable)).lose(lose, loss).room


def verdict(*objects, **options):
    return room_of(*objects, **options).verdict


def explained(*objects, **options):
    """The one Pending pod."""
    (found,) = why(state_of(*objects, **options))
    return found


def reasons(*objects):
    """Empty if the Pending pod fits."""
    return explained(*objects).reasons
