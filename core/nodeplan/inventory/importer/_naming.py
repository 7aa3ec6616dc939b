"""Names for the cluster and its profiles."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.importer._kinds import Chosen, Group, names_a_kind, names_a_place, short_name
from nodeplan.kube.node import Field

_SAYS_NOTHING = re.compile(r"|true|yes|on|enabled|present|[^a-z]*", re.IGNORECASE)
_CONTEXT = re.compile(r"(?:arn:.*:cluster/|gke_[^_]+_[^_]+_|.*@)?(?P<cluster>.+?)(?:\.[^.]+\.eksctl\.io)?")


def cluster_name(context: str) -> str:
    """Without what kubeadm and the clouds' tools put around it: a person has to type it to confirm."""
    found = _CONTEXT.fullmatch(context)
    return found["cluster"] if found else context


def profile_names(values: Chosen, group: Group, others: Sequence[Chosen]) -> Iterator[str]:
    """The most telling first."""
    if all(member.is_controller for member in group):
        yield "control-plane"
    keys = sorted(
        (key for key in values if key[0] is not Field.ANNOTATION and not names_a_place(key)),
        key=lambda key: (key[0] is not Field.LABEL, key),
    )
    distinct = [key for key in keys if all(other.get(key) != values[key] for other in others)]
    kinds = [key for key in keys if names_a_kind(key)]
    yield from (_word(key, values[key]) for key in kinds if key in distinct)
    if kinds and distinct:
        yield f"{_word(kinds[0], values[kinds[0]])}-{_word(distinct[0], values[distinct[0]])}"
    yield from (_word(key, values[key]) for key in [*kinds, *(distinct if others else ())])
    stems = {member.stem for member in group}
    if len(stems) == 1 and len(stem := stems.pop()) > 2:
        yield stem
    yield "general"


def common_start(names: Sequence[str]) -> str:
    """`web` of `web-1a` and `web-1b`."""
    columns = zip(*(name.split("-") for name in names), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def unused(wishes: Sequence[str], taken: Collection[str]) -> str:
    wishes = [wish for wish in wishes if wish]
    numbered = (f"{wishes[0]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for names in (wishes, numbered) for name in names if name not in taken)


def _word(key: Key, value: str) -> str:
    if value.lower() in ("false", "no", "off"):
        return f"no-{short_name(key)}"
    return short_name(key) if _SAYS_NOTHING.fullmatch(value) else value.lower()
