"""`label`, `taint` and `annotate`, and who changed what."""

import subprocess

import pytest
from msgspec.structs import replace

from nodeplan import Journal, Labeler, LiveBackend, NodeplanError, apply_cluster, plan_undo, read_nodes
from nodeplan.steps import StepState
from tests.inventory.diff.inventories import record
from tests.live.roles import released_role
from tests.support.commands import installed
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object


@pytest.fixture
def site(site, monkeypatch):
    site.cluster.empty()
    site.cluster.add_nodes(
        node_object("a", {"zone": "x"}, ["gpu:NoSchedule", "gpu=1:NoExecute"]), node_object("b")
    )
    site.folder.mkdir()
    monkeypatch.chdir(site.folder)
    return site


def run(site, line, code=0):
    return site.run(*line.split(), code=code)


def events(cluster):
    return cluster.request("GET", "/api/v1/events")["items"]


def test_kubectls_forms_need_no_inventory_add_no_prefix_and_are_undone(site):
    before = site.settings()
    assert (
        installed(
            "label", "nodes", "a", "node/b", "team=ml", "zone-", "-y", "--kubeconfig", site.kubeconfig
        ).code
        == 0
    )
    run(site, "taint -l team=ml dedicated=ml:NoSchedule gpu- -y")
    run(site, "annotate --all note=a=b:c- -y")
    taints = [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]
    after = {"labels": {"team": "ml"}, "taints": taints, "annotations": {"note": "a=b:c-"}}
    assert site.settings() == {"a": after, "b": after}
    for entry in run(site, "history -o json").json["applies"]:
        site.undo(entry["id"])
    assert site.settings() == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("label a b zone=y -y", "a: the label zone already has the value 'x'"),
        ("taint a gpu=2:NoExecute -y", "add --overwrite"),
        ("label a zone=y zone- -y", "given twice"),
        ("taint a gpu=2:NoExecute gpu- -y", "both set and removed"),
        ("annotate a note=caf\udce9 -y", "not UTF-8"),
        ("label a -y", "Say what to change"),
        ("label team=ml -y", "Name at least one node"),
        ("label a team=m/l -y", "not a valid label or taint value"),
        ("taint a team=ml -y", "has no effect"),
        ("label aa team=ml -y", "There is no node 'aa'"),
        ("label a team=ml", "needs --yes"),
        ("label a team=ml -y --save", "holds no cluster.yaml"),
        ("taint b away:NoExecute -y", "--allow-disruption"),
        ("taint b away:NoExecute -y --allow-disruption --require-room", "room is no_room"),
    ],
)
def test_a_doubtful_line_writes_nothing(site, line, words):
    create(site.cluster, pod_object("web", "b", owner="ReplicaSet/web"))
    assert words in run(site, line, code=2).err and site.cluster.writes() == []


def test_what_is_already_so_needs_no_write(site):
    assert "there is no label team to remove" in run(site, "label a zone=x team-").err
    assert site.cluster.writes() == []


def test_an_inventory_that_would_revert_it_is_named_and_save_keeps_it(site):
    site.declare({"a": {"labels": {"tier": "web"}}})
    site.apply()
    assert "would revert" not in run(site, "label a team=ml -y").err
    assert (
        "would revert the label example.com/tier"
        in run(site, "label a example.com/tier=db --overwrite -y").err
    )
    site.plan(code=1)
    text = (site.folder / "cluster.yaml").read_text()
    run(site, "label a example.com/tier=db disk=ssd --save --dry-run")
    assert (site.folder / "cluster.yaml").read_text() == text
    assert "Edited a in cluster.yaml" in run(site, "label a example.com/tier=db disk=ssd --save -y").err
    site.plan(code=0)
    assert site.settings()["a"]["annotations"] == record(labels=["disk", "example.com/tier"])


def test_the_journal_and_an_event_say_who_changed_it_and_why(site):
    site.declare(
        {"a": {"labels": {"tier": "web"}, "annotations": {"token": "hunter2"}}, "b": {"labels": {"x": "1"}}}
    )
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Declare"]):
        subprocess.run([*git, *words], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    applied = site.apply("--reason", "new tier", "-o", "json").json["journal_id"]
    run(site, "cordon b -y --reason disk")

    cordon, entry = run(site, "history -o json").json["applies"]
    assert [entry[key] for key in ("user", "commit", "reason")] == ["product", commit, "new tier"]
    assert (cordon["kind"], cordon["nodes"][0]["cordoned"]) == ("cordon", True)
    shown = run(site, f"history {applied[:-1]}").out
    assert all(
        text in shown for text in ("user: product", commit, "reason: new tier", "[+] b: example.com/x=1")
    )
    by_key = run(site, "history --key tier").out
    assert "[+] a: example.com/tier=web" in by_key and "[+] b" not in by_key and "cordon" not in by_key
    assert [it["id"] for it in run(site, "history --node a -o json").json["applies"]] == [applied]
    assert [it["id"] for it in run(site, "history --cluster prod -o json").json["applies"]] == [applied]
    assert [it["id"] for it in run(site, "history --limit 1 -o json").json["applies"]] == [cordon["id"]]
    assert "Several ids" in run(site, "history 2", code=2).err

    said = {(it["involvedObject"]["name"], it["reason"]): it["message"] for it in events(site.cluster)}
    assert said.keys() == {("a", "NodeplanApplied"), ("b", "NodeplanApplied"), ("b", "NodeplanCordoned")}
    assert "by product; reason: new tier" in said["a", "NodeplanApplied"] and "hunter2" not in str(said)


def test_a_role_without_events_costs_one_refusal(site):
    site.kubeconfig = site.cluster.kubeconfig_for("writer")
    with released_role(site.cluster, "writer", "nodeplan-write"):
        ran = run(site, "annotate --all note=1 -y")
    asked = [it for it in site.cluster.requests() if it.get("objectRef", {}).get("resource") == "events"]
    assert (ran.err, len(asked), events(site.cluster)) == ("", 1, [])


def test_a_plain_undo_is_of_the_latest_apply_and_names_a_later_cordon(site):
    run(site, "label b team=ml -y")
    cordon = run(site, "cordon b -y -o json").json["journal_id"]
    assert f"The later cordon of b stays. To take that back: nodeplan undo {cordon}" in site.undo().err
    assert site.having("team") == [] and site.cluster.node("b")["spec"]["unschedulable"]
    assert site.undo(cordon).out == "b: uncordoned\n"
    assert site.settings()["b"] == {"labels": {}, "taints": [], "annotations": {}}


def test_drift_names_the_last_writer(site):
    site.declare({"a": {"labels": {"tier": "web"}}})
    site.apply()
    site.cluster.patch_node("a", {"metadata": {"labels": {"example.com/tier": "db"}}})
    (writer,) = site.plan("-o", "json", code=1).json["last_writers"]
    assert (writer["node"], writer["key"], writer["manager"]) == ("a", "example.com/tier", "someone-else")
    assert f"(was db)\n      last written by someone-else at {writer['time']}" in site.plan(code=1).out


def test_a_node_or_a_taint_that_is_named_twice_changes_once(site):
    result = run(site, "taint nodes/a no/a gpu- gpu:NoSchedule- -y -o json").json
    assert [change["key"] for change in result["changes"]] == ["gpu:NoSchedule", "gpu:NoExecute"]


def test_what_else_a_save_leads_to_is_said_before_the_question(site):
    site.declare({"a": {}})
    run(site, "label b example.com/theirs=1 -y")
    assert "[-] b: example.com/theirs" in run(site, "label b team=ml --save", code=2).err


@pytest.mark.parametrize("colleague", ["kubectl", "nodeplan"])
def test_undo_leaves_a_colleagues_later_cordon(site, colleague):
    mine = run(site, "cordon a b -y -o json").json["journal_id"]
    site.cluster.patch_node("a", {"spec": {"unschedulable": None}})
    if colleague == "kubectl":
        site.cluster.patch_node("a", {"spec": {"unschedulable": True}})
    else:
        assert installed("cordon", "a", "-y", "--kubeconfig", site.cluster.kubeconfig_for("admin")).code == 0
    ran = site.undo(mine)
    assert ran.out == "b: uncordoned\n" and "a: skipped: it was cordoned again" in ran.err
    assert site.cluster.node("a")["spec"]["unschedulable"]


@pytest.mark.parametrize("form", ["text", "json"])
def test_undo_names_its_entry_on_stderr_and_no_yaml_that_was_not_used(site, form):
    run(site, "label b team=ml -y")
    ran = site.undo("-o", form)
    assert ran.err.count("Undoing 2") == 1 and "YAML" not in ran.err
    assert form == "json" or "Undoing" not in ran.out


def test_undo_refuses_a_cluster_that_was_rebuilt_at_the_same_address(site):
    journal, entry_id = Journal(), run(site, "label b team=ml -y -o json").json["journal_id"]
    journal.save(replace(journal.find(entry_id), cluster_id="before-the-rebuild"))
    assert "has another cluster_id" in site.undo(code=2).err and site.having("team") == ["b"]


def test_another_change_to_an_unfinished_node_resumes_nothing(site):
    journal, entry_id = Journal(), run(site, "label a b team=ml -y -o json").json["journal_id"]
    entry = journal.find(entry_id)
    journal.save(replace(entry, nodes=[entry.nodes[0], replace(entry.nodes[1], outcome=StepState.SKIPPED)]))
    assert "carried on" not in run(site, "label b disk=ssd -y").err


async def test_a_labeler_refuses_the_undo_of_a_cordon_rather_than_skip_it(site):
    entry = Journal().find(run(site, "cordon b -y -o json").json["journal_id"])
    async with LiveBackend.open(site.kubeconfig) as backend:
        plan = plan_undo(entry, await read_nodes(backend), backend.target)
        with pytest.raises(NodeplanError, match="apply_cluster"):
            await Labeler(backend).apply_plan(plan)
        assert (
            await apply_cluster(plan, backend, reason="caf\udce9")
        ).summary == "Result: 1 node uncordoned."


def test_an_uncordon_that_asks_nothing_writes_nothing(site):
    run(site, "cordon b -y")
    site.cluster.patch_node("b", {"spec": {"unschedulable": None}})
    site.cluster.forget_requests()
    assert run(site, "uncordon b").out == "b: already uncordoned\n" and site.cluster.writes() == []
