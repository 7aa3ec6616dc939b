"""A plan in a file, to review now and apply later."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.files.disk import MEBIBYTE, digest, read_bytes, write_atomically
from nodeplan.inventory.diff.change import operation_between
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.sources import Sources
from nodeplan.plan.execute.checks import StalePlan
from nodeplan.plan.model import Action, Plan
from nodeplan.sources import Source
from nodeplan.sources import for_saving as salted


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    file: Source
    """The cluster's file, with one digest for all of the inventory's files. Salted: they may hold secrets."""
    manifests: dict[str, str] = {}
    """The SHA-256 of each file whose content the plan carries, by its path from the cluster's file."""

    @classmethod
    def of(cls, plan: Plan) -> "Fingerprint | None":
        if not (plan.sources and plan.sources.main in plan.sources.digests):
            return None
        main = Path(plan.sources.main)
        [file] = salted([Source.of(main, _digest_of_all(plan.sources), needed=True)])
        carried = (source for section in plan.sections if section.steps for source in section.sources)
        return cls(
            file,
            {os.path.relpath(each.path, main.parent): each.digest for each in carried if not each.needed},
        )

    def require_same(self, cluster: str, path: Path | None) -> None:
        """Raises StalePlan. Without a path, it passes where no inventory is found."""
        inventory = load_inventory(path, cluster) if path else self._inventory_here(cluster)
        if inventory is None:
            return
        moved = []
        if not self.file.matches(_digest_of_all(inventory.sources)):
            moved.append(f"{Location(inventory.file)} has changed, or a file that it includes")
        for name, was in self.manifests.items():
            from nodeplan.addons.manifests.reading import content_of

            file = Path(os.path.normpath(inventory.file.parent / name))
            try:
                if digest(content_of(file)).hex() != was:
                    moved.append(f"{Location(file)} has changed")
            except InputError as error:
                moved.append(str(error))
        if moved:
            raise StalePlan(moved)

    def _inventory_here(self, cluster: str) -> Inventory | None:
        """In the same place from the working folder, else the working folder's own, else where it was."""
        if os.path.isfile(self.file.relative):  # noqa: PTH113 - never raises
            return load_inventory(self.file.relative)
        # What is here may be for another cluster, or no inventory at all.
        with suppress(NodeplanError):
            return load_inventory(".", cluster)
        return load_inventory(self.file.path) if os.path.isfile(self.file.path) else None  # noqa: PTH113


def _digest_of_all(sources: Sources) -> bytes:
    """The same in every checkout of one commit."""
    folder = Path(sources.main).parent
    lines = sorted(f"{os.path.relpath(file, folder)} {sha256}" for file, sha256 in sources.digests.items())
    return digest(os.fsencode("\n".join(lines)))


SAVED_PLAN_VERSION = 1
_KIND = "NodeplanPlan"
_MOST_BYTES = 256 * MEBIBYTE
_AGAIN = "Make it again with: nodeplan plan --out FILE"


class _Head(Struct, frozen=True):
    kind: str = ""
    version: int = 0


class _Saved(_Head, frozen=True, kw_only=True):
    plan: Plan
    inventory: Fingerprint | None = None
    """Optional in version 1."""


def for_saving(plan: Plan) -> Plan:
    """The plan without the inventory's files, the rest of each node, Secrets' values and Helm values."""
    rendered = (each for section in plan.sections if section.redacted for each in section.new_objects.objects)
    names = ((each["kind"], each["metadata"]["namespace"], each["metadata"]["name"]) for each in rendered)
    return replace(
        plan,
        impact=plan.impact.without_details_of({WorkloadKey(*name) for name in names}),
        nodes=tuple(step.for_saving() for step in plan.nodes),
        sections=tuple(section.for_saving() for section in plan.sections),
        sources=None,
    )


def encode_plan(plan: Plan, inventory: Fingerprint | None = None) -> bytes:
    saved = _Saved(_KIND, SAVED_PLAN_VERSION, plan=plan, inventory=inventory)
    return msgspec.json.format(msgspec.json.encode(saved, order="deterministic"), indent=1) + b"\n"


def _decode(content: bytes, file: Path) -> _Saved:
    def refusal(cause: str) -> InputError:
        return InputError.at(Location(file), cause)

    try:
        text = content.decode("utf-8-sig")
        head = msgspec.json.decode(text, type=_Head)
        if head.kind != _KIND:
            raise refusal(f"is not a saved plan; the output of `plan -o json` is only a report. {_AGAIN}")
        if head.version < 1:
            raise refusal(f"was edited: it has no valid version. {_AGAIN}")
        if head.version != SAVED_PLAN_VERSION:
            raise refusal(f"is a saved plan of version {head.version}, which needs a newer nodeplan.")
        return msgspec.json.decode(text, type=_Saved)
    except msgspec.ValidationError as error:
        raise refusal(f"is not a saved plan, or was edited ({error}). {_AGAIN}") from error
    except (ValueError, RecursionError) as error:
        raise refusal(f"is cut short, or is not a saved plan in UTF-8 JSON ({error}). {_AGAIN}") from error


def save_plan(plan: Plan, file: Path) -> None:
    if file.suffix in (".yaml", ".yml") and file.exists():
        raise InputError.at(
            Location(file), "exists, and may be an inventory. A saved plan is JSON: name it so."
        )
    try:
        content = encode_plan(for_saving(plan), Fingerprint.of(plan))
    except UnicodeEncodeError as error:
        cause = f"cannot hold {error.object!r}, which is not UTF-8. Rename that file or folder."
        raise InputError.at(Location(file), cause) from error
    write_atomically(file, content, mode=0o600)


def load_plan(file: Path, inventory: Path | None = None) -> Plan:
    """Raises StalePlan if the inventory at that path, or else the one here, has changed since."""
    saved = _decode(read_bytes(file, _MOST_BYTES), file)
    plan = saved.plan
    is_shown_as_it_runs = all(
        change.node == step.name and change.operation is operation_between(change.old, change.value)
        for step in plan.nodes
        for change in step.changes
    )
    is_an_apply = plan.action is Action.APPLY and not (plan.cordons or plan.drain)
    if not (is_shown_as_it_runs and is_an_apply and plan.identity.is_known):
        raise InputError.at(Location(file), f"was edited: nodeplan saves no such plan. {_AGAIN}")
    if saved.inventory:
        saved.inventory.require_same(plan.cluster, inventory)
    elif inventory:
        raise InputError.at(Location(file), f"has no digest to compare with {inventory}. {_AGAIN}")
    return plan
