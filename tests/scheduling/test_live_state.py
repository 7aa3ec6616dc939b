import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager

from nodeplan.cluster.backend.errors import Forbidden, Unavailable
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.live_state import LiveState
from nodeplan.cluster.state import read_state
from nodeplan.kube.resources import CRON_JOBS, PODS
from tests.scheduling.clusters import node, pod


@asynccontextmanager
async def following(backend):
    changed = asyncio.Event()
    live = LiveState(backend, changed.set, relist_seconds=0.01)
    task = asyncio.create_task(live.run())

    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():
                changed.clear()
                await changed.wait()

    try:
        await live.listed()
        yield live, until
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def test_after_any_changes_it_equals_a_fresh_list():
    backend, dice, names = MockBackend([node("a"), node("b")], controllers=False), random.Random(1), set()
    async with following(backend) as (live, until):
        for _ in range(300):
            name = f"web-{dice.randrange(12)}"
            if name in names and dice.random() < 0.3:
                backend.delete(PODS, name, "default")
                names.remove(name)
            else:
                phase = dice.choice(["Running", "Pending", "Succeeded"])
                backend.put(pod(name, dice.choice(["a", "b", ""]), dice.choice("123"), phase=phase))
                names.add(name)
        state = await read_state(backend)
        await until(lambda: live.snapshot(state.nodes).objects == state.objects)
        for name in "ab":
            held = [it for it in state.pods_on(name) if it.is_held]
            assert live.load(name).requests == sum(
                (Counter(dict(it.requests), pods=1) for it in held), Counter()
            )
        assert set(live.pending) == {it for it in state.pods if it.is_unscheduled}
        assert live.take_touched() == {"a", "b", ""}
        for name in names:
            backend.delete(PODS, name, "default")
        await until(lambda: not live.snapshot({}).pods)
        assert (live.load("a").requests, list(live.pods_on("a"))) == ({}, [])


async def test_without_the_right_to_watch_it_lists_and_what_it_cannot_list_is_named():
    backend = MockBackend([node("a")])
    backend.fail("watch", Forbidden("no watching"))
    backend.fail("list", Forbidden("no cron jobs"), resource=CRON_JOBS)
    async with following(backend) as (live, until):
        backend.put(pod("web", "a", "1"))
        await until(lambda: live.load("a").requests == {"cpu": 1000, "pods": 1})
        assert live.unread == live.snapshot({}).unread == {CRON_JOBS: "no cron jobs"}


async def test_a_broken_watch_makes_its_kind_unread_until_it_has_caught_up():
    backend = MockBackend([node("a"), pod("web", "a")], controllers=False)
    async with following(backend) as (live, until):
        for verb in ("watch", "list"):
            backend.fail(verb, Unavailable("down"), resource=PODS)
        await until(lambda: PODS in live.unread)
        assert not live.snapshot({}).has(PODS)
        backend.delete(PODS, "web", "default")
        backend.heal()
        await until(lambda: not live.unread)
        assert not live.pods_on("a")
