"""The key that is looked for, and whether a selector's term or a toleration depends on it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nodeplan.kube.kinds import dig_list, dig_text
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.syntax import check_effect, check_key, check_value

Path = tuple[str | int, ...]


class Hit(NamedTuple):
    path: Path
    how: str
    """Such as `node selector` or `toleration`."""
    term: str = ""
    """As kubectl spells it. Empty for free text, which may hold a password."""
    line: int | None = None
    """Within a text of several lines."""


@dataclass(frozen=True, slots=True)
class Query:
    key: str
    value: str | None = None
    effect: str = ""
    """With one, the key is a taint's, and selectors do not count."""

    @classmethod
    def parse(cls, text: str) -> "Query":
        """`key` or `key=value`, perhaps with `:Effect`. Raises ValueError."""
        pair, colon, effect = text.strip().partition(":")
        key, equals, value = pair.partition("=")
        value = value.removeprefix("=")
        return cls(
            check_key(key), check_value(value) if equals else None, check_effect(effect) if colon else ""
        )

    def __str__(self) -> str:
        pair = self.key if self.value is None else f"{self.key}={self.value}"
        return f"{pair}:{self.effect}" if self.effect else pair

    def decides(self, requirement: Requirement) -> bool:
        """Whether it matters to the requirement that a node has this label."""
        if requirement.key != self.key or self.effect:
            return False
        return self.value is None or requirement.matches({self.key: self.value}) != requirement.matches({})

    def is_named_by(self, toleration: Any) -> bool:
        """Whether a toleration names the key. One without a key tolerates everything, so it names none."""
        effect = dig_text(toleration, "effect")
        if dig_text(toleration, "key") != self.key or (self.effect and effect and effect != self.effect):
            return False
        is_exact = dig_text(toleration, "operator") in ("", "Equal")
        return self.value is None or not is_exact or dig_text(toleration, "value") == self.value


def requirement_of(expression: Any) -> Requirement:
    """A storage class's expressions have no operator, and mean `In`."""
    values = tuple(map(str, dig_list(expression, "values")))
    return Requirement(dig_text(expression, "key"), dig_text(expression, "operator") or "In", values)


def spell_path(path: Path) -> str:
    """`spec.tolerations[0]`, or `spec.nodeSelector["example.com/rack"]`."""
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f'["{step}"]'
        for step in path
    )
    return "".join(steps).removeprefix(".")
