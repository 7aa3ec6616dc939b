"""`defaults`, `extends`, pools by name, and `absent`."""

import random

import pytest

from nodeplan.errors import Location
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.pools import Pool, PoolIndex
from nodeplan.kube.node import Field
from nodeplan.kube.selectors import Selector
from nodeplan.operations.validate import validate_files
from tests.inventory.formats.resolved import values_of
from tests.support.objects import live_node


def changes(inventory, *node):
    diff = Differ(inventory).diff_node(live_node(*node))
    assert not diff.problems
    return [f"{change.operation.sign} {change.description}" for change in diff.changes]


def test_each_layer_wins_over_those_before_it(load):
    inventory = load("""
        label_prefix: ""
        defaults: {labels: {a: defaults, b: defaults, c: defaults, d: defaults, e: defaults, f: defaults}}
        profiles:
          pooled: {labels: {b: pool, c: pool, d: pool, e: pool, f: pool}}
          own: {extends: [first, second], labels: {f: own}}
          first: {labels: {c: first, d: first, f: first}}
          second: {labels: {d: second, f: second}}
          spare: {}
        pools: [{name: all, names: ["n*"], profile: pooled}]
        nodes: [{name: n1, profile: own, labels: {e: node}}]
    """)
    wanted = {"a": "defaults", "b": "pool", "c": "first", "d": "second", "e": "node", "f": "own"}
    assert values_of(inventory, "n1") == wanted
    overrode = inventory.resolve("n1").values[Field.LABEL]["f"].overrode
    assert [str(it.source) for it in overrode] == ["profile second", "profile first", "pool all", "defaults"]
    assert [profile.name for profile in inventory.profiles_in_use] == ["pooled", "own", "first", "second"]
    assert inventory.resolve("other", live_node("other")) is None


def test_a_shared_ancestor_counts_once(load):
    inventory = load("""
        profiles:
          base: {labels: {/k: base}}
          left: {extends: base, labels: {/k: left}}
          right: {extends: base}
          both: {extends: [left, right]}
        nodes: [{name: a, profile: both}]
    """)
    assert values_of(inventory, "a") == {"k": "left"}


SHARING_BASE = """
        profiles:
          base: {labels: {/tier: std, /gone: x, /kept: x}}
          gpu: {extends: base, labels: {/tier: gpu}, absent: {labels: [/gone]}}
          rack: {extends: base, labels: {/rack: r1}}
          cheap: {extends: base, labels: {/tier: cheap}}
          one-way: {extends: [gpu, cheap]}
          other-way: {extends: [cheap, gpu]}
"""


def with_profiles(load, pooled, own):
    pools = ", ".join(f"{{name: {name}, names: [a], profile: {name}}}" for name in pooled)
    return load(f"{SHARING_BASE}        pools: [{pools}]\n        nodes: [{{name: a, profile: '{own}'}}]\n")


@pytest.mark.parametrize(
    ("pooled", "own"),
    [(["gpu"], "rack"), (["rack"], "gpu"), (["gpu", "rack"], ""), (["rack", "gpu"], "base")],
)
def test_an_ancestor_shared_across_layers_undoes_no_override(load, pooled, own):
    inventory = with_profiles(load, pooled, own)
    assert values_of(inventory, "a") == {"tier": "gpu", "rack": "r1", "kept": "x"}
    assert inventory.resolve("a").problems == ()


@pytest.mark.parametrize("pooled", [["gpu", "cheap"], ["one-way", "other-way"]])
def test_pools_that_override_an_ancestor_differently_still_disagree(load, pooled):
    assert "the label tier" in with_profiles(load, pooled, "").resolve("a").problems[0]


def test_defaults_may_be_included_but_stand_once(load, refusal, write):
    write("shared.yaml", "defaults: {labels: {/k: v}}\n")
    assert values_of(load("include: [shared.yaml]\nnodes: [{name: a}]"), "a") == {"k": "v"}
    assert refusal("include: [shared.yaml]\ndefaults: {}") == [
        "shared.yaml:1: defaults are already declared at cluster.yaml:3. Keep one."
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("profiles: {a: {extends: b}, b: {extends: [c]}, c: {extends: a}}", "cycle: a -> b -> c -> a."),
        ("profiles: {a: {extends: a}}", "cycle: a -> a."),
        ("profiles: {base: {}, a: {extends: bsae}}", "unknown profile 'bsae'. Did you mean 'base'?"),
        ("profiles: {a: {extends: 'b, c'}}", "Give several as a list."),
        ("profiles: {a: {extends: }}", "extends has no value"),
        ("pools: [{name: p, profile: p, names: [gpu-.*]}]", "can match no node's name"),
        ("pools: [{name: p, profile: p, names: GPU-*}]", "can match no node's name"),
        ("pools: [{name: p, profile: p, names: [], selector: a}]", "names has no pattern"),
        ("defaults: {absent: [k]}", "absent: {labels: [KEY]"),
        ("defaults: {absent: , taints: ['k:NoSchedule']}", "absent has no value"),
        ("defaults: {absent: {labels: [k=v]}}", "list the key alone"),
        ("defaults: {absent: {labels: [k-]}}", "without the final '-'"),
        ("defaults: {absent: {label: [k]}}", "Did you mean 'labels'?"),
        ("defaults: {absent: {taints: ['k:NoSchedul']}}", "Did you mean 'NoSchedule'?"),
        ("defaults: {absent: {taints: [{k: NoSchedule}]}}", "no space after its ':'"),
        ("defaults: {absent: {annotations: [a.io/nodeplan-owned]}}", "nodeplan's own record"),
        ("defaults: {labels: {k: v}, absent: {labels: [kustodian.io/k]}}", "absent, and also set on line 2"),
        (
            "defaults: {absent: {labels: [/k]}}\npools: [{name: p, profile: p, selector: k}]",
            "which this inventory removes at cluster.yaml:2",
        ),
    ],
)
def test_a_fault_names_its_cause(refusal, text, words):
    assert words in refusal(text)[0]


def test_a_long_line_of_profiles_has_a_limit(refusal):
    chain = "".join(f"  p{number + 1}: {{extends: p{number}}}\n" for number in range(1200))
    assert "more than the limit of 1,000 profiles" in refusal(f"profiles:\n  p0: {{}}\n{chain}")[0]


def test_absent_keys_go_whoever_set_them(load):
    inventory = load("""
        nodes:
          - name: a
            absent:
              labels: [y.io/k, /bare, not-there]
              taints: [any, "one=other:NoExecute", {key: mapped, effect: NoSchedule}]
              annotations: [note]
    """)
    taints = [
        f"{key}=v:{effect}" for key in ("any", "one", "mapped") for effect in ("NoExecute", "NoSchedule")
    ]
    assert changes(inventory, "a", {"y.io/k": "", "bare": "1", "kept": ""}, taints, {"note": "x"}) == [
        *("- bare", "- y.io/k", "- taint any:NoExecute", "- taint any:NoSchedule"),
        *("- taint mapped:NoSchedule", "- taint one:NoExecute", "- annotation note"),
    ]
    assert inventory.resolve("a").absence(Field.TAINT, "any:NoExecute").source.location.line == 6


def test_a_node_opts_out_of_its_profiles_key_and_into_what_the_defaults_forbid(load):
    inventory = load("""
        defaults: {absent: {taints: [spot]}}
        profiles: {p: {labels: {/tier: web}, taints: ["gpu:NoSchedule"]}}
        nodes:
          - {name: a, profile: p, taints: ["spot:NoSchedule"], absent: {labels: [/tier], taints: [gpu]}}
    """)
    assert changes(inventory, "a", {"tier": "web"}, ["gpu:NoSchedule", "spot:NoExecute"]) == [
        *("- tier", "+ taint spot:NoSchedule", "- taint gpu:NoSchedule", "- taint spot:NoExecute")
    ]
    assert [it.value for it in inventory.resolve("a").absence(Field.LABEL, "tier").overrode] == ["web"]


def test_pools_conflict_when_one_sets_what_another_forbids_but_not_over_what_they_override(load):
    inventory = load("""
        defaults: {labels: {k: low}}
        profiles:
          base: {labels: {k: base}}
          sets: {extends: base, labels: {k: v}, taints: ["t:NoSchedule"]}
          same: {labels: {k: v}}
          forbids: {absent: {taints: [t]}}
        pools:
          - {name: sets, names: ["*"], profile: sets}
          - {name: same, names: ["*"], profile: same}
          - {name: forbids, names: ["b"], profile: forbids}
    """)
    assert inventory.resolve("a").problems == ()
    [problem] = inventory.resolve("b").problems
    assert (
        "pool sets gives the taint t:NoSchedule" in problem and "pool forbids lists it as absent" in problem
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nodes: [{name: a, labels: {k: null}}]", "write absent: {labels: [k]}"),
        ("defaults: {absent: {taints: [node.kubernetes.io/not-ready]}}", "will put it back"),
        ("profiles: {a: {}, b: {labels: {extends: a}}}", "the profile inherits nothing"),
    ],
)
def test_what_is_likely_not_meant_gets_a_warning(load, text, words):
    [warning] = load(text).warnings
    assert words in warning.message


@pytest.mark.parametrize("annotations", [(150_000, 150_000), (0, 262_100)])
def test_the_limit_on_annotations_is_for_the_whole_node_with_its_record(load, annotations):
    profile, own = ("x" * size for size in annotations)
    inventory = load(
        f"profiles: {{p: {{annotations: {{a: '{profile}'}}}}}}\n"
        f"nodes: [{{name: n, profile: p, annotations: {{b: {own}}}}}]"
    )
    [problem] = validate_files(inventory.file, None).problems
    assert problem.location.line == 3 and "Kubernetes allows 262,144" in problem.message
    assert Differ(inventory).diff_node(live_node("n")).state == "invalid"


def test_annotations_that_others_set_count_toward_the_limit(load):
    inventory = load("nodes: [{name: n, labels: {k: v}}]")
    [problem] = Differ(inventory).diff_node(live_node("n", annotations={"big": "é" * 131_060})).problems
    assert problem.endswith("The largest is big.")


def pool(number, selector="", annotations="", names=()):
    return Pool(
        f"p{number}", Location("f"), "p", Selector.parse(selector), Selector.parse(annotations), names
    )


def test_the_index_finds_the_pools_that_trying_each_would():
    chance = random.Random(1)
    terms = ["a=1", "a in (1,2)", "b=2", "b", "!a", "b!=1", "a>1", "c=", "b notin (2)"]
    patterns = ["*", "gpu-*", "*-1", "?pu-[12]", "gpu-1", "*u-*", "[!g]*"]

    def selector():
        return ",".join(chance.sample(terms, chance.randrange(3)))

    def keys():
        return {key: chance.choice(["", "1", "2"]) for key in chance.sample("abc", chance.randrange(4))}

    pools = [
        pool(n, selector(), selector(), chance.sample(patterns, chance.randrange(3))) for n in range(200)
    ]
    index = PoolIndex(pools)
    for _ in range(200):
        node = live_node(chance.choice(["gpu-1", "gpu-2", "cpu-1", "x"]), keys(), annotations=keys())
        assert index.pools_of(node.name, node) == tuple(pool for pool in pools if pool.matches(node))


def test_a_node_finds_its_own_pool_among_many_that_are_alike():
    node = live_node("ip-1-rack7-a", {"os": "linux", "pool": "p7", "spot": "true"})
    pools = [pool(n, f"os=linux,pool=p{n}") for n in range(100)]
    pools += [pool(100 + n, "os=linux", "", (f"ip-*-rack{n}-*",)) for n in range(100)]
    pools += [pool(200 + n, f"rack!=r{n},!spot") for n in range(100)]
    assert [found.name for found in PoolIndex(pools).pools_of(node.name, node)] == ["p7", "p107"]
