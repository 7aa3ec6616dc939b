"""What the API server's own rules do to an apply: admission policies and RBAC."""

import re
from contextlib import aclosing
from pathlib import Path

import pytest
import yaml

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.nodes import read_whole_node
from nodeplan.cluster.watch import Listed, follow_nodes
from tests.live.roles import released_role
from tests.support.commands import nodeplan
from tests.support.control_plane import ApiFailure, ignoring
from tests.support.fault_proxy import FaultProxy, before_forwarding
from tests.support.objects import node_object
from tests.support.waiting import wait_until
from tests.support.workloads import create, pod_object

_SAFETY = (Path(__file__).parents[2] / "docs" / "safety.md").read_text()
ROLES = {
    role["metadata"]["name"]: role
    for role in yaml.safe_load_all(re.findall("(?s)```yaml(.*?)```", _SAFETY)[0])
}


@pytest.fixture(scope="module")
def shared_control_plane(new_control_plane):
    """This module's own, since it leaves policies and roles behind."""
    flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1",
    ]
    with new_control_plane(extra_flags=flags) as control_plane:
        yield control_plane


def add_policy(cluster, version, kind, node, spec, binding):
    """For updates of one node. Returns once it is in force."""
    api = f"admissionregistration.k8s.io/{version}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
    spec = spec | {"matchConstraints": {"resourceRules": [rule | {"resourceNames": [node]}]}}
    for plural, content in [("policies", spec), ("policybindings", binding | {"policyName": node})]:
        cluster.request(
            "POST", f"/apis/{api}/{kind}admission{plural}", {"metadata": {"name": node}, "spec": content}
        )

    def in_force():
        patch = {"metadata": {"labels": {"example.com/x": "1"}}}
        try:
            reply = cluster.request(
                "PATCH", f"/api/v1/nodes/{node}?dryRun=All", patch, "application/merge-patch+json"
            )
        except ApiFailure as failure:
            return "denied request" in str(failure)
        return reply["metadata"]["labels"] != patch["metadata"]["labels"]

    wait_until(in_force, "the policy")


def test_a_refusal_of_one_node_shows_in_dry_run_and_apply(cluster, site):
    cluster.add_nodes(*map(node_object, ["a", "frozen", "z"]))
    spec = {"validations": [{"expression": "false", "message": "ask the storage team"}]}
    add_policy(cluster, "v1", "validating", "frozen", spec, {"validationActions": ["Deny"]})
    site.declare({name: {"labels": {"x": "1"}} for name in cluster.nodes()})
    for options, counts, written in [(["--dry-run"], [0, 2, 1], []), ([], [2, 0, 1], ["a", "z"])]:
        ran = site.apply(*options, "-o", "json", code=2)
        assert re.fullmatch("error: frozen: .*ask the storage team\n", ran.err)
        assert [ran.json[key] for key in ("applied", "skipped", "failed")] == counts
        assert site.having("example.com/x") == written


def test_verifying_catches_a_mutation(cluster, site):
    cluster.add_nodes(node_object("altered"))
    expression = 'Object{metadata: Object.metadata{labels: {"example.com/x": "2"}}}'
    mutation = {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}
    add_policy(
        cluster,
        "v1beta1",
        "mutating",
        "altered",
        {"mutations": [mutation], "reinvocationPolicy": "Never"},
        {},
    )
    site.declare({"altered": {"labels": {"x": "1"}}})
    fault = "something else: the label example.com/x is '2', not '1'"
    assert f"would store {fault}" in site.apply("--dry-run", code=2).err
    assert f"stored {fault}" in site.apply(code=2).err


def grant(site, role, user):
    cluster, rbac = site.cluster, "/apis/rbac.authorization.k8s.io/v1"
    cluster.request("POST", f"{rbac}/clusterroles", ROLES[role])
    subject, reference = {"kind": "User", "name": user}, {"kind": "ClusterRole", "name": role}
    binding = {"metadata": {"name": role}, "subjects": [subject], "roleRef": reference}
    cluster.request("POST", f"{rbac}/clusterrolebindings", binding)
    review = {"spec": {"user": user, "resourceAttributes": {"verb": "list", "resource": "nodes"}}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: cluster.request("POST", reviews, review)["status"]["allowed"], "the role")
    site.kubeconfig = cluster.kubeconfig_for(user)
    cluster.add_nodes(node_object("a"), node_object("b"))
    create(cluster, pod_object("web", "a", owner="Deployment/web", phase="Succeeded"))
    site.declare({"a": {"labels": {"x": "1"}}})


def granted(role):
    rules = ROLES[role]["rules"]
    return {(verb, resource) for rule in rules for resource in rule["resources"] for verb in rule["verbs"]}


def used(cluster):
    return {
        (event["verb"], "/".join(filter(None, map(event["objectRef"].get, ["resource", "subresource"]))))
        for event in cluster.requests()
        if "objectRef" in event and event["objectRef"]["resource"] != "selfsubjectreviews"
    }


def assert_all_used(cluster, role):
    """What is asked for beyond the role is what `nodeplan-room` adds."""
    assert (
        granted(role)
        <= used(cluster)
        <= granted(role) | granted("nodeplan-room") | granted("nodeplan-findings")
    )


async def browse(site):
    """What the app reads beyond a plan: a watch, and one whole node."""
    async with LiveBackend.open(site.kubeconfig) as backend, aclosing(follow_nodes(backend)) as events:
        while not isinstance(await anext(events), Listed):
            pass
        site.cluster.add_nodes(node_object("late"))
        assert "late" in (await anext(events)).items
        assert (await read_whole_node(backend, "late"))["kind"] == "Node"


async def test_the_documented_role_for_reading_is_enough_and_all_used(cluster, site, tmp_path):
    grant(site, "nodeplan-read", "reader")
    plan = site.plan("-o", "json", code=1).json
    assert [plan[key] for key in ("impact", "broken_budgets", "daemon_gains", "lost_volumes")] == [[]] * 4
    site.run("import", tmp_path / "imported")
    await browse(site)
    assert_all_used(cluster, "nodeplan-read")
    assert "a: Cannot patch nodes" in site.apply(code=2).err
    assert len(cluster.writes()) == 1


async def test_the_documented_role_for_writing_is_enough_and_all_used(cluster, site):
    grant(site, "nodeplan-write", "writer")
    await browse(site)
    site.apply("--dry-run")
    with FaultProxy(cluster, "writer") as proxy:
        proxy.on(
            "PATCH", "", before_forwarding(lambda: cluster.patch_node("a", {"spec": {"unschedulable": True}}))
        )
        assert nodeplan("apply", site.folder, "--yes", "--kubeconfig", proxy.kubeconfig).code == 0
    assert site.undo("-o", "json").json["applied"] == 1
    site.run("uncordon", "a", "--yes")
    site.run("cordon", "a", "--yes")
    assert_all_used(cluster, "nodeplan-write")


def test_the_documented_role_for_draining_is_enough_and_all_used(cluster, site):
    grant(site, "nodeplan-drain", "nobody")
    drained = site.run("drain", "a", "--yes", "-o", "json").json
    assert (drained["drained"], drained["not_judged"]) == (True, [])
    assert_all_used(cluster, "nodeplan-drain")


def test_the_first_releases_roles_still_suffice(cluster, site):
    cluster.add_nodes(node_object("a"), node_object("b"))
    create(cluster, pod_object("web", "a", owner="Deployment/web", phase="Succeeded"))
    site.declare({"a": {"labels": {"x": "1"}}})
    # The tests above have left roles bound to these users.
    for binding in ROLES:
        with ignoring(404):
            cluster.request("DELETE", f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{binding}")
    site.kubeconfig = cluster.kubeconfig_for("reader")
    with released_role(cluster, "reader", "nodeplan-read"):
        plan = site.plan("-o", "json", code=1).json
    assert (plan["impact"], plan["stranded_workloads"], plan["needs_consent"]) == ([], None, False)
    site.kubeconfig = cluster.kubeconfig_for("writer")
    with released_role(cluster, "writer", "nodeplan-write"):
        assert site.apply("-o", "json").json["applied"] == 1
    site.kubeconfig = cluster.kubeconfig_for("nobody")
    with released_role(cluster, "nobody", "nodeplan-drain"):
        assert site.run("drain", "a", "--yes", "-o", "json").json["drained"]
