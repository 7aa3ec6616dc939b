"""Files that are valid YAML of the right shape, yet look cut short or wrongly indented.

What is no longer declared gets removed from nodes, so these must not pass in silence.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from nodeplan.errors import Location, Problem
from nodeplan.files.tree import Document, Plain, YamlMap

_SECTIONS = ("labels", "taints", "annotations")
_BARE_KEY = re.compile(rb"[ -]*([-\w./]+):")


def is_blank(value: object) -> bool:
    """Nothing was typed, as opposed to `""`, `{}` or `null`."""
    return type(value) is Plain and not value


def check_ending(content: bytes, file: Path, problems: list[Problem], warnings: list[Problem]) -> None:
    text = content.rstrip()
    if not text:
        warnings.append(Problem(Location(file), "is empty. Was it cut short? If not, give it a comment."))
    if not (last := _BARE_KEY.fullmatch(text, text.rfind(b"\n") + 1)):
        return
    key, is_mid_line = last[1].decode(), b"\n" not in content[len(text) :]
    where = Location(file, text.count(b"\n") + 1)
    message = f"the file ends with nothing after '{key}:'. Was it cut short? If not,"
    if key in _SECTIONS:
        (problems if is_mid_line else warnings).append(Problem(where, f"{message} remove the line."))
    elif is_mid_line:
        warnings.append(Problem(where, f"{message} end the line."))


def blank_fields(body: Document, *names: str) -> Iterator[Problem]:
    """The blank fields whose default would remove more, or write elsewhere, than any value."""
    for name in names:
        if isinstance(body.content, YamlMap) and is_blank(body.content.get(name)):
            yield Problem(body.at(name).location, f"{name} has no value. Give it one, or remove the line.")


def swallowed_sections(body: Document) -> Iterator[Problem]:
    """`annotations:` one step too deep is a label, and so is all that follows it."""
    for section in ("labels", "annotations"):
        keys = body.content.get(section)
        for name in _SECTIONS if isinstance(keys, YamlMap) else ():
            if name in keys and is_blank(keys[name]):
                message = f"'{name}:' is inside '{section}:'. Indent it less, or give it the value \"\"."
                yield Problem(body.at(section, name).location, message)


def swallowed_extends(profile: Document, profiles: Collection[str]) -> Iterator[Problem]:
    """Only a warning, since `extends` is a valid key for a label."""
    for section in ("labels", "annotations") if profile.at("extends").content is None else ():
        inner = profile.at(section, "extends")
        if inner.content in profiles:
            yield Problem(
                inner.location,
                f"'extends: {inner.content}' is inside '{section}:', so the profile inherits nothing. "
                "Indent it less. If it is meant, give the profile extends: [].",
            )


def swallowed_profile(node: Document, profiles: Collection[str]) -> Iterator[Problem]:
    """For a node with no `profile` of its own."""
    for section in ("labels", "annotations"):
        inner = node.at(section, "profile")
        if inner.content in profiles:
            yield Problem(
                inner.location,
                f"'profile: {inner.content}' is inside '{section}:', so the node has no profile. "
                'Indent it less. If it is meant, give the node profile: "".',
            )
