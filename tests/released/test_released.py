"""What was released keeps working. The files in a release's folder were written by it: never edit them."""

import shutil
from pathlib import Path

import pytest

import nodeplan
from nodeplan.kube.resources import NODES
from tests.inventory.diff.inventories import stored
from tests.released.surface import SITE, surface
from tests.support.commands import nodeplan as command

FIRST = Path(__file__).with_name("2fe136f")


def test_every_released_name_flag_exit_code_and_json_key_is_still_there():
    released = (FIRST / "surface.txt").read_text().splitlines()
    assert sorted(set(released) - set(surface())) == []


@pytest.fixture
def journal():
    journal = nodeplan.Journal()
    shutil.copytree(FIRST / "journal", journal.state_folder / "journal")
    return journal


async def test_its_journal_and_ownership_records_are_undone_to_the_last_key(journal):
    before = nodeplan.MockBackend.from_file(SITE / "state.yaml")
    after = nodeplan.MockBackend.from_file(FIRST / "nodes.json")
    assert (
        nodeplan.Planner(nodeplan.load_inventory(SITE)).plan(await nodeplan.read_nodes(after)).changes == []
    )
    plan = nodeplan.plan_undo(journal.latest(live=False), await nodeplan.read_nodes(after), after.target)
    assert (await nodeplan.Labeler(after).apply_plan(plan, allow_disruption=True)).applied == 6
    assert [stored(after, name) for name in "ab"] == [stored(before, name) for name in "ab"]


def test_the_commands_list_and_undo_its_journal(journal):
    assert "[~] a: taint gpu=a100:NoSchedule (was t4)" in command("history", "--node", "a").out
    assert command("undo", "--yes", "--mock", FIRST / "nodes.json", "-o", "json").json["applied"] == 6


class FirstBackend(nodeplan.Backend):
    """Defines only what the first release asked for."""

    def __init__(self, inner):
        super().__init__(inner.target, read_only=False)
        self.inner = inner

    async def close(self):
        pass

    async def list_page(self, resource, *, limit, page_token="", label_selector="", field_selector=""):
        return await self.inner.list_page(
            resource,
            limit=limit,
            page_token=page_token,
            label_selector=label_selector,
            field_selector=field_selector,
        )

    async def get(self, resource, name, namespace=""):
        return await self.inner.get(resource, name, namespace)

    def watch(self, resource, resource_version):
        return self.inner.watch(resource, resource_version)

    async def discover(self, api_version):
        return await self.inner.discover(api_version)

    async def openapi(self, api_version):
        return await self.inner.openapi(api_version)

    async def _patch(self, resource, name, patch, *, dry_run):
        return await self.inner.patch(resource, name, patch, dry_run=dry_run)

    async def _apply(self, resource, manifest, *, dry_run, force):
        return await self.inner.apply(resource, manifest, dry_run=dry_run, force=force)

    async def _evict(self, namespace, name, uid, *, dry_run):
        await self.inner.evict(namespace, name, uid, dry_run=dry_run)


async def test_a_backend_written_for_it_plans_and_applies():
    backend = FirstBackend(nodeplan.MockBackend.from_file(SITE / "state.yaml"))
    plan = await nodeplan.plan_cluster(nodeplan.load_inventory(SITE), backend)
    result = await nodeplan.apply_cluster(plan, backend, allow_disruption=True)
    assert (plan.needs_consent, result.ok, result.applied) == (True, True, 7)
    assert backend.inner.read(NODES, "b")["metadata"]["labels"] == {"example.com/tier": "web"}
