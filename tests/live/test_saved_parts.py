"""`plan --out` and `apply --plan` with every part: real helm, a real server and moto."""

import json
import os
import shutil
from base64 import b64decode, b64encode
from contextlib import chdir
from pathlib import Path

import pytest

from tests.addons.helm.inventories import inventory, release
from tests.addons.manifests.objects import make, write_objects
from tests.live.test_subnets import ELB, OURS, aws, endpoint  # noqa: F401 - fixtures
from tests.support import chart_server
from tests.support.commands import nodeplan
from tests.support.objects import node_object

PASSWORD, OLD_PASSWORD, PLAIN_VALUE = "hunter2-in-a-secret", "what-it-was-before", "a-plain-helm-value"


@pytest.fixture(scope="module")
def charts(tmp_path_factory):
    with chart_server.ChartServer(tmp_path_factory.mktemp("charts")) as server:
        server.publish("app", "1.2.3", chart_server.CONFIG_MAP, chart_server.CRON_JOB)
        yield server


class Project:
    """Planned in one checkout and applied in another, as two jobs of a pipeline do."""

    def __init__(self, cluster, charts, account, folder):
        self.cluster, self.charts, self.account = cluster, charts, account
        self.checkout, self.file = folder / "first", folder / "plan.json"
        created = cluster.request("POST", "/api/v1/namespaces", {"metadata": {"generateName": "saved-"}})
        self.namespace = created["metadata"]["name"]
        cluster.add_nodes(node_object("a"))
        self.declare()

    def declare(self, password=PASSWORD, value=PLAIN_VALUE, setting="reviewed"):
        folder = self.checkout / "prod"
        write_objects(
            folder / "m" / "plain.json", make("ConfigMap", f"{self.namespace}/c", data={"a": setting})
        )
        write_objects(
            folder / "m" / "secret.json", make("Secret", f"{self.namespace}/s", stringData={"a": password})
        )
        # The selector fits no node, and the warning about that quotes it.
        values = {"nodeSelector": {"rack": value}}
        inventory(
            folder,
            release(
                repository=self.charts.url, namespace=self.namespace, values=values, restart_on_change=True
            ),
            nodes=[{"name": "a", "labels": {"x": "1"}}],
            manifests=["m"],
            subnets={"cluster_name": "prod", "ownership": "shared", "public": [self.account.a]},
        )

    def run(self, *arguments, code):
        with chdir(self.checkout):
            ran = nodeplan(*arguments, "--kubeconfig", self.cluster.kubeconfig)
        assert ran.code == code, ran.out + ran.err
        return ran

    def plan(self):
        ran = self.run("plan", "prod", "--out", self.file, code=1)
        self.checkout = Path(shutil.move(self.checkout, self.checkout.with_name("second")))
        self.cluster.forget_requests()
        return ran

    def apply(self, code):
        return self.run("apply", "--plan", self.file, "--yes", "-o", "json", code=code)

    def data(self, path):
        return self.cluster.request("GET", f"/api/v1/namespaces/{self.namespace}/{path}")["data"]

    def stored_writes(self):
        return [write for write in self.cluster.writes() if "dryRun=All" not in write["requestURI"]]


@pytest.fixture
def project(cluster, charts, aws, program, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", f"{Path(program('helm')).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SSL_CERT_FILE", str(charts.ca_file))
    return Project(cluster, charts, aws, tmp_path)


def test_a_saved_plan_covers_every_part_holds_no_value_and_is_applied_once(project):
    project.declare(OLD_PASSWORD, OLD_PASSWORD, "old")
    project.run("apply", "prod", "--yes", "--only", "manifests", "--only", "releases", code=0)
    project.declare()
    shown = project.plan()
    assert PLAIN_VALUE in shown.out and PLAIN_VALUE in shown.err
    for value in (PASSWORD, OLD_PASSWORD, PLAIN_VALUE):
        for spelling in (value, b64encode(value.encode()).decode()):
            assert spelling not in project.file.read_text()

    assert project.apply(0).json["applied"] == 6
    assert project.data("configmaps/c") == {"a": "reviewed"}
    assert b64decode(project.data("secrets/s")["a"]).decode() == PASSWORD
    assert json.loads(b64decode(project.data("configmaps/app")["values"]))["nodeSelector"] == {
        "rack": PLAIN_VALUE
    }
    assert project.account.tags(project.account.a) == {ELB: "1", OURS: "shared"}

    project.cluster.forget_requests()
    assert (project.apply(0).json["applied"], project.cluster.writes()) == (0, [])


@pytest.mark.parametrize(
    ("move", "said"),
    [
        (lambda it: it.declare(password="another"), "prod/m/secret.json has changed"),
        (lambda it: it.declare(setting="merged since"), "prod/m/plain.json has changed"),
        (lambda it: it.declare(value="another"), "prod/cluster.yaml has changed"),
        (lambda it: (it.checkout / "prod" / "cluster.yaml").unlink(), "cluster.yaml: cannot be read"),
        (lambda it: it.account.tag(it.account.a, {OURS: "owned"}), f"{OURS} is 'owned'"),
    ],
    ids=["secret", "manifest", "values", "no values", "tag"],
)
def test_what_moved_is_named_before_any_write(project, move, said):
    project.plan()
    move(project)
    assert said in project.apply(2).err
    assert project.stored_writes() == []
    assert ELB not in project.account.tags(project.account.a)


def test_a_release_that_someone_else_installed_refuses_the_plan(project):
    project.plan()
    project.declare(value="theirs")
    project.run("apply", "prod", "--yes", "--only", "releases", code=0)
    project.declare()
    project.cluster.forget_requests()
    assert "/app has changed since the plan: it is at revision 1, deployed" in project.apply(2).err
    assert project.stored_writes() == []
