import random
from collections import Counter

import pytest

from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.operations.roll.preview import preview_roll
from nodeplan.operations.roll.settings import RollSettings, most_unavailable
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.journal import Journal
from nodeplan.scheduling.simulator.room import Verdict
from tests.support.objects import node_object
from tests.support.rolling import ZONE
from tests.support.workloads import budget_object, deployment_object, pod_object

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def nodes(names, labels=None, **more):
    return [node_object(name, labels, **more) for name in names]


def cordoned(name):
    return node_object(name) | {"spec": {"unschedulable": True}}


def app(name, places, cpu=0, **spec):
    spec["containers"] = [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]
    pods = [
        pod_object(f"{name}-{number}", node, owner=f"Deployment/{name}", labels={"app": name}, **spec)
        for number, node in enumerate(places)
    ]
    return [deployment_object(name, len(pods), **spec), *pods]


def budget(name, replicas, spare):
    return budget_object(name, {"app": name}, allowed=spare, desired=replicas - spare)


async def preview(objects, names="", most="100%", **settings):
    listing = await read_node_listing(MockBackend(objects))
    return await preview_roll(
        Scope(tuple(names)), listing, RollSettings(most, **settings), None, Journal().state_folder
    )


@pytest.mark.parametrize(
    ("objects", "names", "most", "expected"),
    [
        (nodes("abc"), "", "2", "ab:max_unavailable c:last"),
        (nodes("abcde"), "abc", "50%", "a:max_unavailable b:max_unavailable c:last"),
        (nodes("ac", {ZONE: "x"}) + nodes("b", {ZONE: "y"}), "abc", "3", "ac:zone b:last"),
        (nodes("ab", CONTROL_PLANE) + nodes("c"), "", "3", "ac:control_plane b:last"),
        (nodes("abc") + nodes("z", ready=False), "abc", "3", "ab:max_unavailable c:last"),
        (nodes("ab") + nodes("z", ready=False), "", "1", "z:max_unavailable a:max_unavailable b:last"),
        ([*nodes("abc"), cordoned("z")], "abc", "3", "ab:max_unavailable c:last"),
        ([*nodes("ab"), cordoned("z")], "ab", "1", "a:max_unavailable b:last"),
        ([*nodes("abcz"), *app("web", "abcz"), budget("web", 4, 2)], "abc", "3", "ab:budget c:last"),
        ([*nodes("abz"), *app("web", "ab")], "ab", "2", "a:replicas b:last"),
        ([*nodes("abz"), *app("x", "a", 40), *app("y", "b", 40)], "ab", "2", "a:room b:last"),
    ],
)
async def test_each_rule_sizes_a_wave_and_is_named(objects, names, most, expected):
    found = await preview(objects, names, most)
    assert " ".join(f"{''.join(it.nodes)}:{it.why.limit}" for it in found.waves) == expected
    assert not found.refusal


@pytest.mark.parametrize(
    ("objects", "most", "words", "way_out"),
    [
        (nodes("a") + nodes("z", ready=False), "1", "not Ready: z", {"most": "2"}),
        (nodes("a", CONTROL_PLANE) + nodes("z", CONTROL_PLANE, ready=False), "2", "z is down already", None),
        (
            [*nodes("az"), *app("x", "az", 40)],
            "1",
            "--accept-room no_room",
            {"accept_room": (Verdict.NO_ROOM,)},
        ),
        (
            [*nodes("az"), *app("x", "a"), budget("x", 1, 0)],
            "1",
            "needs --surge",
            {"drain": DrainOptions(surge=True)},
        ),
        ([*nodes("az"), pod_object("bare", "a")], "1", "needs --force", {"drain": DrainOptions(force=True)}),
        ([*nodes("az"), *app("x", "a", 10, priority=9), *app("y", "z", 60)], "1", "--accept-room", None),
    ],
)
async def test_a_node_that_cannot_go_is_named_with_the_way_out(objects, most, words, way_out):
    found = await preview(objects, "a", most)
    assert (found.waves, words in found.refusal) == ((), True), found.refusal
    if way_out:
        assert [it.nodes for it in (await preview(objects, "a", **{"most": most} | way_out)).waves] == [
            ("a",)
        ]


async def test_accepting_a_shortage_does_not_widen_a_wave():
    objects = [*nodes("abz"), *app("x", "a", 40), *app("y", "b", 40)]
    found = await preview(objects, "ab", accept_room=(Verdict.NO_ROOM,))
    assert [it.nodes for it in found.waves] == [("a",), ("b",)]


async def test_a_node_whose_budget_is_spent_for_now_goes_last():
    spent = budget_object("web", {"app": "web"}, desired=1)
    objects = [*nodes("abz"), deployment_object("web", 2), *app("web", "a")[1:], spent]
    assert [it.nodes for it in (await preview(objects, "ab")).waves] == [("b",), ("a",)]


@pytest.mark.parametrize("amount", ["0", "0%", "101%", "-1", "1.5", "", "two", "%"])
def test_an_amount_that_makes_no_sense_is_refused(amount):
    with pytest.raises(ValueError, match="is not a count"):
        most_unavailable(amount, 10)


@pytest.mark.parametrize("seed", range(25))
async def test_every_node_is_planned_once_and_no_wave_breaks_a_rule(seed):
    chance = random.Random(seed)
    names, most = [f"n{it}" for it in range(chance.randint(4, 14))], chance.randint(1, 6)
    labels = {
        it: {ZONE: chance.choice("xy"), **(CONTROL_PLANE if chance.random() < 0.3 else {})} for it in names
    }
    objects, places, spare = [node_object(name, labels[name]) for name in names], {}, {}
    for name in ("web", "api"):
        places[name], spare[name] = chance.sample(names, chance.randint(4, len(names))), chance.randint(1, 3)
        objects += [
            *app(name, places[name], chance.randint(1, 30)),
            budget(name, len(places[name]), spare[name]),
        ]
    found = await preview(objects, most=str(most))
    planned = [name for wave in found.waves for name in wave.nodes]
    assert sorted([*planned, *(it.node for it in found.blocked)]) == sorted(names)
    for wave in found.waves:
        assert (len(wave.nodes) <= most, wave.room.verdict) == (True, "fits")
        assert {labels[name][ZONE] for name in wave.nodes} == {wave.zone}
        assert sum(len(labels[name]) > 1 for name in wave.nodes) <= 1
        for name, allowed in spare.items():
            taken = Counter(pod.node for pod in wave.drain.evicted if pod.workload.name == name)
            assert len(taken) <= 1 or taken.total() <= allowed


async def test_a_pod_that_is_preempted_for_good_is_shown_and_needs_force():
    victim = pod_object("notes", "b", containers=[{"name": "main", "resources": {"requests": {"cpu": "60"}}}])
    objects = [*nodes("ab"), *app("db", "a", cpu=60, priority=1000), victim]
    assert "default/notes" in (await preview(objects, "a", accept_room=(Verdict.TIGHT,))).refusal
    forced = await preview(objects, "a", accept_room=(Verdict.TIGHT,), drain=DrainOptions(force=True))
    lost = [each.workload.name for each in forced.findings if each.effect == "lost"]
    assert (forced.refusal, lost) == ("", ["notes"])
