"""What the text after `/` keeps."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import Protocol

from nodeplan.cluster.health.conditions import is_in_trouble
from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.inventory.values import full_label_key
from nodeplan.kube.node import Field
from nodeplan.kube.selectors import Requirement, Selector

_STRICT = re.compile(r"-l\b")
_IS_SELECTOR = re.compile(r"[=<>]|\s(not)?in\s*\(")
_NEGATIONS = ("NotIn", "DoesNotExist")


class Searchable(Protocol):
    @property
    def plan(self) -> NodeDiff: ...

    @property
    def cells(self) -> str:
        """The row's words, in lower case."""

    @property
    def keys(self) -> str:
        """As `searched_keys` gives them."""


Test = Callable[[Searchable], bool]


class Only(StrEnum):
    DRIFT = "drift only"
    TROUBLE = "trouble only"

    def keeps(self, plan: NodeDiff) -> bool:
        if self is Only.TROUBLE:
            return plan.live is None or is_in_trouble(plan.live)
        return plan.state not in (SyncState.IN_SYNC, SyncState.UNMANAGED)


def searched_keys(plan: NodeDiff) -> str:
    """A node's labels and taints, live and about to be set, as they are typed."""
    words = [
        change.field.spell(change.key, change.value)
        for change in plan.changes
        if change.field is not Field.ANNOTATION
    ]
    if node := plan.live:
        words += map("=".join, node.labels.items())
        words += map(str, node.taints)
        words += ["cordoned"] if node.spec.unschedulable else []
    return " ".join(words).lower()


def parse_filter(text: str, label_prefix: str = "") -> Test:
    """Terms that must all hold: `word`, `this|that`, `!word`, `key=value`. Raises ValueError."""
    if _STRICT.match(text := text.strip()):
        selector = Selector.parse(text.removeprefix("-l"))
        return lambda row: row.plan.live is not None and selector.matches(row.plan.live.labels)
    tests = [
        _selector_test(term, label_prefix)
        if _IS_SELECTOR.search(term) and ":" not in term
        else _word_test(term)
        for term in _terms(text)
    ]
    # The usual case is spared a generator for each row.
    return tests[0] if len(tests) == 1 else lambda row: all(test(row) for test in tests)


def filter_hint(text: str) -> str:
    """The likely reason that a filter keeps no node."""
    if _STRICT.match(text):
        return "As in the commands, -l goes by live labels and whole keys. Without it, a short key will do."
    if _IS_SELECTOR.search(text):
        return "No label or taint has that key with that whole value."
    return "Words are matched as plain text in the columns, labels and taints. this|that matches either."


def _terms(text: str) -> list[str]:
    """Spaces divide them, but not those that a selector may have around its signs."""
    joined = re.sub(r"\s*(!=|[=,<>])\s*", r"\1", text)
    return re.findall(r"(?:\s+(?:not)?in\s*\([^()]*\)?|\S)+", joined)


def _word_test(word: str) -> Test:
    is_negated = word.startswith("!")
    choices = [re.escape(choice) for choice in word.lower().removeprefix("!").split("|") if choice]
    if not choices:
        return lambda row: True
    in_cells = re.compile("|".join(choices)).search
    # Only from the start of a word, or `db` would find every hash that holds those two digits.
    in_keys = re.compile("|".join(f"{choice}(?<![a-z0-9]{choice})" for choice in choices)).search
    return lambda row: (in_cells(row.cells) is None and in_keys(row.keys) is None) is is_negated


def _selector_test(term: str, label_prefix: str) -> Test:
    is_negated = term.startswith("!") and "," not in term
    requirements = Selector.parse(term.removeprefix("!") if is_negated else term).requirements
    tests = [_requirement_test(requirement, label_prefix) for requirement in requirements]
    return lambda row: all(test(row) for test in tests) is not is_negated


def _requirement_test(requirement: Requirement, label_prefix: str) -> Test:
    key, lowered = requirement.key, requirement.key.lower()
    whole_keys = (full_label_key(key, label_prefix), key)
    holds_for = all if requirement.operator in _NEGATIONS else any
    if_absent = requirement.matches({})

    def test(row: Searchable) -> bool:
        if lowered not in row.keys:
            return if_absent
        pairs = list(_pairs(row.plan))
        values = [value for name, value in pairs if name in whole_keys]
        values = values or [value for name, value in pairs if name.endswith(f"/{key}")]
        return holds_for(requirement.matches({key: value}) for value in values) if values else if_absent

    return test


def _pairs(plan: NodeDiff) -> Iterator[tuple[str, str]]:
    labels: Mapping[str, str] = plan.live.labels if plan.live else {}
    yield from labels.items()
    yield from ((taint.key, taint.value) for taint in (plan.live.taints if plan.live else ()))
    for change in plan.changes:
        if change.field is not Field.ANNOTATION and change.value is not None:
            yield change.key.partition(":")[0], change.value
