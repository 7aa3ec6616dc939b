import pytest

from nodeplan.cluster.backend.errors import ConfigError, Refused
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.connect import Access
from nodeplan.errors import InputError
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.build.builder import PlanOptions, build_apply
from nodeplan.plan.build.inputs import open_inventory
from nodeplan.plan.execute.batches import Rollout
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.execute.writes import Listener
from nodeplan.plan.journal import Journal
from nodeplan.plan.policy import ConsentNeeded
from tests.inventory.diff.inventories import inventory, write_inventory
from tests.support.commands import SAMPLES
from tests.support.fault_proxy import StubServer
from tests.support.kubeconfigs import write_kubeconfig


async def planned(sample):
    async with open_inventory(SAMPLES / sample, None, Access(mock=(SAMPLES / sample / "state.yaml",))) as (
        wanted,
        snapshot,
    ):
        plan = await build_apply(wanted, snapshot, PlanOptions(), Journal().state_folder)
    snapshot.backend.writes.clear()
    return plan, snapshot.backend


async def test_the_core_itself_refuses_harm_without_consent():
    plan, mock = await planned("gpu-fleet")
    with pytest.raises(ConsentNeeded):
        await Execution(plan, mock, Journal(), ApplyOptions()).run()
    assert all(write.dry_run for write in mock.writes) and Journal().ids() == []


@pytest.mark.parametrize(("batch", "state"), [(None, "applied"), (2, "skipped")])
async def test_only_a_failed_batch_holds_back_the_later_parts(batch, state):
    plan, mock = await planned("eks-addons")
    mock.fail("patch", Refused("No."), resource=NODES, times=1)
    options = ApplyOptions(allow_disruption=True, batching=Rollout(batch=batch))
    reported, waits = [], []
    result = await Execution(plan, mock, Journal(), options).run(Listener(reported.append, waits.append))
    assert len(reported) == (len(plan.nodes) if batch else plan.size) and len(result.failures) == 1
    assert {it.state for results in result.sections.values() for it in results} == {state}
    helm_runs = [f"waiting for helm: {it.step.subject}" for it in result.sections["releases"]]
    assert waits == ([] if batch else helm_runs)


async def test_a_fault_in_the_files_comes_before_one_of_the_connection(tmp_path):
    write_inventory(tmp_path, {"a": {"lables": {}}})
    with pytest.raises(InputError, match="lables"):
        async with open_inventory(tmp_path, None, Access(kubeconfig=tmp_path / "absent")):
            pass


async def test_the_library_keeps_to_the_inventorys_context(tmp_path):
    with StubServer() as server:
        async with LiveBackend.open(
            write_kubeconfig(tmp_path / "config", {"server": server.server})
        ) as backend:
            with pytest.raises(ConfigError, match="for the context 'prod', not 'test'"):
                await Labeler(backend).sync_labels(inventory(tmp_path, context="prod"))
        assert server.requests() == []
