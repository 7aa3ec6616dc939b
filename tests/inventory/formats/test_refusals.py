"""Bad input: the file, the line, the cause and the fix, all at once."""

import pytest

from nodeplan.errors import InputError
from nodeplan.inventory.load import load_inventory


def test_every_fault_is_reported_at_once_in_file_order(refusal, write):
    write("more.yaml", "nodes:\n  - name: a\n  - name: c\n    role: master\n")
    found = refusal("""
        prun: owned
        include: [more.yaml]
        profiles:
          gpu:
            taints: [gpu=yes:NoShedule]
        nodes:
          - name: a
            profile: gpu
            labels:
              rack: b2
              rack: b3
              note: two words
          - name: b
            lables: {}
          - {name: d, profile: gone}
    """)
    expected = [
        ("cluster.yaml:2", "unknown field 'prun'. Did you mean 'prune'?"),
        ("cluster.yaml:6", "unknown taint effect 'NoShedule'"),
        ("cluster.yaml:12", "the key 'rack' is already set on line 11. Keep one."),
        ("cluster.yaml:13", "'two words' is not a valid label or taint value"),
        ("cluster.yaml:15", "unknown field 'lables'. Did you mean 'labels'?"),
        ("cluster.yaml:16", "unknown profile 'gone', named by d."),
        ("more.yaml:2", "the node 'a' is already declared at cluster.yaml:8. Keep one."),
        ("more.yaml:4", "role: expected 'controller', 'worker' or 'controller+worker', found 'master'."),
    ]
    assert len(found) == len(expected), found
    for line, (where, words) in zip(found, expected, strict=True):
        assert line.startswith(f"{where}: {words}")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (f"labels: {{x: {'v' * 64}}}", "has 64 characters; the most is 63. Use an annotation."),
        (f"labels: {{{'k' * 64}: v}}", "has a name of 64 characters; the most is 63."),
        ("labels: {Example.com/x: v}", "is not a valid prefix for the key"),
        ("labels: {a/b/c: v}", "is not a valid prefix for the key"),
        ("labels: {x: -v}", "start and end with a letter or digit"),
        ("labels: {x: “v”}", r"'\u201cv\u201d' is not a valid label or taint value"),
        ("labels: {x: [v]}", "labels.x: expected text, found a list."),
        ("labels: [x=v]", "labels: expected a mapping (key: value), found a list."),
        ("labels: {x: a, kustodian.io/x: b}", "the label kustodian.io/x is already set on line 2. Keep one."),
        ("taints: [x=v]", "has no effect. Write key=value:NoSchedule."),
        ("taints: [{key: x}]", "the field 'taints.effect' is required."),
        ("taints: [x=v: NoSchedule]", "a taint has no space after its ':'."),
        ("taints: [x=a:NoExecute, x=b:NoExecute]", "the taint x:NoExecute is already set on line 2."),
        ("annotations: {kustodian.io/nodeplan-owned: x}", "is nodeplan's own record. Remove it here."),
        (f"annotations: {{x: {'v' * 262_144}}}", "hold 262,145 bytes; Kubernetes allows 262,144."),
        ("ssh: {port: 70000}", "ssh.port: should be less than or equal to 65535."),
        ("ssh: {port: ssh}", "ssh.port: expected a whole number, found 'ssh'."),
        ("ssh: {usr: ops}", "unknown field 'usr'. Did you mean 'user'?"),
    ],
    ids=lambda text: text[:40],
)
def test_a_faulty_node(refusal, fields, cause):
    [problem] = refusal(f"nodes: [{{name: a, {fields}}}]")
    assert problem.startswith("cluster.yaml:2: ") and cause in problem


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("", "cluster.yaml: is empty. Start it with 'cluster: NAME'"),
        ("nodes: []\n", "cluster.yaml:1: the field 'cluster' is required."),
        ("- a\n", "cluster.yaml:1: expected a mapping (key: value), found a list."),
        ("apiVersion: v1\nkind: Node\n", "cluster.yaml:1: this is a Kubernetes object, not an inventory."),
        ("cluster: a\nnodes:\n\t- name: a\n", "cluster.yaml:3: broken YAML"),
        ("cluster: a\nnodes: [{name: GPU_1}]\n", "cluster.yaml:2: 'GPU_1' is not a valid node name"),
        ("cluster: a\nlabel_prefix: a.com/\n", "cluster.yaml:2: 'a.com/' is not a valid label prefix"),
        ("cluster: a\nmanifests: [gone/]\n", "cluster.yaml:2: manifests: 'gone/' is not there"),
        ("cluster: a\n---\nprune: owned\n", "cluster.yaml:3: prune belongs in the first document"),
    ],
)
def test_a_faulty_file(write, text, start):
    with pytest.raises(InputError) as refused:
        load_inventory(write("cluster.yaml", text))
    [problem] = refused.value.problems
    assert str(problem).startswith(start)


PROFILE = "profiles: {gpu: {}}\n"


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("context:\nnodes: []\n", "cluster.yaml:2: context has no value."),
        ("prune:\nnodes: []\n", "cluster.yaml:2: prune has no value."),
        ("label_prefix:\nnodes: []\n", "cluster.yaml:2: label_prefix has no value."),
        ("nodes:\n  - profile:\n    name: a\n", "cluster.yaml:3: profile has no value."),
        ("nodes:\n  - name: a\n    labels:", "cluster.yaml:4: the file ends with nothing after 'labels:'."),
        (
            "nodes:\n  - name: a\n    labels:\n      annotations:\n      owner: ml\n",
            "cluster.yaml:5: 'annotations:' is inside 'labels:'.",
        ),
        (
            f"{PROFILE}nodes:\n  - name: a\n    labels:\n      profile: gpu\n",
            "cluster.yaml:6: 'profile: gpu' is inside 'labels:', so the node has no profile.",
        ),
    ],
)
def test_a_slip_that_would_look_like_a_removal_is_refused(refusal, text, start):
    [problem] = refusal(text)
    assert problem.startswith(start)


def test_a_label_named_profile_is_accepted_once_the_node_says_that_it_has_none(load):
    inventory = load(f"{PROFILE}nodes: [{{name: a, profile: '', labels: {{profile: gpu}}}}]")
    assert inventory.resolve("a").profiles == ()


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("profiles:\n  gpu:\nnodes: []\n", "cluster.yaml:3: the profile 'gpu' is empty."),
        ("nodes:\n  - name: a\n    labels:\n", "cluster.yaml:4: the file ends with nothing after 'labels:'."),
        (
            "nodes:\n  - name: a\n    labels:\n      x:",
            "cluster.yaml:5: the file ends with nothing after 'x:'.",
        ),
    ],
)
def test_what_may_be_cut_short_opens_with_a_warning(load, text, start):
    [warning] = load(text).warnings
    assert str(warning).startswith(start)
