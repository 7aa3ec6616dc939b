"""An admin's folder beside a real cluster, for tests that go through the commands."""

import pytest

from tests.inventory.diff.inventories import settings_of, write_inventory
from tests.support.commands import nodeplan
from tests.support.fault_proxy import FaultProxy


class Site:
    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.folder = folder
        self.kubeconfig = cluster.kubeconfig

    def declare(self, nodes=None, **fields):
        write_inventory(self.folder, nodes, **fields)

    def run(self, *arguments, code=0):
        ran = nodeplan(*arguments, "--kubeconfig", self.kubeconfig)
        assert ran.code == code, ran.out + ran.err
        return ran

    def plan(self, *options, code):
        return self.run("plan", self.folder, *options, code=code)

    def apply(self, *options, code=0):
        return self.run("apply", self.folder, "--yes", *options, code=code)

    def undo(self, *options, code=0):
        return self.run("undo", "--yes", *options, code=code)

    def settings(self):
        return {name: settings_of(node) for name, node in self.cluster.nodes().items()}

    def having(self, label):
        return [name for name, node in self.settings().items() if label in node["labels"]]


@pytest.fixture
def site(cluster, tmp_path):
    return Site(cluster, tmp_path / "inventory")


@pytest.fixture
def site_proxy(site):
    """The site's commands go through it."""
    with FaultProxy(site.cluster) as proxy:
        site.kubeconfig = proxy.kubeconfig
        yield proxy
