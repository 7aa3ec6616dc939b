from hypothesis import given
from hypothesis import strategies as st

from nodeplan.kube.constraints import NAME_FIELD, Affinity, Constraints, Term, Toleration
from nodeplan.kube.node import Effect, Node, NodeMetadata, NodeSpec, Taint
from nodeplan.kube.selectors import Requirement
from nodeplan.scheduling.snapshot.node_index import NodeIndex


def few(strategy, most=2):
    return st.lists(strategy, max_size=most).map(tuple)


keys = st.sampled_from(["k", "l"])
values = st.sampled_from(["", "1", "2", "x"])
names = st.sampled_from(["n0", "n1", "absent"])
effects = st.sampled_from([effect.value for effect in Effect])
operators = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
requirements = st.builds(Requirement, keys, operators, few(values))
fields = st.builds(Requirement, st.just(NAME_FIELD), operators, few(names))
tolerations = st.builds(
    Toleration, keys | st.just(""), st.sampled_from(["", "Equal", "Exists"]), values, effects | st.just("")
)
constraints = st.builds(
    Constraints,
    few(requirements, 1),
    st.none() | st.builds(Affinity, few(st.builds(Term, few(requirements), few(fields, 1)))),
    few(tolerations, 3),
    st.just("") | names,
)
node_parts = st.tuples(
    st.dictionaries(keys, values),
    st.builds(NodeSpec, few(st.builds(Taint, keys, effects, values), 3), st.booleans()),
)


@given(st.lists(node_parts, max_size=8), st.lists(constraints, min_size=1, max_size=5))
def test_the_index_gives_the_answers_of_the_rules_it_speeds_up(parts, asked):
    nodes = [Node(NodeMetadata(f"n{n}", labels=labels), spec) for n, (labels, spec) in enumerate(parts)]
    index = NodeIndex(nodes)
    for one in asked:
        assert list(index.members(index.selected(one))) == [node for node in nodes if not one.mismatch(node)]
        assert list(index.members(index.accepting(one))) == [node for node in nodes if not one.refusal(node)]
