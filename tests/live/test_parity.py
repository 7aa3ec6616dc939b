"""The app, the command and the library make the same plan of the same inputs, and refuse the same things."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from textual.worker import WorkerFailed

import nodeplan as library
from nodeplan.kube.scope import Scope
from nodeplan.kube.selectors import Selector
from nodeplan.plan.execute.executor import Execution
from nodeplan_tui.cli import running
from nodeplan_tui.render.plan_json import plan_json
from tests.inventory.diff.inventories import settings_of
from tests.support.commands import nodeplan
from tests.support.driving import open_app
from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object, pod_object

HEAD = "cluster: prod\nlabel_prefix: example.com\n"
LABELLING = HEAD + "nodes:\n- {name: a, labels: {tier: web, x: one}}\n- {name: b, labels: {x: one}}\n"
EVICTING = HEAD + "nodes:\n- {name: a, labels: {tier: web}, taints: ['gpu:NoExecute']}\n"
WITH_MANIFEST = LABELLING + "manifests: [m.yaml]\n"
HOMELESS = json.dumps(deployment_object("parity", 0, selector={"nowhere": "true"}))


def add_pod(cluster, folder):
    create(cluster, pod_object("db", "a", selector={"example.com/tier": "web"}))


def writing(name, text):
    return lambda cluster, folder: (folder / name).write_text(text)


def nothing(cluster, folder):
    pass


@dataclass
class Case:
    inventory: str
    says: str
    """In the output of each."""
    written: str = ""
    """The nodes that end up changed."""
    ok: bool = False
    files: dict = field(default_factory=dict)
    before: Callable = nothing
    meanwhile: Callable = nothing
    """While the question is open."""
    names: tuple = ()
    selector: str = ""
    action: str = "apply"
    asks: bool = True


CASES = {
    "a file that looks cut short": Case(
        HEAD + "nodes:\n- name: a\n  labels:\n", "Was it cut short?", "a", True
    ),
    "a manifest that fits no node": Case(
        WITH_MANIFEST, "fits no node", ok=True, files={"m.yaml": HOMELESS}, action="dry run"
    ),
    "a broken manifest": Case(WITH_MANIFEST, "m.yaml:1", files={"m.yaml": "kind: Pod\n"}, asks=False),
    "a cordon that strands a pod": Case(
        LABELLING, "1 pod stranded", ok=True, before=add_pod, names=("a",), action="cordon"
    ),
    "names and a selector": Case(
        LABELLING, "1 node change applied", "a", True, names=("a", "b"), selector="zone=x"
    ),
    "a mistyped name": Case(LABELLING, "There is no node 'bb'", names=("a", "bb"), asks=False),
    "a saved inventory": Case(
        LABELLING, "cluster.yaml has changed", meanwhile=writing("cluster.yaml", EVICTING)
    ),
    "a saved manifest": Case(
        WITH_MANIFEST,
        "m.yaml has changed",
        files={"m.yaml": HOMELESS},
        meanwhile=writing("m.yaml", HOMELESS + "\n"),
    ),
    "a new included file": Case(
        LABELLING + "include: [n]\n",
        "new.yaml has appeared",
        files={"n/old.yaml": "profiles: {old: {}}\n"},
        meanwhile=writing("n/new.yaml", "profiles: {new: {}}\n"),
    ),
    "a pod that arrives": Case(EVICTING, "default/db", meanwhile=add_pod),
    "a key that someone sets": Case(
        LABELLING,
        "example.com/x is now 'two'",
        "b",
        meanwhile=lambda cluster, _: cluster.patch_node(
            "b", {"metadata": {"labels": {"example.com/x": "two"}}}
        ),
    ),
    "harm without consent": Case(EVICTING, "1 pod evicted", before=add_pod, action="no consent"),
    "another cluster's id": Case(
        LABELLING + "cluster_id: 0c5f7d1e-0000-4000-8000-000000000000\n", "another cluster", asks=False
    ),
    "a dry run with a missing node": Case(
        LABELLING + "- {name: gone}\n", "the plan has 1 error", action="dry run"
    ),
}


async def through_the_command(case, cluster, folder, monkeypatch):
    monkeypatch.setattr(running, "confirm", lambda question: case.meanwhile(cluster, folder))
    words = ["cordon"] if case.action == "cordon" else ["apply", folder]
    words += [f"--node={name}" for name in case.names] + ["--dry-run"] * (case.action == "dry run")
    ran = nodeplan(
        *words, *(["-l", case.selector] if case.selector else []), "--kubeconfig", cluster.kubeconfig
    )
    assert ran.code == (0 if case.ok else 2), ran
    return ran.out + ran.err


async def through_the_library(case, cluster, folder, monkeypatch):
    said = []
    async with library.LiveBackend.open(cluster.kubeconfig) as backend:
        try:
            inventory = library.load_inventory(folder)
            plan = await library.plan_cluster(inventory, backend, nodes=case.names, selector=case.selector)
            said += [*plan.problems, *plan.warnings, *plan.notes]
            case.meanwhile(cluster, folder)
            result = await library.apply_cluster(plan, backend, dry_run=case.action == "dry run")
        except library.NodeplanError as error:
            assert not case.ok
            return " ".join([*said, str(error)])
    assert result.ok == case.ok
    return " ".join([*said, result.summary])


async def through_the_app(case, cluster, folder, monkeypatch):
    try:
        return await by_keys(case, cluster, folder)
    except WorkerFailed as ended:
        # The app ends on a scope that the command refuses, and prints the same error.
        assert isinstance(ended.error, library.NodeplanError) and not case.asks
        return str(ended.error)


async def by_keys(case, cluster, folder):
    scope = Scope(case.names, Selector.parse(case.selector))
    async with open_app(folder, (200, 50), scope=scope, kubeconfig=cluster.kubeconfig) as ui:
        await ui.until(
            lambda: ui.app.return_code or ui.main.session.is_settled or case.says in ui.text(), "the plan"
        )
        if ui.app.return_code:
            return ""
        await ui.press({"dry run": "d", "cordon": "c"}.get(case.action, "a"))
        if not case.asks:
            # A pane may show the same words before the action has ended.
            await ui.at_main()
            await ui.see(case.says)
            return ui.text()
        shown = ""
        if case.action != "dry run":
            await ui.dialog("esc: No")
            shown = ui.text("#frame")
            case.meanwhile(cluster, folder)
            await ui.press("tab", "enter")
        await ui.dialog("That is not the cluster's name" if case.action == "no consent" else "esc: close")
        # The border changes a frame before the text above it has its new height.
        await ui.until(lambda: case.says in f"{shown} {ui.text('#frame')}", case.says)
        await ui.pause()
        return f"{shown} {ui.text('#frame')}"


@pytest.fixture
def built(monkeypatch):
    """The plans that reach the one executor."""
    plans, begin = [], Execution.__init__

    def noting(execution, plan, *arguments):
        plans.append(plan)
        begin(execution, plan, *arguments)

    monkeypatch.setattr(Execution, "__init__", noting)
    return plans


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
async def test_every_way_in_gives_the_same_plan_diagnostics_and_refusal(
    case, cluster, built, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    ways = [through_the_command, through_the_app] + [through_the_library] * (case.action != "cordon")
    reports = []
    for way in ways:
        cluster.reset()
        cluster.add_nodes(node_object("a", {"example.com/tier": "web", "zone": "x"}), node_object("b"))
        (tmp_path / "n" / "new.yaml").unlink(missing_ok=True)
        for name, text in {"cluster.yaml": case.inventory, **case.files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        case.before(cluster, tmp_path)
        before = {name: settings_of(node) for name, node in cluster.nodes().items()}
        built.clear()

        output = " ".join((await way(case, cluster, tmp_path, monkeypatch)).split())

        assert case.says in output, f"{way.__name__}: {output}"
        assert [it.message for plan in built for it in plan.diagnostics if it.message not in output] == [], (
            way
        )
        if case.action == "cordon":
            assert cluster.node("a")["spec"]["unschedulable"]
        else:
            changed = [name for name, node in cluster.nodes().items() if settings_of(node) != before[name]]
            assert "".join(changed) == case.written, way
        if not case.ok:
            assert [it for it in cluster.writes() if "dryRun" not in it["requestURI"]] == [], way
        # The nodes were made anew for each, so their times differ.
        reports.append([plan_json(plan) | {"last_writers": len(plan.last_writes)} for plan in built])
    if case.action == "no consent":
        # The app's own dialog stops it before the executor.
        assert reports.pop(ways.index(through_the_app)) == []
    assert all(report == reports[0] for report in reports)
    assert len(reports[0]) == case.asks
