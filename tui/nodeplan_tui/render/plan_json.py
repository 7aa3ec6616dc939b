"""A plan and its result as the JSON of `-o json`. Keys are only ever added."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from nodeplan.diagnostics import Diagnostic, Severity, messages
from nodeplan.errors import InputError, NodeplanError
from nodeplan.plan.build.maintenance import UNREAD_BUDGETS
from nodeplan.plan.model import Action, Plan
from nodeplan.plan.results import ApplyResult
from nodeplan.steps import Step, StepState

Json = dict[str, Any]


def plan_json(plan: Plan) -> Json:
    return {
        "version": 1,
        "cluster": plan.cluster,
        "cluster_id": plan.identity.cluster_id or None,
        "missing": list(plan.missing),
        "changes": [change.as_json() for change in plan.changes],
        "last_writers": msgspec.to_builtins(list(plan.last_writes)),
        **plan.impact.as_json(),
        "invalid": list(plan.invalid),
        "orphaned": list(plan.orphaned),
        "adoptable": plan.adoptable,
        "undeclared": msgspec.to_builtins(list(plan.undeclared)),
        "uncovered": list(plan.uncovered),
        **{section.part: list(map(_step_json, section.steps)) for section in plan.sections},
        **_diagnostics_json(plan.diagnostics),
    }


def plans_json(plans: Mapping[str, Plan | NodeplanError]) -> Json:
    """The JSON of `plan --all`, by the name of each cluster's folder."""
    clusters = [
        {
            "folder": name,
            **(_unplanned_json(name, plan) if isinstance(plan, NodeplanError) else plan_json(plan)),
        }
        for name, plan in plans.items()
    ]
    return {"version": 1, "clusters": clusters}


def _unplanned_json(name: str, error: NodeplanError) -> Json:
    return {
        "cluster": name,
        "errors": list(map(str, error.problems if isinstance(error, InputError) else [error])),
    }


def apply_json(plan: Plan, result: ApplyResult) -> Json:
    return {
        **plan_json(plan),
        **_diagnostics_json([*plan.diagnostics, *result.diagnostics]),
        **_cordons_json(plan, result),
        "dry_run": result.dry_run,
        "applied": result.applied,
        "skipped": result.skipped,
        "failed": result.failed,
        "journal_id": result.journal_id or None,
        "results": [
            *(
                {"node": node.node, "state": node.state, "cause": node.cause, "warnings": list(node.warnings)}
                for node in result.nodes.nodes
            ),
            *(
                {
                    "subject": each.step.subject,
                    "state": each.state,
                    "cause": each.message,
                    "warnings": list(each.warnings),
                }
                for each in result.steps
            ),
        ],
    }


def maintenance_json(plan: Plan, result: ApplyResult) -> Json:
    """The JSON of a cordon, an uncordon or a drain."""
    shared = {
        "version": 1,
        **plan.impact.as_json(),
        "needs_consent": plan.needs_consent,
        **_diagnostics_json([*plan.diagnostics, *result.diagnostics]),
        "dry_run": result.dry_run,
        "journal_id": result.journal_id or None,
    }
    if not (plan.drain and result.drain):
        return shared | _cordons_json(plan, result)
    return {
        **shared,
        **plan.drain.as_json(),
        **result.drain.as_json(),
        "impact_not_checked": shared["not_judged"],
        "not_judged": [each.message for each in plan.diagnostics if each.type == UNREAD_BUDGETS],
        "cordoned": [each.node for each in result.cordons if each.changed],
    }


def _cordons_json(plan: Plan, result: ApplyResult) -> Json:
    if plan.action is Action.APPLY:
        return {}
    done = (StepState.APPLIED, StepState.CHECKED)
    return {
        "cordoned": plan.action is Action.CORDON,
        "nodes": [
            {"node": each.node, "changed": each.changed and each.state in done, "error": each.cause or None}
            for each in result.cordons
        ],
    }


def _diagnostics_json(diagnostics: Iterable[Diagnostic]) -> Json:
    said = list(diagnostics)
    return {
        "errors": messages(said, Severity.ERROR),
        "warnings": messages(said, Severity.WARNING),
        "notes": messages(said, Severity.NOTE),
        "diagnostics": msgspec.to_builtins(said),
    }


def _step_json(step: Step) -> Json:
    fields = {"operation": step.operation.value, "subject": step.subject, "summary": step.summary}
    return {**step.facts, **fields, "diff": list(step.diff)}
