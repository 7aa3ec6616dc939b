import os
import re
from pathlib import Path

import click
import pytest

from nodeplan_tui.cli import run
from nodeplan_tui.cli.commands import nodeplan as command_group
from tests.cli.mock_site import mock_site
from tests.support.commands import SAMPLES, nodeplan, start_nodeplan
from tests.support.objects import node_object
from tests.support.workloads import deployment_object

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "commands.md").read_text()
NODES = [node_object("a", {"example.com/tier": "web"}), node_object("unmanaged")]
IN_SYNC, DRIFTED = {"a": {"labels": {"tier": "web"}}}, {"a": {"labels": {"tier": "batch"}}}


@pytest.mark.parametrize(
    ("nodes", "codes"),
    [
        (IN_SYNC, [0, 0, 0, 0]),
        (DRIFTED, [1, 2, 0, 0]),
        (IN_SYNC | {"missing": {}}, [2, 2, 2, 2]),
        (DRIFTED | {"unmanaged": {"profile": "unknown"}}, [2, 2, 2, 2]),
        ({"a": {"labels": {"tier": "no spaces"}}}, [2, 2, 2, 2]),
    ],
)
@pytest.mark.parametrize("output", ["text", "json"])
def test_exit_codes(tmp_path, nodes, codes, output):
    site = [*mock_site(tmp_path, NODES, nodes), "-o", output]
    commands = [["plan"], ["apply"], ["apply", "--dry-run"], ["apply", "--yes"]]
    assert [nodeplan(*command, *site).code for command in commands] == codes


def test_a_saved_plan_with_errors_does_not_look_clean(tmp_path):
    ran = nodeplan("plan", *mock_site(tmp_path, NODES, IN_SYNC | {"missing": {}}))
    assert "Plan for prod: No changes. It is incomplete: 1 error." in ran.out


def test_a_bug_exits_with_2(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("nodeplan.plan.build.node_steps.Planner.diffs", lambda *_: 1 / 0)
    assert run(["plan", *map(str, mock_site(tmp_path, NODES, DRIFTED))]) == 2
    assert "unexpected ZeroDivisionError" in capsys.readouterr().err


def test_the_json_contract(tmp_path):
    site = mock_site(tmp_path, NODES, {"a": DRIFTED["a"] | {"taints": ["t:NoSchedule"]}, "gpu-09": {}})
    keys = ["node", "field", "operation", "key", "value", "old"]
    rows = [
        ["a", "label", "update", "example.com/tier", "batch", "web"],
        ["a", "taint", "add", "t:NoSchedule", "", None],
    ]
    changes = [dict(zip(keys, row, strict=True)) for row in rows]
    plan = {"version": 1, "cluster": "prod", "missing": ["gpu-09"], "changes": changes, "impact": []}
    assert plan.items() <= nodeplan("plan", *site, "-o", "json").json.items()
    for options, applied in [(["--yes"], 2), (["--dry-run"], 0), ([], 0)]:
        expected = plan | {"applied": applied, "skipped": 2 - applied, "failed": 0}
        assert expected.items() <= nodeplan("apply", *site, *options, "-o", "json").json.items()


def test_without_a_terminal_a_piped_yes_is_no_consent(tmp_path):
    ran = nodeplan("apply", *mock_site(tmp_path, NODES, DRIFTED), stdin=b"y\n")
    assert ran.code == 2 and "needs --yes" in ran.err
    assert nodeplan("history", "-o", "json").json == {"version": 1, "applies": []}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["-l", ""], 2, "it is empty"),
        (["-l", "a=(b"], 2, "--selector"),
        (["--node", "unmanagd"], 2, "Did you mean unmanaged?"),
        (["--pause", "5"], 2, "give a batch size"),
        (["--batch", "1", "--pause", "soon"], 2, "is not a duration"),
        (["--batch", "0"], 2, "--batch"),
        (["-l", "tier=web"], 0, "warning: No node matches the selector."),
        (["--node", "unmanaged"], 0, "warning: The inventory covers none of the chosen nodes."),
    ],
)
def test_a_mistaken_option_is_named_and_writes_nothing(tmp_path, options, code, words):
    ran = nodeplan("apply", *mock_site(tmp_path, NODES, DRIFTED), "--yes", *options)
    assert ran.code == code and words in ran.err
    assert nodeplan("history").out == ""


def test_history_lists_what_it_can_read_and_reports_the_rest(tmp_path, private_home):
    entry_id = nodeplan("apply", *mock_site(tmp_path, NODES, DRIFTED), "-y", "-o", "json").json["journal_id"]
    next(private_home.rglob(f"{entry_id}.json")).with_name("1.json").write_text("{")
    ran = nodeplan("history")
    assert re.fullmatch(rf"ID .*\n{entry_id} .* prod +mock \(mock\) +- +tier on a +applied\n", ran.out)
    assert ran.code == 2 and "1.json: is not a journal entry" in ran.err
    assert "has no apply '../1'" in nodeplan("undo", "../1").err


def test_only_what_exists_shows_its_diff(tmp_path):
    manifests = [deployment_object("new"), deployment_object("old", 3)]
    site = mock_site(tmp_path, [*NODES, deployment_object("old")], IN_SYNC, manifests)
    text = nodeplan("plan", *site).out
    assert text.startswith("[+] Deployment default/new: create\n[~] Deployment default/old")
    assert "+  replicas: 3" in text
    assert all(step["diff"] for step in nodeplan("plan", *site, "-o", "json").json["manifests"])


def test_a_manifest_that_fits_no_node_after_the_plan_is_a_warning(tmp_path):
    manifests = [deployment_object(tier, selector={"example.com/tier": tier}) for tier in ("web", "batch")]
    site = mock_site(tmp_path, NODES, DRIFTED, manifests)
    for options, unfit in [([], "web"), (["--only", "manifests"], "batch")]:
        _, warning = nodeplan("plan", *site, *options).err.splitlines()
        assert warning.startswith(f"warning: Deployment default/{unfit}, after this plan: fits no node")


def test_a_plan_of_nodes_alone_loads_no_code_for_the_other_parts(tmp_path):
    environment = os.environ | {"PYTHONVERBOSE": "1"}
    _, trace = start_nodeplan("plan", *mock_site(tmp_path, NODES, DRIFTED), env=environment).communicate()
    loaded = re.findall(r"(?m)^import 'nodeplan\.(addons\.[\w.]+|[\w.]+\.eksa)", trace)
    assert sorted(loaded) == ["addons.config_hash", "addons.subnets", "addons.subnets.tag_record"]


def leaves(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        # The app's page has the options of these.
        if name not in ("ui", "demo"):
            command = group.get_command(context, name)
            yield from leaves(command) if isinstance(command, click.Group) else [command]


def test_the_manual_names_every_command_and_option_and_no_other():
    commands = list(leaves(command_group))
    assert [it.name for it in commands if not re.search(rf"`(eksa )?{it.name}\b", PAGE)] == []
    flags = {flag for it in commands for option in it.params for flag in option.opts if flag.startswith("--")}
    assert set(re.findall(r"`(--[a-z-]+)", PAGE)) == flags | {"--help", "--version"}


def keys_in(content):
    if isinstance(content, dict):
        return content.keys() | keys_in(list(content.values()))
    return set().union(*map(keys_in, content)) if isinstance(content, list) else set()


@pytest.mark.parametrize("sample", ["gpu-fleet", "eks-addons"])
def test_the_manual_names_every_json_key_of_an_apply(sample):
    ran = nodeplan(
        "apply", SAMPLES / sample, "--mock", SAMPLES / sample / "state.yaml", "--dry-run", "-o", "json"
    )
    linked = [(DOCS / name).read_text().partition("## JSON")[2] for name in ("room.md", "findings.md")]
    documented = "".join([(DOCS / "json.md").read_text(), *linked])
    assert keys_in(ran.json) <= set(re.findall(r"`(\w+)`", documented))


def test_the_help_groups_the_commands_by_job_and_each_has_an_example():
    overview = nodeplan("--help").out
    assert re.search(r"Service nodes:\n +cordon ", overview) and "..." not in overview.partition("Look:")[2]
    helps = {it.name: it.help for it in (*leaves(command_group), *map(command, ["ui", "demo"]))}
    assert [
        name for name, text in helps.items() if not re.search(rf"Examples?:(?s:.*)nodeplan .*{name}", text)
    ] == []


def command(name):
    return command_group.get_command(click.Context(command_group), name)
