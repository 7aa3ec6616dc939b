"""What the text after `/` keeps."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import StrEnum
from typing import Protocol

from nodeplan.cluster.health.conditions import is_in_trouble
from nodeplan.cluster.pods import WorkloadKey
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
    def is_overloaded(self) -> bool: ...

    @property
    def cells(self) -> str:
        """The row's words, in lower case."""

    @property
    def keys(self) -> str:
        """As `searched_keys` gives them."""


Test = Callable[[Searchable], bool]


class Workloads:
    """Finds nodes by the workloads on them, and remembers what it found."""

    def __init__(
        self,
        nodes_running: Callable[[Callable[[WorkloadKey], object]], set[str]],
        rows: Collection[Searchable],
    ) -> None:
        self._nodes_running, self._rows = nodes_running, rows
        self._found: dict[re.Pattern[str], set[str]] = {}

    @property
    def is_used(self) -> bool:
        return any(self._found.values())

    @property
    def is_outdated(self) -> bool:
        return any(self._nodes(pattern) != nodes for pattern, nodes in self._found.items())

    def test(self, pattern: re.Pattern[str], unless: Test | None) -> Test:
        """If some row passes `unless`, that is the test: `gpu` must not find all that run gpu-operator."""
        if unless and any(map(unless, self._rows)):
            return unless
        nodes = self._found[pattern] = self._nodes(pattern)
        return lambda row: row.plan.name in nodes or bool(unless and unless(row))

    def _nodes(self, pattern: re.Pattern[str]) -> set[str]:
        return self._nodes_running(lambda key: pattern.search(key.full_name))


class Only(StrEnum):
    DRIFT = "drift only"
    TROUBLE = "trouble only"

    def keeps(self, row: Searchable) -> bool:
        plan = row.plan
        if self is Only.TROUBLE:
            return plan.live is None or is_in_trouble(plan.live) or row.is_overloaded
        return plan.state not in (SyncState.IN_SYNC, SyncState.UNMANAGED)


def searched_keys(plan: NodeDiff) -> str:
    """A node's state, and its labels and taints, live and about to be set, as they are typed."""
    words = [plan.state.value] + [
        change.field.spell(change.key, change.value)
        for change in plan.changes
        if change.field is not Field.ANNOTATION
    ]
    if node := plan.live:
        words += map("=".join, node.labels.items())
        words += map(str, node.taints)
        words += ["cordoned"] if node.spec.unschedulable else []
    return " ".join(words).lower()


def parse_filter(text: str, workloads: Workloads, label_prefix: str = "") -> Test:
    """Terms that must all hold: `word`, `this|that`, `!word`, `@workload`, `key=value`. Raises ValueError."""
    if _STRICT.match(text := text.strip()):
        selector = Selector.parse(text.removeprefix("-l"))
        return lambda row: row.plan.live is not None and selector.matches(row.plan.live.labels)
    tests = [
        _selector_test(term, label_prefix)
        if _IS_SELECTOR.search(term) and ":" not in term
        else _word_test(term, workloads)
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
    return "Words are sought as plain text in columns, labels, taints and workloads. a|b matches either."


def _terms(text: str) -> list[str]:
    """Spaces divide them, but not those that a selector may have around its signs."""
    joined = re.sub(r"\s*(!=|[=,<>])\s*", r"\1", text)
    return re.findall(r"(?:\s+(?:not)?in\s*\([^()]*\)?|\S)+", joined)


def _word_test(word: str, workloads: Workloads) -> Test:
    is_negated, word = word.startswith("!"), word.lower().removeprefix("!")
    choices = [re.escape(choice) for choice in word.removeprefix("@").split("|") if choice]
    if not choices:
        return lambda row: True
    anywhere = re.compile("|".join(choices))
    # Only from the start of a word, or `db` would find every hash that holds those two digits.
    in_keys = re.compile("|".join(f"{choice}(?<![a-z0-9]{choice})" for choice in choices)).search

    def holds(row: Searchable) -> bool:
        return anywhere.search(row.cells) is not None or in_keys(row.keys) is not None

    test = workloads.test(anywhere, None if word.startswith("@") else holds)
    return (lambda row: not test(row)) if is_negated else test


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
