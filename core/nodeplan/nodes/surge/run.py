"""One surge as it runs: add the replica, say when the old pods may go, and restore the count."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from nodeplan.cluster.backend.errors import BackendError
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.pods import POD_KIND, Pod
from nodeplan.kube.resources import PODS
from nodeplan.nodes.pacing import briefly_until
from nodeplan.nodes.surge.mark import Deployment, SurgeFailed, add_replica, read_deployment, restore_count
from nodeplan.nodes.surge.plan import SurgeStep


class Surge:
    def __init__(
        self, backend: Backend, step: SurgeStep, closed: Collection[str], shown: Collection[str]
    ) -> None:
        """`closed` has the nodes of the drain, and `shown` the UIDs of the pods that were on them."""
        self.step = step
        self.has_evicted = False
        self._backend, self._closed, self._shown = backend, closed, shown
        self._more_than = step.ready
        self._adding: asyncio.Task[None] | None = None
        self._is_added = False

    async def add(self, *, dry_run: bool) -> bool:
        """False if that was done before."""
        if self._is_added:
            return False
        step = self.step
        # A write that a signal cut off could still arrive after the count was found to need no restoring.
        self._adding = asyncio.create_task(
            add_replica(self._backend, step.namespace, step.name, step.node, dry_run=dry_run)
        )
        await asyncio.shield(self._adding)
        self._is_added = True
        return True

    async def waits_for(self) -> str:
        """Empty once the old pods may go. Raises SurgeFailed if they never may."""
        workload = self.step.workload
        deployment = await self._deployment()
        if not deployment.is_surged:
            raise SurgeFailed(f"something else has changed the replicas of {workload} during the surge")
        pods = await self._pods(deployment)
        seconds = deployment.spec.min_ready_seconds
        ready = [pod for pod in pods if pod.is_available(seconds)]
        if len(ready) > self._more_than and any(pod.node not in self._closed for pod in ready):
            self._more_than = 0
            return ""
        added = [pod for pod in pods if pod.uid not in self._shown]
        if added and all(pod.node in self._closed for pod in added):
            raise SurgeFailed(
                f"the replica added to {workload} tolerates the cordon, and went to {added[0].node}"
            )
        cause = next((f" ({pod.waiting})" for pod in added if pod.waiting and not pod.ready), "")
        lasting = f" for its minReadySeconds, {seconds} s" if seconds else ""
        return f"it waits until the replica added to {workload} is ready on another node{lasting}{cause}"

    async def restore(self) -> str:
        """Says what it did. Raises a NodeplanError if the count may still be raised."""
        if self._adding:
            await asyncio.gather(self._adding, return_exceptions=True)
        if self.has_evicted:
            # A ReplicaSet that has not seen the eviction yet would give up the added replica, not the old.
            await self._let_controller_follow()
        if said := await restore_count(self._backend, self.step.namespace, self.step.name):
            # Whatever comes next must not count on the replica that is about to go.
            await self._let_controller_follow()
        return said

    async def _let_controller_follow(self) -> None:
        async def has_its_count() -> bool:
            return len(await self._pods(deployment)) == deployment.spec.replicas

        # Failing to look is no reason to leave the count raised.
        with suppress(BackendError):
            deployment = await self._deployment()
            await briefly_until(has_its_count)

    async def _deployment(self) -> Deployment:
        return await read_deployment(self._backend, self.step.namespace, self.step.name)

    async def _pods(self, deployment: Deployment) -> list[Pod]:
        reply = await self._backend.list_fresh(
            PODS,
            label_selector=str(deployment.spec.selector.selector),
            field_selector=f"metadata.namespace={self.step.namespace}",
        )
        pods = POD_KIND.read_page(reply)[1].values()
        return [
            it for it in pods if it.workload == self.step.workload and not (it.terminating or it.finished)
        ]
