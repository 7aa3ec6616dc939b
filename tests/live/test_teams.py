"""A project of two clusters: `--all`, `--strict`, and the example workflows."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.inventory.diff.inventories import write_inventory
from tests.support.commands import NODEPLAN, installed
from tests.support.control_plane import free_port
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object

WORKFLOWS = Path(__file__).parents[2] / "examples" / "github-actions"
WEB = {"a": {"labels": {"tier": "web"}}}
# GitHub's side: comments and artifacts go to a folder. The reviewed commit is in pull requests 12 and 120.
GH = r"""#!/bin/sh
case "$1 $2" in
  "pr comment") cat "$5" >> "$GITHUB/comments" ;;
  "api "*/commits/tip/pulls) printf '12\treviewed\n' ;;
  "api --paginate") printf "$LABEL_EVENTS" ;;
  "run list") printf '%s\t2030-01-02T00:00:00Z\tPlan for pull request %s\n' 8 120 7 12 ;;
  "run download") [ "$3" = 7 ] && cp "$GITHUB/$5" plan.json ;;
  *) exit 1 ;;
esac
"""
BEFORE_THE_PLAN, AFTER_THE_PLAN = "labeled\t2030-01-01T00:00:00Z\n", "labeled\t2030-01-03T00:00:00Z\n"


@pytest.fixture
def project(cluster, other_cluster, tmp_path, monkeypatch):
    servers = {"prod": cluster, "staging": other_cluster}
    config = {"apiVersion": "v1", "kind": "Config", "current-context": "prod", "clusters": [], "contexts": []}
    config["users"] = [{"name": "product", "user": {"token": "product-token"}}]
    for name, server in servers.items():
        server.add_nodes(node_object("a"))
        write_inventory(tmp_path / "project" / "clusters" / name, WEB, cluster=name, context=name)
        address = {"server": server.server, "certificate-authority": str(server.ca_file)}
        config["clusters"].append({"name": name, "cluster": address})
    config["clusters"].append({"name": "down", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}})
    for it in config["clusters"]:
        config["contexts"].append({"name": it["name"], "context": {"cluster": it["name"], "user": "product"}})
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_every_cluster_is_planned_on_its_own_context_and_the_worst_code_wins(project):
    assert installed("apply", "clusters/staging", "--yes").code == 0
    ran = installed("plan", "--all", "-o", "json")
    sizes = {it["cluster"]: len(it["changes"]) for it in ran.json["clusters"]}
    assert (ran.code, sizes, installed("validate", "--all").code) == (1, {"prod": 1, "staging": 0}, 0)

    write_inventory(project / "clusters" / "down", WEB, context="down")
    write_inventory(project / "clusters" / "loose", WEB)
    write_inventory(project / "clusters" / "typo", {"a": {"lables": {}}}, context="prod")
    ran = installed("plan", "--all", "-o", "json")
    errors = {it["folder"]: " ".join(it["errors"]) for it in ran.json["clusters"]}
    assert ran.code == 2 and [name for name, said in errors.items() if not said] == ["prod", "staging"]
    assert "no 'context' and no 'cluster_id'" in errors["loose"] and "lables" in errors["typo"]
    ran = installed("validate", "--all", "-o", "json")
    assert (ran.code, [it["folder"] for it in ran.json["clusters"] if not it["valid"]]) == (
        2,
        ["loose", "typo"],
    )


def test_a_strict_plan_counts_what_is_not_declared_and_never_removes_it(site):
    site.cluster.add_nodes(node_object("a"), node_object("stray"))
    site.declare(WEB)
    patch = {"spec": {"taints": [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]}}
    path = "/api/v1/nodes/a?fieldManager=kubectl-taint"
    site.cluster.request("PATCH", path, patch, "application/merge-patch+json")
    site.apply()
    site.plan(code=0)
    found = site.plan("--strict", "-o", "json", "--out", site.folder / "plan.json", code=1).json
    assert (found["changes"], found["uncovered"]) == ([], ["stray"])
    assert found["undeclared"] == [
        {"node": "a", "field": "taint", "key": "dedicated:NoSchedule", "value": "db"}
    ]
    site.cluster.forget_requests()
    site.run("apply", "--plan", site.folder / "plan.json", "--yes")
    assert site.cluster.writes() == []


def read_workflow(name):
    return yaml.safe_load((WORKFLOWS / f"nodeplan-{name}.yml").read_text())


@pytest.mark.parametrize("name", ["plan", "apply", "drift"])
def test_a_kubeconfig_goes_only_to_a_job_in_an_environment_of_its_own(name):
    jobs = [job for job in read_workflow(name)["jobs"].values() if "secrets." in json.dumps(job)]
    assert [job.get("environment") for job in jobs] == [f"nodeplan-{name}"]


def test_an_apply_runs_from_main_and_on_its_tip():
    apply = read_workflow("apply")
    # YAML 1.1 reads the key `on` as true.
    assert apply[True] == {"push": {"branches": ["main"]}}
    assert apply["jobs"]["apply"]["steps"][0]["with"] == {"ref": "main"}


@pytest.fixture
def workflow(project, tmp_path):
    """Runs a workflow's commands, each job in a checkout of its own. Gives whether all passed."""
    github = tmp_path / "github"
    github.mkdir()
    for name, script in {"gh": GH, "pipx": "#!/bin/sh\n", "git": "#!/bin/sh\necho tip\n"}.items():
        (github / name).write_text(script)
        (github / name).chmod(0o755)
    environment = {
        "HOME": os.environ["HOME"],
        "PATH": f"{github}:{Path(NODEPLAN).parent}:{os.environ['PATH']}",
        "GITHUB": str(github),
        "GITHUB_STEP_SUMMARY": str(github / "summary"),
        "GITHUB_ENV": str(github / "env"),
        "GITHUB_REPOSITORY": "team/clusters",
    }

    def run_job(job, given):
        checkout = shutil.copytree(project, tmp_path / f"checkout-{len(list(tmp_path.iterdir()))}")
        (github / "env").write_text("")
        for step in job["steps"]:
            if "upload-artifact" in step.get("uses", ""):
                shutil.copy(checkout / step["with"]["path"], github / f"plan-{given['CLUSTER']}")
            elif "run" in step:
                names = [*job.get("env", ()), *step.get("env", ()), "LABEL_EVENTS"]
                env = environment | {name: given.get(name, "7") for name in names}
                env |= dict(line.split("=") for line in (github / "env").read_text().splitlines())
                if subprocess.run(["bash", "-e", "-c", step["run"]], cwd=checkout, env=env).returncode:
                    return False
        return True

    def run(name, labels="", origin="team/clusters"):
        given = {"CONFIG": (tmp_path / "kubeconfig").read_text(), "LABEL_EVENTS": labels, "FROM": origin}
        return all(
            run_job(job, given | {"CLUSTER": cluster})
            for job in read_workflow(name)["jobs"].values()
            for cluster in job.get("strategy", {}).get("matrix", {}).get("cluster", [""])
        )

    run.github = github
    return run


def test_the_example_workflows_comment_apply_on_merge_and_find_drift(
    project, workflow, cluster, other_cluster
):
    create(cluster, pod_object("web", "a"))
    write_inventory(project / "clusters" / "prod", {"a": {"taints": ["away:NoExecute"]}}, context="prod")
    assert not workflow("drift") and "2 clusters" in (workflow.github / "summary").read_text()
    assert not workflow("plan", origin="fork/clusters") and workflow("plan")
    verdicts = re.findall(r"(?m)^### \S+ (.*)", (workflow.github / "comments").read_text())
    assert verdicts == [
        "Changes that disrupt no pod now: `staging`",
        "May disrupt pods, and needs `--allow-disruption`: `prod`",
    ]
    assert not workflow("apply", BEFORE_THE_PLAN) and cluster.writes() == []
    assert other_cluster.node("a")["metadata"]["labels"] == {"example.com/tier": "web"}

    staging = project / "clusters" / "staging" / "cluster.yaml"
    reviewed = staging.read_text()
    staging.write_text(reviewed.replace("web", "merged-since"))
    assert not workflow("apply", AFTER_THE_PLAN) and cluster.writes() == []
    staging.write_text(reviewed)
    assert workflow("apply", BEFORE_THE_PLAN + AFTER_THE_PLAN) and workflow("drift")
