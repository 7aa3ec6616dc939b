"""What a watch reports as it goes."""

from collections.abc import Callable
from typing import NamedTuple

from nodeplan.diagnostics import Diagnostic
from nodeplan.plan.model import Plan
from nodeplan.plan.results import ApplyResult


class Applied(NamedTuple):
    plan: Plan
    result: ApplyResult


Report = Callable[[Applied | Diagnostic], None]
