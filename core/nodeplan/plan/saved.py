"""A plan in a file, to review now and apply later."""

from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodeplan.errors import InputError, Location
from nodeplan.files.disk import MEBIBYTE, read_bytes, write_atomically
from nodeplan.inventory.diff.change import operation_between
from nodeplan.plan.fingerprint import Fingerprint
from nodeplan.plan.model import Action, Plan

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
    """Without the inventory's files, the rest of each node, Secrets' values and Helm values."""
    return replace(
        plan,
        nodes=tuple(step.for_saving() for step in plan.nodes),
        sections=tuple(section.for_saving() for section in plan.sections),
        sources=None,
    )


def encode_plan(plan: Plan, inventory: Fingerprint | None = None) -> bytes:
    saved = _Saved(_KIND, SAVED_PLAN_VERSION, plan=plan, inventory=inventory)
    return msgspec.json.format(msgspec.json.encode(saved, order="deterministic"), indent=1) + b"\n"


def decode_plan(content: bytes, file: Path) -> Plan:
    return _decode(content, file).plan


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
