"""What uses a key, as lines of text."""

from collections.abc import Iterator
from itertools import groupby

from nodeplan.cluster.uses.query import spell_path
from nodeplan.cluster.uses.search import Usage, Use
from nodeplan.text import counted, listed


def usage_lines(usage: Usage) -> Iterator[str]:
    for subject, uses in groupby(usage.uses, lambda use: use.subject):
        yield str(subject)
        for use in uses:
            yield from _use_lines(use)
    if count := len({use.subject for use in usage.uses}):
        yield ""
        verdict = f"{usage.query} is used by {counted(count, 'object')}."
    else:
        verdict = f"No use of {usage.query} was found."
    if usage.unread:
        verdict += f" There may be others: {listed([it.resource for it in usage.unread])} could not be read."
    yield verdict
    if not usage.deep:
        yield "To search custom resources and ConfigMaps too, add --deep."


def _use_lines(use: Use) -> Iterator[str]:
    hit = use.hit
    path = spell_path(hit.path) + (f", line {hit.line}" if hit.line else "")
    if not hit.term:
        yield f"  {hit.how} at {path}"
        return
    is_counted = use.pods is not None and use.subject.kind != "Pod"
    pods = f" ({counted(use.pods, 'pod') if use.pods else 'no pod'})" if is_counted else ""
    yield f"  {hit.how}: {hit.term}{pods}"
    yield f"    at {path}" + ("" if use.found_in == use.subject.kind else f" of its {use.found_in}s")
