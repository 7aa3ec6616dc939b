"""Subnet tags as a section of a plan."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from nodeplan.addons.ec2 import AwsRefused, TagStore
from nodeplan.addons.tag_record import RecordedTag, TagRecord
from nodeplan.addons.tags import CurrentTags, Tag, TagChange, compare_tags, wanted_tags
from nodeplan.backend.protocol import Backend
from nodeplan.errors import NodeplanError
from nodeplan.inventory.subnets import Subnets
from nodeplan.steps import OnWait, Step, StepResult, StepState


@dataclass(frozen=True, slots=True)
class Tagger:
    """Compares and writes the tags of one cluster in one region, and keeps the record of them."""

    subnets: Subnets | None
    server: str
    store: TagStore
    record: TagRecord

    def is_here(self, tag: RecordedTag) -> bool:
        return (tag.server, tag.region) == (self.server, self.store.region)

    async def compare(self) -> tuple[list[TagChange], list[str], CurrentTags]:
        recorded = [tag for tag in self.record.load() if self.is_here(tag)]
        ids = [tag.subnet_id for tag in wanted_tags(self.subnets)] + [tag.subnet_id for tag in recorded]
        current = await self.store.read(list(dict.fromkeys(ids)))
        return *compare_tags(self.subnets, recorded, current), current

    def forget_lost(self, current: CurrentTags) -> None:
        """Tags that someone removed or changed. If one comes back, it is theirs."""

        def is_lost(tag: RecordedTag) -> bool:
            # With another account's credentials, every subnet seems to have no tags at all.
            there = current.get(tag.subnet_id, {})
            return self.is_here(tag) and bool(there) and there.get(tag.key) != tag.value

        tags = self.record.load()
        if any(map(is_lost, tags)):
            self.record.save([tag for tag in tags if not is_lost(tag)])

    async def write(self, change: TagChange) -> None:
        """A tag is in the record from before it is set until after it is removed."""
        before = self.record.load()
        others = [
            tag for tag in before if not self.is_here(tag) or tag.identity != (change.subnet_id, change.key)
        ]
        if change.value is None:
            await self.store.write(change, dry_run=False)
            self.record.save(others)
            return
        assert self.subnets, "only a declared tag is set"
        where = self.server, self.store.region, self.subnets.cluster_name
        self.record.save([*others, RecordedTag(*where, change.subnet_id, change.key, change.value)])
        try:
            await self.store.write(change, dry_run=False)
        except AwsRefused:
            self.record.save(before)
            raise


@dataclass(frozen=True, slots=True)
class SubnetSection:
    warnings: Sequence[str]
    _changes: Sequence[TagChange]
    _backend: Backend
    _tagger: Tagger | None

    @property
    def name(self) -> str:
        return "subnets"

    @property
    def steps(self) -> Sequence[Step]:
        return tuple(change.step for change in self._changes)

    @property
    def tags(self) -> Sequence[Tag]:
        """All that the inventory declares, changed or not."""
        return wanted_tags(self._tagger.subnets) if self._tagger else ()

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """One tag's failure does not stop the rest, and nothing is waited for. Raises ReadOnly."""
        if not self._changes or self._tagger is None:
            return
        self._backend.require_writable()
        try:
            still_needed, _, current = await self._tagger.compare()
            if not dry_run:
                self._tagger.forget_lost(current)
        except NodeplanError as error:
            for change in self._changes:
                on_result(_failed(change, str(error)))
            return
        for change in self._changes:
            on_result(await _result(self._tagger, change, still_needed, current, dry_run=dry_run))


async def _result(
    tagger: Tagger,
    change: TagChange,
    still_needed: Collection[TagChange],
    current: CurrentTags,
    *,
    dry_run: bool,
) -> StepResult:
    done = StepResult(change.step, StepState.CHECKED if dry_run else StepState.APPLIED, change.key)
    if change not in still_needed:
        if change.subnet_id in current and current[change.subnet_id].get(change.key) == change.value:
            return done
        return _failed(change, "the subnet's tags have changed since the plan. Plan again.")
    try:
        await (tagger.store.write(change, dry_run=True) if dry_run else tagger.write(change))
    except NodeplanError as error:
        return _failed(change, str(error))
    return done


def _failed(change: TagChange, cause: str) -> StepResult:
    return StepResult(change.step, StepState.FAILED, f"{change.key}: {cause}")
