"""Any edits on any layout: the values are those asked for, and the text around them stays."""

import itertools
import json
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from nodeplan.inventory.editor.editor import edit_nodes, edit_profile
from nodeplan.inventory.editor.edits import AssignProfile, RemoveValue, SetValue
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field

KEYS = {
    Field.LABEL: ["x.io/rack", "x.io/no", "bare", "y.io/1.10"],
    Field.TAINT: ["gpu:NoSchedule", "gpu:NoExecute", "y.io/edge:NoSchedule"],
    Field.ANNOTATION: ["note", "y.io/Owner", "null"],
}
WORDS = ["web", "1.10", "no", "", "True", "0123", "null"]
NOTES = [*WORDS, "a, b", "x: y # z", "two\nlines\n", "é😀", "'\"", "- [", "\x1b\x85"]


class Writer:
    """Lays data out in a random mix of styles, with numbered comments."""

    def __init__(self, random):
        self.random = random
        self.numbers = itertools.count()

    def scalar(self, text):
        styles = [json.dumps(text, ensure_ascii=text.isascii() or not text.isprintable())]
        styles += [f"'{text}'"] if re.fullmatch(r"[\w./:=]*", text) else []
        styles += [text] * 3 if re.fullmatch(r"[\w./][\w./:=]*", text) and text != "True" else []
        return self.random.choice(styles)

    def remark(self):
        return self.random.choice(["", "", " ", f"  # beside é{next(self.numbers)}"])

    def filler(self, indent):
        return self.random.choice(["", "", "", "\n", f"{indent}# above {next(self.numbers)}\n"])

    def flow(self, data, indent):
        return self.inside(data, self.flow_text(data, indent))

    def block(self, data, indent=""):
        return self.inside(data, self.block_text(data, indent))

    def inside(self, data, text):
        """A comment inside a taint goes with the taint."""
        return text.replace("# above", "# within") if isinstance(data, dict) and "effect" in data else text

    def flow_text(self, data, indent):
        if isinstance(data, str):
            return self.scalar(data)
        if isinstance(data, dict):
            ends, items = "{}", [f"{self.scalar(key)}: {self.flow(data[key], indent)}" for key in data]
        else:
            ends, items = "[]", [self.flow(item, indent) for item in data]
        last = self.random.choice(["", "", ","]) if items else ""
        if self.random.random() < 0.7:
            pad, comma = self.random.choice([("", ", "), (" ", ", "), ("", f",\n{indent} "), ("", " , ")])
            return ends[0] + pad + comma.join(items) + last + pad + ends[1]
        items = [f"{item}," for item in items[:-1]] + [item + last for item in items[-1:]]
        lines = "".join(f"{self.filler(indent)}{indent}  {item}{self.remark()}\n" for item in items)
        return f"{ends[0]}\n{lines}{indent} {ends[1]}"

    def block_text(self, data, indent):
        if isinstance(data, dict):
            items = [f"{self.scalar(key)}:{self.after_key(data[key], indent)}" for key in data]
        else:
            items = [f"-{self.after_dash(item, indent)}" for item in data]
        return items[0] + "".join(self.filler(indent) + indent + item for item in items[1:])

    def after_key(self, data, indent):
        if data in ("", {}, []) and self.random.random() < 0.5:
            return f"{self.remark()}\n"
        if isinstance(data, str) or not data or self.random.random() < 0.3:
            return f" {self.flow(data, indent)}{self.remark()}\n"
        indent += " " * self.random.choice([1, 2, 4] if isinstance(data, dict) else [0, 2, 3])
        return f"{self.remark()}\n{self.filler(indent)}{indent}{self.block(data, indent)}"

    def after_dash(self, data, indent):
        if isinstance(data, str) or self.random.random() < 0.3:
            return f" {self.flow(data, indent)}{self.remark()}\n"
        gap = self.random.choice([" ", " ", "   ", f"\n{indent}  "])
        return gap + self.block(data, indent + ("    " if gap == "   " else "  "))

    def entry(self, values, **fields):
        sections = {field.plural: {} for field in Field if self.random.random() < 0.3}
        for (field, key), value in values.items():
            if field is Field.LABEL:
                key = self.random.choice([key, key.removeprefix("x.io/")]) if "/" in key else f"/{key}"
            sections.setdefault(field.plural, {})[key] = value
        if "taints" in sections:
            sections["taints"] = [self.taint(*taint) for taint in sections["taints"].items()]
        items = [*sections.items(), *(item for item in fields.items() if item[1])]
        return dict(self.random.sample(items, len(items)))

    def taint(self, identity, value):
        key, effect = identity.split(":")
        mapping = {"key": key, "effect": effect} | ({"value": value} if value else {})
        return self.random.choice([mapping, Field.TAINT.spell(identity, value)])


def some_values(random, *, or_none=False):
    keys = [(field, key) for field in Field for key in KEYS[field]]
    return {
        key: None
        if or_none and random.random() < 0.5
        else random.choice(NOTES if key[0] is Field.ANNOTATION else WORDS)
        for key in random.sample(keys, random.choice([0, 1, 2, 5, 10]))
    }


def as_edits(values):
    return [RemoveValue(*key) if value is None else SetValue(*key, value) for key, value in values.items()]


def values_of(owner):
    return {(field, key): setting.value for field in Field for key, setting in owner.values[field].items()}


def merged(values, changes):
    return {key: value for key, value in (values | changes).items() if value is not None}


def check_edits(random, file):
    writer = Writer(random)
    nodes = {
        name: (some_values(random), random.choice(["", "blank"])) for name in "abc"[: random.randrange(4)]
    }
    unused = some_values(random)
    sections = [
        ("profiles", {"blank": {}, "unused": writer.entry(unused)}),
        (
            "nodes",
            [writer.entry(values, name=name, profile=profile) for name, (values, profile) in nodes.items()],
        ),
        ("label_prefix", "x.io"),
        ("cluster", "c"),
    ]
    newline, bom, is_cut = random.choice(["\n", "\r\n"]), random.choice(["", "\ufeff"]), random.random() < 0.3
    text = writer.block(dict(random.sample(sections, 4)))
    is_cut = is_cut and not text.rstrip().endswith(":")
    before = bom + (text[:-1] if is_cut else text).replace("\n", newline)
    file.write_bytes(before.encode())

    edits = {}
    for name in random.sample("abcd", random.randrange(1, 5)):
        changes, profile = some_values(random, or_none=True), random.choice(["", "blank"])
        edits[name] = [*as_edits(changes), AssignProfile(profile)]
        values = merged(nodes[name][0] if name in nodes else {}, changes)
        if values or profile or name in nodes:
            nodes[name] = values, profile
    changes = some_values(random, or_none=True)
    edit_nodes(load_inventory(file), edits)
    edit_profile(load_inventory(file), "unused", as_edits(changes))

    inventory, after = load_inventory(file), file.read_bytes().decode()
    assert {name: (values_of(node), node.profile) for name, node in inventory.nodes.items()} == nodes
    assert values_of(inventory.profiles["unused"]) == merged(unused, changes)
    assert after.startswith("\ufeff") == bool(bom)
    assert is_cut or after.endswith("\n")
    assert set(re.findall(r"\r?\n", after)) == {newline}
    assert re.findall(r"# above \d+", after) == re.findall(r"# above \d+", before)


def check_round_trip(random, file):
    writer = Writer(random)
    values = some_values(random) | {(field, KEYS[field][0]): "web" for field in Field}
    nodes = [writer.entry(values, name=name) for name in "abc"]
    before = writer.block({"cluster": "c", "label_prefix": "x.io", "nodes": nodes})
    file.write_text(before)
    names = random.sample("abc", 2)
    added = {(field, "new:NoSchedule" if field is Field.TAINT else "new"): "1.10" for field in Field}
    edit_nodes(load_inventory(file), dict.fromkeys(names, as_edits(added)))
    assert file.read_text().count("1.10") == before.count("1.10") + 6
    edit_nodes(load_inventory(file), dict.fromkeys(names, as_edits(dict.fromkeys(added))))
    assert file.read_text() == before


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_the_file_holds_what_was_asked_and_keeps_its_comments(random):
    with tempfile.TemporaryDirectory() as folder:
        check_edits(random, Path(folder, "cluster.yaml"))


@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_adding_and_removing_again_gives_the_same_bytes(random):
    with tempfile.TemporaryDirectory() as folder:
        check_round_trip(random, Path(folder, "cluster.yaml"))
