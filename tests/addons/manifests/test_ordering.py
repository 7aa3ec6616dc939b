import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.addons.manifests.graph import Group, Wait
from nodeplan.addons.manifests.ordering import order_manifests
from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.errors import InputError, NodeplanError
from tests.addons.manifests.objects import (
    DEPENDS_ON,
    WAVE,
    api_service,
    binding,
    crd,
    make,
    manifests,
    pod,
    service,
    webhook,
    workload,
)

GROUP, RULE = "kapp.k14s.io/change-group", "kapp.k14s.io/change-rule"


def order(*objects, by="deps"):
    return order_manifests(manifests(*objects), by)


def names(ordering):
    return [str(entry.manifest) for entry in ordering.objects]


def waits(ordering, subject):
    (entry,) = (entry for entry in ordering.objects if str(entry.manifest) == subject)
    return {str(edge.other): edge.wait for edge in entry.after}


def test_tiers_go_by_group_and_kind_and_by_the_crds_in_the_set():
    holds_pods = {"properties": {"roles": {"items": {"properties": {"containers": {"type": "array"}}}}}}
    ordering = order(
        webhook("hook", "a/b"),
        make("Runner", "a/runner"),
        workload("a/web") | {"apiVersion": "apps/v1beta2"},
        make("Deployment", "a/lookalike") | {"apiVersion": "other.io/v1"},
        make("Zone", "zone"),
        make("Namespace", "a"),
        make("ThirdPartyResource", "old") | {"apiVersion": "extensions/v1beta1"},
        crd("Runner", spec=holds_pods),
        crd("Zone", scope="Cluster"),
        by="tier",
    )
    assert [(entry.manifest.name, entry.tier, entry.stage) for entry in ordering.objects] == [
        ("old", 10, 1),
        ("runners.example.com", 10, 1),
        ("zones.example.com", 10, 1),
        ("a", 20, 2),
        ("zone", 20, 2),
        ("lookalike", 50, 3),
        ("runner", 100, 4),
        ("web", 100, 4),
        ("hook", 200, 5),
    ]


def test_a_mistyped_built_in_kind_is_a_warning():
    core = {"apiVersion": "v1"}
    assert order(make("POD", "a") | core, make("Deployment", "b") | core, make("Widget", "c")).warnings == (
        "set.json:1: the API group core has no kind 'POD' that nodeplan knows. Did you mean 'Pod'?",
        "set.json:2: the API group core has no kind 'Deployment' that nodeplan knows. "
        "Write apiVersion apps/v1.",
    )


def test_by_name_is_namespace_then_name_then_kind():
    ordering = order(make("Secret", "b/a"), pod("a/z"), make("Secret", "a/y"), pod("a/y"), by="name")
    assert names(ordering) == ["Pod a/y", "Secret a/y", "Pod a/z", "Secret b/a"]


def test_where_no_edge_decides_the_tiers_stand():
    objects = [workload("default/a"), make("ConfigMap", "z/z"), make("Namespace", "z"), crd()]
    assert names(order(*objects)) == names(order(*objects, by="tier"))


def test_case_1_a_pod_follows_its_account():
    ordering = order(pod("p", serviceAccountName="a"), make("ServiceAccount", "default/a"))
    assert waits(ordering, "Pod p") == {"ServiceAccount default/a": Wait.EXISTS}


def test_case_2_a_binding_follows_its_role():
    assert names(order(binding("a", "r"), make("Role", "r"))) == ["Role r", "RoleBinding a"]


def test_case_3_a_token_follows_its_account_even_if_that_lists_it():
    token = make("Secret", "a", {"kubernetes.io/service-account.name": "z"})
    token["type"] = "kubernetes.io/service-account-token"
    ordering = order(token, make("ServiceAccount", "z", secrets=[{"name": "a"}]))
    assert (names(ordering), ordering.warnings) == (["ServiceAccount z", "Secret a"], ())


def test_case_4_a_daemon_set_follows_its_priority_class():
    ordering = order(workload("d", kind="DaemonSet", priorityClassName="p"), make("PriorityClass", "p"))
    assert waits(ordering, "DaemonSet d") == {"PriorityClass p": Wait.EXISTS}


def test_case_5_a_custom_resource_waits_for_its_crd_to_be_established():
    assert waits(order(make("Widget", "w"), crd()), "Widget w") == {
        "CustomResourceDefinition widgets.example.com": Wait.ESTABLISHED
    }


def test_case_6_a_claim_only_has_to_exist_even_in_an_earlier_wave():
    claim = make("PersistentVolumeClaim", "c", {WAVE: "0"}, spec={"storageClassName": "late"})
    ordering = order(pod("p", {WAVE: "1"}, claims=["c"]), claim, make("StorageClass", "late", {WAVE: "-1"}))
    assert waits(ordering, "Pod p") == {"PersistentVolumeClaim c": Wait.EXISTS}


@pytest.mark.parametrize("topology", [{"class": "z"}, {"classRef": {"name": "z"}}])
def test_case_7_a_cluster_follows_its_class(topology):
    capi = {"apiVersion": "cluster.x-k8s.io/v1beta1"}
    ordering = order(
        make("Cluster", "n/a", spec={"topology": topology}) | capi, make("ClusterClass", "n/z") | capi
    )
    assert names(ordering) == ["ClusterClass n/z", "Cluster n/a"]


@pytest.mark.parametrize(
    ("caller", "pods"),
    [
        (webhook("hook", "n/hook"), {"Deployment n/hook": Wait.READY}),
        (api_service("example.com", "n/hook"), {"Deployment n/hook": Wait.READY}),
        (webhook("hook", "n/hook", failurePolicy="Ignore"), {}),
    ],
)
def test_case_8_what_the_server_must_call_waits_for_the_pods_behind_it(caller, pods):
    ordering = order(caller, service("n/hook"), workload("n/hook"), workload("n/other"), workload("m/hook"))
    subject = f"{caller['kind']} {caller['metadata']['name']}"
    assert waits(ordering, subject) == {"Service n/hook": Wait.EXISTS} | pods


def _container(**fields):
    return {"initContainers": [{"name": "c", **fields}]}


@pytest.mark.parametrize(
    ("kind", "user"),
    [
        ("ConfigMap", pod("u", volumes=[{"configMap": {"name": "x"}}])),
        ("Secret", pod("u", volumes=[{"secret": {"secretName": "x"}}])),
        ("Secret", pod("u", volumes=[{"projected": {"sources": [{"secret": {"name": "x"}}]}}])),
        ("Secret", pod("u", imagePullSecrets=[{"name": "x"}])),
        ("ConfigMap", pod("u", **_container(envFrom=[{"configMapRef": {"name": "x"}}]))),
        ("Secret", pod("u", **_container(env=[{"valueFrom": {"secretKeyRef": {"name": "x"}}}]))),
        ("RuntimeClass", workload("u", runtimeClassName="x")),
        ("IngressClass", make("Ingress", "u", spec={"ingressClassName": "x"})),
        (
            "StorageClass",
            make("StatefulSet", "u", spec={"volumeClaimTemplates": [{"spec": {"storageClassName": "x"}}]}),
        ),
        ("PersistentVolume", make("PersistentVolumeClaim", "u", spec={"volumeName": "x"})),
        (
            "ServiceAccount",
            make("Runner", "default/u", spec={"pods": [{"containers": [], "serviceAccountName": "x"}]}),
        ),
        (
            "ValidatingAdmissionPolicy",
            make("ValidatingAdmissionPolicyBinding", "u", spec={"policyName": "x"}),
        ),
    ],
)
def test_a_reference_is_an_edge_or_else_a_warning(kind, user):
    target, dependant = order(user, make(kind, "x")).objects
    assert [edge.other for edge in dependant.after] == [target.manifest]
    assert [edge.other for edge in target.dependants] == [dependant.manifest]
    assert order(user).warnings == (
        f"{target.key} is needed by {dependant.manifest}, but is not among the manifests.",
    )


def test_optional_references_and_what_every_cluster_has_are_no_warning():
    volumes = [{"configMap": {"name": "x", "optional": True}}]
    assert (
        order(pod("kube-system/p", volumes=volumes, priorityClassName="system-node-critical")).warnings == ()
    )


def test_depends_on_overrides_the_tiers_and_waits_for_readiness():
    needs = {DEPENDS_ON: "apps/namespaces/default/Deployment/db,\n /Namespace/n"}
    ordering = order(make("ConfigMap", "c", needs), workload("db"), make("Namespace", "n"))
    assert names(ordering)[-1] == "ConfigMap c"
    assert waits(ordering, "ConfigMap c") == {"Namespace n": Wait.EXISTS, "Deployment db": Wait.READY}


def test_waves_run_lowest_first_and_a_namespace_moves_up_to_its_contents():
    ordering = order(
        make("ConfigMap", "a", {WAVE: "10"}),
        make("ConfigMap", "b", {WAVE: "2"}),
        make("ConfigMap", "c"),
        workload("n/d", {WAVE: "-1"}),
        make("Namespace", "n"),
    )
    assert names(ordering) == ["Namespace n", "Deployment n/d", "ConfigMap c", "ConfigMap b", "ConfigMap a"]


def test_kapp_rules_work_both_ways_and_ignore_deletion():
    ordering = order(
        make("ConfigMap", "a", {f"{RULE}.1": "upsert after upserting x.io/db", GROUP: "x.io/db"}),
        make("ConfigMap", "b", {f"{GROUP}.db": "x.io/db", RULE: "delete before deleting x.io/none"}),
        workload("c", {RULE: "upsert before upserting x.io/db"}),
    )
    assert names(ordering) == ["Deployment c", "ConfigMap b", "ConfigMap a"]


@pytest.mark.parametrize(
    "declared", [{WAVE: "1"}, {DEPENDS_ON: "/namespaces/default/Pod/p"}], ids=["wave", "depends-on"]
)
def test_a_reference_that_contradicts_the_declared_order_is_dropped_with_a_warning(declared):
    ordering = order(pod("p", volumes=[{"configMap": {"name": "c"}}]), make("ConfigMap", "c", declared))
    assert names(ordering) == ["Pod p", "ConfigMap c"]
    assert ordering.warnings == (
        "Pod p does not wait for ConfigMap c (mounts it), because the declared order says otherwise.",
    )


def test_a_declared_cycle_is_printed_as_its_path():
    ring = [
        make("ConfigMap", name, {DEPENDS_ON: f"/namespaces/default/ConfigMap/{after}"})
        for name, after in ("bc", "ca", "ab")
    ]
    with pytest.raises(
        InputError, match=r"set.json:3: .* ConfigMap a → ConfigMap b → ConfigMap c → ConfigMap a"
    ):
        order(*ring)


def test_two_members_that_follow_their_own_group_are_a_cycle():
    annotations = {GROUP: "g", RULE: "upsert after upserting g"}
    with pytest.raises(InputError, match="cycle"):
        order(*(make("ConfigMap", name, annotations) for name in "abc"))


def test_all_bad_declarations_are_reported_at_once():
    with pytest.raises(InputError) as raised:
        order(
            make("ConfigMap", "a", {WAVE: "first"}),
            make("ConfigMap", "b", {DEPENDS_ON: "ConfigMap/a"}),
            make("ConfigMap", "c", {DEPENDS_ON: "/ConfigMap/a"}),
            make("ConfigMap", "d", {RULE: "upsert after db"}),
            make("ConfigMap", "e", {RULE: "upsert after upserting db"}),
        )
    assert [problem.location.line for problem in raised.value.problems] == [1, 2, 3, 4, 5]
    assert "Did you mean '/namespaces/default/ConfigMap/a'?" in str(raised.value)


@pytest.mark.parametrize("kind", ["ConfigMap", "ClusterRole"])
def test_two_spellings_of_one_object_are_an_error(kind):
    with pytest.raises(InputError, match=r"set.json:2: .* already defined at set.json:1"):
        order(make(kind, "a"), make(kind, "default/a"))


def test_json_names_edges_and_groups():
    ordering = order(make("Secret", "a"), make("Secret", "b"), make("Secret", "c", {WAVE: "1"}))
    result = ordering.as_json()
    assert result["version"] == 1
    assert result["objects"][2] == {
        "apiVersion": "v1",
        "kind": "Secret",
        "namespace": "",
        "name": "c",
        "tier": 50,
        "stage": 2,
        "after": [{"group": "sync wave 0", "reason": "is in sync wave 1", "wait": "ready"}],
        "tier_reason": "it is namespaced and runs no pods",
        "source": "set.json:3",
    }
    assert [member["name"] for member in result["groups"]["sync wave 0"]] == ["a", "b"]


@pytest.mark.parametrize(
    "annotations",
    [
        lambda number: {WAVE: str(number % 2)},
        lambda number: {GROUP: "g"} if number % 2 else {RULE: "upsert before upserting g"},
        lambda number: {DEPENDS_ON: f"/namespaces/default/ConfigMap/c{number - 1}"} if number else {},
    ],
    ids=["waves", "groups", "chain"],
)
def test_edges_and_output_grow_linearly(annotations):
    ordering = order(*(make("ConfigMap", f"c{number}", annotations(number)) for number in range(2000)))
    assert sum(len(entry.after) + len(entry.dependants) for entry in ordering.objects) <= 2 * 2000
    assert len(json.dumps(ordering.as_json())) < 500 * 2000


@st.composite
def _sets(draw):
    """References and waves are arbitrary. depends-on only points back, so no declared cycle forms."""
    letters = st.sampled_from("abcd")
    objects = [make("Namespace", "n"), crd(), make("Widget", "n/w"), webhook("h", "n/a"), service("n/a")]
    waves = [0] * len(objects)
    for name in "abcd":
        volumes = [{"configMap": {"name": draw(letters)}}]
        for content in (
            workload(f"n/{name}", volumes=volumes, serviceAccountName=draw(letters)),
            binding(f"n/{name}", draw(letters), draw(letters)),
            *(make(kind, f"n/{name}") for kind in ("ConfigMap", "Role", "ServiceAccount")),
        ):
            wave = draw(st.sampled_from([0, 0, 0, -1, 1]))
            content["metadata"]["annotations"] = annotations = {WAVE: str(wave)}
            earlier = [each for each, its in zip(objects[5:], waves[5:], strict=True) if its <= wave]
            if earlier and draw(st.booleans()):
                target = draw(st.sampled_from(earlier))
                group = target["apiVersion"].rpartition("/")[0]
                annotations[DEPENDS_ON] = (
                    f"{group}/namespaces/n/{target['kind']}/{target['metadata']['name']}"
                )
            objects.append(content)
            waves.append(wave)
    return manifests(*objects)


@given(_sets(), st.data())
def test_shuffled_input_gives_one_order_that_respects_every_edge(objects, data):
    ordering = order_manifests(objects)
    assert order_manifests(data.draw(st.permutations(objects))).as_json() == ordering.as_json()
    stage = {entry.manifest: entry.stage for entry in ordering.objects}
    assert set(stage) == set(objects)
    assert list(stage.values()) == sorted(stage.values())
    for entry in ordering.objects:
        for other, *_ in entry.after:
            assert all(
                stage[each] < entry.stage for each in (other.members if isinstance(other, Group) else [other])
            )
        assert bool(entry.manifest.annotations.get(DEPENDS_ON)) <= bool(entry.after)
    waves = [int(each.annotations[WAVE]) for each in stage if WAVE in each.annotations]
    assert waves == sorted(waves)


_FIELDS = (
    "spec template containers volumes name service webhooks clientConfig selector versions roleRef group"
)
_ANYTHING = st.recursive(
    st.sampled_from([None, 1, True, "", "a"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_FIELDS.split()), inner, max_size=3)
    ),
)


@given(_ANYTHING)
def test_malformed_fields_are_left_for_the_server_to_refuse(value):
    kinds = [
        "Pod",
        "Deployment",
        "RoleBinding",
        "Ingress",
        "APIService",
        "Service",
        "CustomResourceDefinition",
    ]
    objects = [make(kind, "a", spec=value, roleRef=value, subjects=value) for kind in kinds]
    assert len(order(*objects, webhook("h", "default/a") | {"webhooks": value}).objects) == len(kinds) + 1


@pytest.mark.corpus
@pytest.mark.parametrize("by", ["deps", "tier", "name"])
def test_every_file_of_the_corpus_is_ordered(corpus, by):
    files = sorted((corpus / "manifests").iterdir())
    assert files
    for file in files:
        ordering = order_manifests(read_manifests([file]), by)
        assert len(ordering.objects) == file.read_text().count("\nkind: ")
        assert ordering.order_warnings == ()


def test_an_unknown_way_to_order_is_refused():
    with pytest.raises(NodeplanError, match=r"by 'foo'. Use deps, tier, name"):
        order_manifests([], by="foo")
