"""Writing the subnet tags of a plan, and keeping the record of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodeplan.addons.subnets.ec2 import AwsRefused, TagStore
from nodeplan.addons.subnets.section import SubnetDetails, record_for, store_for
from nodeplan.addons.subnets.tag_record import RecordedTag, TagFile, TagRecord
from nodeplan.addons.subnets.tags import CurrentTags, TagChange, clusters_of
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.errors import NodeplanError
from nodeplan.steps import NewObjects, OnWait, PartMoved, Section, Step, StepResult, StepState
from nodeplan.text import listed


@dataclass(frozen=True, slots=True)
class SubnetRunner:
    changes: Sequence[TagChange]
    _details: SubnetDetails
    _backend: Backend
    _store: TagStore
    _record: TagRecord

    @property
    def steps(self) -> Sequence[Step]:
        return tuple(change.step for change in self.changes)

    async def new_objects(self) -> NewObjects:
        return NewObjects()

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """One tag's failure does not stop the rest, and nothing is waited for."""
        if not self.changes:
            return
        self._backend.require_writable()
        try:
            current = await self._store.read(list(self._details.clusters))
            if not dry_run:
                self._forget_lost(current)
        except NodeplanError as error:
            for change in self.changes:
                on_result(_failed(change, str(error)))
            return
        for change in self.changes:
            on_result(await self._result(change, current, dry_run=dry_run))

    async def _result(self, change: TagChange, current: CurrentTags, *, dry_run: bool) -> StepResult:
        if not change.is_done(current.get(change.subnet_id, {})):
            if cause := _what_moved(change, self._details, current):
                return _failed(change, f"the subnet's tags have changed since the plan: {cause}. Plan again.")
            try:
                await (self._store.write(change, dry_run=True) if dry_run else self._write(change))
            except NodeplanError as error:
                return _failed(change, str(error))
        return StepResult(change.step, StepState.CHECKED if dry_run else StepState.APPLIED, change.key)

    @property
    def _place(self) -> tuple[str, str]:
        return self._backend.target.server, self._store.region

    def _forget_lost(self, current: CurrentTags) -> None:
        """Tags that someone removed or changed. If one comes back, it is theirs."""

        def is_lost(tag: RecordedTag) -> bool:
            # With another account's credentials, every subnet seems to have no tags at all.
            there = current.get(tag.subnet_id, {})
            return tag.place == self._place and bool(there) and there.get(tag.key) != tag.value

        tags = self._record.load()
        if any(map(is_lost, tags)):
            self._record.save([tag for tag in tags if not is_lost(tag)])

    async def _write(self, change: TagChange) -> None:
        """A tag is in the record from before it is set until after it is removed."""
        before, identity = self._record.load(), (change.subnet_id, change.key)
        others = [tag for tag in before if (tag.place, tag.identity) != (self._place, identity)]
        if change.value is None:
            await self._store.write(change, dry_run=False)
            self._record.save(others)
            return
        added = RecordedTag(*self._place, self._details.cluster_name, *identity, change.value)
        self._record.save([*others, added])
        try:
            await self._store.write(change, dry_run=False)
        except AwsRefused:
            self._record.save(before)
            raise


async def prepare_subnets(
    section: Section, backend: Backend, state_folder: Path, *, just_planned: bool
) -> SubnetRunner:
    """Raises PartMoved, or another NodeplanError."""
    details, store = section.details_as(SubnetDetails), await store_for(backend)
    if store.region != details.region:
        raise PartMoved(
            [f"The subnet tags were planned in {details.region}, not {store.region}. Set AWS_REGION."]
        )
    record = record_for(backend, TagFile(state_folder, details.cluster, details.label_prefix))
    runner = SubnetRunner(details.changes, details, backend, store, record)
    if just_planned:
        return runner
    current = await store.read(list(details.clusters))
    left = [change for change in details.changes if not change.is_done(current.get(change.subnet_id, {}))]
    causes = ((change, _what_moved(change, details, current)) for change in left)
    if moved := [f"{tag.subnet_id} has changed since the plan: {cause}." for tag, cause in causes if cause]:
        raise PartMoved(moved)
    return replace(runner, changes=left)


def _what_moved(change: TagChange, details: SubnetDetails, current: CurrentTags) -> str:
    """For a change that is not done. Empty if it is still the one that was reviewed."""
    tags = current.get(change.subnet_id, {})
    if (found := tags.get(change.key)) != change.old:
        return f"{change.key} is {'gone' if found is None else repr(found)}"
    known = {details.cluster_name, *details.clusters.get(change.subnet_id, ())}
    newcomers = [name for name in clusters_of(tags) if name not in known]
    return f"it is also tagged for {listed(newcomers)}" if newcomers and change.removes_role else ""


def _failed(change: TagChange, cause: str) -> StepResult:
    return StepResult(change.step, StepState.FAILED, f"{change.key}: {cause}")
