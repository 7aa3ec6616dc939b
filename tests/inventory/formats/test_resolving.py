"""Profiles, pools and roles: what the inventory wants of each node."""

import pytest

from nodeplan.kube.node import Field
from tests.inventory.formats.resolved import values_of
from tests.support.objects import live_node


def origin(setting):
    return setting.value, str(setting.source), str(setting.source.location)


def test_pool_then_profile_then_node_and_each_value_knows_what_it_overrode(load):
    inventory = load("""
        label_prefix: example.com
        profiles:
          cheap: {labels: {rack: pool, price: low}}
          gpu: {labels: {example.com/rack: profile, card: a100}}
        nodes:
          - {name: a, profile: gpu, labels: {rack: node}}
        pools:
          - {name: spot, selector: capacity=spot, profile: cheap}
    """)
    resolved = inventory.resolve("a", live_node("a", labels={"capacity": "spot"}))
    labels = resolved.values[Field.LABEL]
    assert {key: origin(setting) for key, setting in labels.items()} == {
        "example.com/price": ("low", "pool spot", "cluster.yaml:4"),
        "example.com/card": ("a100", "profile gpu", "cluster.yaml:5"),
        "example.com/rack": ("node", "node", "cluster.yaml:7"),
    }
    assert [*map(origin, labels["example.com/rack"].overrode)] == [
        ("profile", "profile gpu", "cluster.yaml:5"),
        ("pool", "pool spot", "cluster.yaml:4"),
    ]
    assert resolved.profiles == ("cheap", "gpu")


def test_taints_merge_by_key_and_effect_with_the_profiles_survivors_first(load):
    inventory = load("""
        profiles:
          gpu: {taints: [a=profile:NoSchedule, a=profile:NoExecute, b=profile:NoSchedule]}
        nodes:
          - {name: n, profile: gpu, taints: [c=node:NoSchedule, a=node:NoSchedule]}
    """)
    assert list(values_of(inventory, "n", Field.TAINT).items()) == [
        ("a:NoExecute", "profile"),
        ("b:NoSchedule", "profile"),
        ("c:NoSchedule", "node"),
        ("a:NoSchedule", "node"),
    ]


def test_ssh_settings_merge_field_by_field(load):
    inventory = load("""
        ssh: {user: ops, port: 22, key_path: ~/.ssh/ops}
        nodes: [{name: a, ssh: {port: 2222}}]
    """)
    ssh = inventory.resolve("a").ssh
    assert {key: origin(setting) for key, setting in ssh.items()} == {
        "user": ("ops", "cluster", "cluster.yaml:2"),
        "key_path": ("~/.ssh/ops", "cluster", "cluster.yaml:2"),
        "port": ("2222", "node", "cluster.yaml:3"),
    }
    assert ssh["port"].overrode[0].value == "22"


def test_roles_are_queries_and_set_no_label(load):
    inventory = load("""
        nodes:
          - {name: w}
          - {name: both, role: controller+worker}
          - {name: c, role: controller}
    """)
    assert [node.name for node in inventory.controllers] == ["both", "c"]
    assert [node.name for node in inventory.workers] == ["w", "both"]
    assert inventory.primary_controller.name == "both"
    assert values_of(inventory, "c") == {}
    assert load("nodes: [{name: w}]").primary_controller is None


def test_the_profiles_in_use_are_those_of_nodes_and_pools(load):
    inventory = load("""
        profiles: {spare: {}, pooled: {}, named: {}}
        nodes: [{name: a, profile: named}]
        pools: [{name: p, selector: x, profile: pooled}]
    """)
    assert [profile.name for profile in inventory.profiles_in_use] == ["pooled", "named"]


def test_an_unknown_profile_is_reported_once_and_its_nodes_resolve_without_it(load):
    inventory = load("""
        profiles: {gpu: {labels: {/card: a100}}}
        nodes:
          - {name: a, profile: gpus, labels: {/rack: b2}}
          - {name: b, profile: gpus}
          - {name: c, profile: gpu}
    """)
    [problem] = map(str, inventory.problems)
    assert problem.startswith("cluster.yaml:4: unknown profile 'gpus', named by a")
    assert " b. " in problem and "Did you mean 'gpu'?" in problem
    assert values_of(inventory, "a") == {"rack": "b2"}
    assert [inventory.resolve(name).unknown_profiles for name in "abc"] == [("gpus",), ("gpus",), ()]


def test_a_pool_needs_both_its_selectors_to_match(load):
    inventory = load("""
        profiles: {p: {labels: {/x: "1"}}}
        pools: [{name: p, profile: p, selector: "zone in (a,b)", annotation_selector: owner=team/ml}]
    """)
    ml = {"owner": "team/ml"}
    assert values_of(inventory, "n", live=live_node("n", labels={"zone": "b"}, annotations=ml)) == {"x": "1"}
    assert inventory.resolve("n", live_node("n", labels={"zone": "c"}, annotations=ml)) is None
    assert inventory.resolve("n", live_node("n", labels={"zone": "b"})) is None
    assert inventory.resolve("n") is None


def test_two_pools_conflict_only_on_a_node_that_both_give_different_values(load):
    inventory = load("""
        profiles:
          one: {labels: {/tier: web, /team: shop}}
          two: {labels: {/tier: batch, /team: shop}}
        pools:
          - {name: first, selector: a, profile: one}
          - {name: second, selector: b, profile: two}
    """)
    assert inventory.resolve("n", live_node("n", labels={"a": ""})).problems == ()
    assert inventory.resolve("n", live_node("n", labels={"a": "", "b": ""})).problems == (
        "pool first gives the label tier the value 'web' (cluster.yaml:3) and "
        "pool second gives it 'batch' (cluster.yaml:4); narrow a selector",
    )


@pytest.mark.parametrize(
    ("selector", "cause"),
    [
        ("selector: tier=web", "the label tier, which this inventory sets at cluster.yaml:3"),
        ("selector: '!rack'", "the label rack, which this inventory sets at cluster.yaml:4"),
        ("selector: example.com/any", "the label example.com/any, which this inventory would prune"),
        ("annotation_selector: example.com/nodeplan-owned", "which this inventory sets as its record"),
        ("annotation_selector: ''", "a pool needs a selector"),
        ("selector: 'a b'", "is not a selector"),
    ],
)
def test_a_pool_that_would_never_settle_is_refused(refusal, selector, cause):
    [problem] = refusal(f"""
        label_prefix: example.com
        profiles: {{p: {{labels: {{/tier: web}}}}}}
        nodes: [{{name: a, labels: {{/rack: b2}}}}]
        pools: [{{name: p, profile: p, {selector}}}]
    """)
    assert problem.startswith("cluster.yaml:5: ") and cause in problem


@pytest.mark.parametrize(
    ("settings", "pruned"),
    [
        ("label_prefix: example.com", "example.com/"),
        ("label_prefix: example.com\nprune: owned", None),
        ("label_prefix: ''", None),
        ("label_prefix: kubernetes.io", None),
        ("label_prefix: node-role.kubernetes.io", None),
        ("label_prefix: x.k8s.io", None),
        ("label_prefix: notk8s.io", "notk8s.io/"),
    ],
)
def test_which_prefix_is_pruned(load, settings, pruned):
    assert load(settings).pruned_prefix == pruned
