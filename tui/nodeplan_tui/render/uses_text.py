"""What uses a key, as a Document."""

from collections.abc import Iterator
from itertools import groupby

from nodeplan.cluster.uses.query import spell_path
from nodeplan.cluster.uses.search import Usage, Use
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Tone, fold


def usage_document(usage: Usage) -> Iterator[Block]:
    for subject, uses in groupby(usage.uses, lambda use: use.subject):
        yield fold(str(subject), map(_use_block, uses), Tone.STRONG)
    if count := len({use.subject for use in usage.uses}):
        yield ""
        verdict = f"{usage.query} is used by {counted(count, 'object')}."
    else:
        verdict = f"No use of {usage.query} was found."
    if usage.unread:
        verdict += (
            f" There may be others: {listed([kind.resource for kind in usage.unread])} could not be read."
        )
    yield verdict
    if not usage.deep:
        yield "To search custom resources and ConfigMaps too, add --deep."


def _use_block(use: Use) -> Block:
    hit = use.hit
    path = spell_path(hit.path) + (f", line {hit.line}" if hit.line else "")
    if not hit.term:
        return f"{hit.how} at {path}"
    is_counted = use.pods is not None and use.subject.kind != "Pod"
    pods = f" ({counted(use.pods, 'pod') if use.pods else 'no pod'})" if is_counted else ""
    where = f"at {path}" + ("" if use.found_in == use.subject.kind else f" of its {use.found_in}s")
    return fold(f"{hit.how}: {hit.term}{pods}", [where])
