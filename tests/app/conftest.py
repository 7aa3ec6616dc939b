from contextlib import asynccontextmanager

import pytest

from tests.support.driving import open_app, open_sample
from tests.support.objects import node_object, whole_cluster

INVENTORY = """\
cluster: lab
label_prefix: example.com
profiles:
  web:  # public traffic
    labels: {tier: web}
  spare: {}
nodes:
  - {name: a, profile: web}
  - {name: b, profile: web}
  - name: c
    profile: web
    labels: {tier: edge}
"""


@pytest.fixture
def fleet(tmp_path):
    return lambda *size, **options: open_sample("gpu-fleet", tmp_path, *size, **options)


@pytest.fixture
def production(tmp_path):
    """The default demo."""
    return lambda *size, **options: open_sample("production", tmp_path, *size, **options)


@pytest.fixture
def browse(tmp_path, state):
    """The app on these objects, with no inventory."""

    @asynccontextmanager
    async def open_browser(objects, *size, **options):
        async with open_app(tmp_path, *size, mock=state(objects), **options) as ui:
            await ui.settled()
            yield ui

    return open_browser


@pytest.fixture
def inventory(tmp_path):
    file = tmp_path / "lab" / "cluster.yaml"
    file.parent.mkdir()
    file.write_text(INVENTORY)
    return file


@pytest.fixture
def state(tmp_path):
    def write(objects):
        file = tmp_path / "state.json"
        file.write_text(whole_cluster(objects))
        return file

    return write


@pytest.fixture
def lab(inventory, state):
    """Three drifted nodes on the mock, unless other objects are given."""

    @asynccontextmanager
    async def open_lab(objects=None, **options):
        objects = [node_object(name) for name in "abc"] if objects is None else objects
        async with open_app(inventory.parent, mock=state(objects), **options) as ui:
            await ui.settled()
            yield ui

    return open_lab
