import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import NodeSpec
from nodeplan.scheduling.analysis.fit import fit
from tests.support.objects import live_node
from tests.support.workloads import pod_spec, toleration

NODES = [
    live_node("small", {"cores": "4"}, ["soft:PreferNoSchedule"]),
    live_node("big", {"cores": "064", "disk": ""}),
    live_node("gpu", {"cores": "many"}, ["nvidia.com/gpu=present:NoSchedule"]),
    replace(live_node("cordoned"), spec=NodeSpec(unschedulable=True)),
    live_node("no-network", {}, ["node.kubernetes.io/network-unavailable:NoSchedule"]),
]
ALL = [node.name for node in NODES]


def required(*terms):
    selector = {"nodeSelectorTerms": list(terms)}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}}


def expression(operator, *values, part="matchExpressions"):
    return required({part: [{"key": "cores", "operator": operator, "values": list(values)}]})


@pytest.mark.parametrize(
    ("terms", "accepted"),
    [
        (["cores in (4,many)"], ["small", "gpu"]),
        (["cores notin (4,many)"], ["big", "cordoned", "no-network"]),
        (["disk"], ["big"]),
        (["!cores"], ["cordoned", "no-network"]),
        (["cores>4"], ["big"]),
        (["cores<64"], ["small"]),
        (["cores,metadata.name!=small"], ["big", "gpu"]),
        (["disk", "metadata.name=gpu"], ["big", "gpu"]),
        (["", "disk"], ["big"]),
        ([""], []),
    ],
)
def test_node_affinity(terms, accepted):
    assert list(fit(pod_spec(affinity=terms, tolerations=[toleration()]), NODES).accepted) == accepted


@pytest.mark.parametrize(
    ("spec", "daemon", "accepted"),
    [
        ({}, False, ["small", "big"]),
        (
            {"tolerations": None, "nodeSelector": None, "affinity": {"nodeAffinity": None}},
            False,
            ["small", "big"],
        ),
        ({}, True, ["small", "big", "cordoned"]),
        ({"hostNetwork": True}, True, ["small", "big", "cordoned", "no-network"]),
        ({"tolerations": [toleration(effect="NoSchedule")]}, False, ALL),
        ({"tolerations": [{"key": "nvidia.com/gpu", "value": "present"}]}, False, ["small", "big", "gpu"]),
        ({"tolerations": [{"key": "nvidia.com/gpu"}]}, False, ["small", "big"]),
        ({"nodeSelector": {"disk": ""}}, False, ["big"]),
        ({"nodeName": "gpu"}, False, ["gpu"]),
        ({"nodeName": "gpu"}, True, []),
    ],
)
def test_taints_cordons_and_what_kubernetes_adds(spec, daemon, accepted):
    assert list(fit(spec, NODES, daemon=daemon).accepted) == accepted


def test_it_says_why_nothing_fits():
    found = fit({"nodeSelector": {"cores": "many"}}, NODES)
    assert found.refused["taint nvidia.com/gpu=present:NoSchedule is not tolerated"] == ("gpu",)
    assert str(found) == (
        "fits no node: nodeSelector cores=many does not match (4 nodes), "
        "taint nvidia.com/gpu=present:NoSchedule is not tolerated (1 node)"
    )
    assert str(fit({}, NODES)) == "fits 2 of 5 nodes"
    assert fit({}, NODES).refused["the node is cordoned"] == ("cordoned",)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("text", "Expected `object`"),
        ({"nodeSelector": {"gpu": True}}, "got `bool` - at `nodeSelector"),
        ({"tolerations": {"key": "a"}}, "at `tolerations`"),
        ({"tolerations": [{"operator": "exists"}]}, "Did you mean 'Exists'"),
        ({"tolerations": [{"effect": "NoSchedule"}]}, "no key needs the operator Exists"),
        ({"tolerations": [{"key": "a", "effect": "NoSchedul"}]}, "Did you mean 'NoSchedule'"),
        (expression("in", "4"), "Did you mean 'In'"),
        (expression("NotIn"), "at least one value"),
        (expression("Gt", "1", "2"), "exactly one value"),
        (expression("In", "4", part="matchFields"), "only metadata.name"),
    ],
)
def test_a_malformed_spec_is_an_error_that_says_what_is_wrong(spec, words):
    with pytest.raises(NodeplanError, match=words):
        fit(spec, NODES)


field_names = st.sampled_from(
    ["nodeSelector", "tolerations", "affinity", "nodeAffinity", "nodeName", "hostNetwork", "key", "operator"]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(field_names | st.integers(), inner, max_size=3)
    ),
)


@given(st.dictionaries(field_names, anything) | anything.map(required))
def test_any_spec_places_each_node_once_or_is_refused_in_words(spec):
    with contextlib.suppress(NodeplanError):
        found = fit(spec, NODES)
        assert sorted(sum(found.refused.values(), found.accepted)) == sorted(ALL)
