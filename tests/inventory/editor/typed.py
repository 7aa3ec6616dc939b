"""Edits in short: `rack=a`, `taint a:NoSchedule-`, `annotation a=b`, `profile web`."""

from nodeplan.inventory.editor.edits import AssignProfile, parse_edit
from nodeplan.kube.node import Field


def typed(inventory, *lines):
    edits = []
    for line in lines:
        word, _, rest = line.partition(" ")
        if word == "profile":
            edits.append(AssignProfile(rest))
        elif word in ("taint", "annotation"):
            edits.append(parse_edit(Field(word), rest, inventory))
        else:
            edits.append(parse_edit(Field.LABEL, line, inventory))
    return edits
