"""A price file: what a node of each instance type costs an hour."""

import re
from pathlib import Path

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import YamlMap
from nodeplan.files.yaml_reader import read_yaml

_PRICE = re.compile(r"[0-9]{1,9}(\.[0-9]*)?([eE]-[0-9]{1,2})?|\.[0-9]+")
_FORM = "Write a line such as `m6i.large: 0.096` for each instance type."


def read_prices(path: Path) -> dict[str, float]:
    """From YAML or JSON. Raises InputError with every problem."""
    problems: list[Problem] = []
    prices: dict[str, float] = {}
    for document in read_yaml(path, problems):
        if not isinstance(document.content, YamlMap):
            problems.append(Problem(document.location, f"this is not a mapping of prices. {_FORM}"))
            continue
        for name, price in document.content.items():
            where = Location(path, document.content.lines[name])
            if name in prices:
                problems.append(Problem(where, f"{name} has a price already. Keep one."))
            elif isinstance(price, str) and _PRICE.fullmatch(price.strip()):
                prices[str(name)] = float(price)
            else:
                found = repr(price[:40]) if isinstance(price, str) else "not a number"
                fix = "Give a plain number such as 0.096, with no currency sign."
                problems.append(Problem(where, f"the price of {name} is {found}. {fix}"))
    if problems or not prices:
        raise InputError(problems or [Problem(Location(path), f"has no prices. {_FORM}")])
    return prices
