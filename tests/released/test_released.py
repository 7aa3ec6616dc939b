"""What a release stored still opens. The files in a release's folder were written by it: never edit them."""

import shutil
from pathlib import Path

import pytest

import nodeplan
from tests.inventory.diff.inventories import stored
from tests.support.commands import nodeplan as command

SITE = Path(__file__).with_name("site")
FIRST = Path(__file__).with_name("2fe136f")


@pytest.fixture
def journal():
    journal = nodeplan.Journal()
    shutil.copytree(FIRST / "journal", journal.state_folder / "journal")
    return journal


async def test_its_journal_and_ownership_records_are_undone_to_the_last_key(journal):
    before = nodeplan.MockBackend.from_file(SITE / "state.yaml", SITE / "whole.yaml")
    after = nodeplan.MockBackend.from_file(FIRST / "nodes.json", SITE / "whole.yaml")
    assert (
        nodeplan.Planner(nodeplan.load_inventory(SITE)).plan(await nodeplan.read_nodes(after)).changes == []
    )
    plan = nodeplan.plan_undo(journal.latest(live=False), await nodeplan.read_nodes(after), after.target)
    assert (await nodeplan.Labeler(after).apply_plan(plan, allow_disruption=True)).applied == 6
    assert [stored(after, name) for name in "ab"] == [stored(before, name) for name in "ab"]


def test_the_commands_list_and_undo_its_journal(journal):
    assert "[~] a: taint gpu=a100:NoSchedule (was t4)" in command("history", "--node", "a").out
    mock = "--mock", FIRST / "nodes.json", "--mock", SITE / "whole.yaml"
    assert command("undo", "--yes", *mock, "-o", "json").json["applied"] == 6
