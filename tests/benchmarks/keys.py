"""Key to repaint. Each key counts as done when the screen shows its result, not at the first output."""

import itertools
import random
import re

from tests.benchmarks.nodes import FIRST_NOT_READY
from tests.benchmarks.results import Figure

_ROW = re.compile(r"(node-\d+) +(?:Not)?Ready")
_PAUSE_SECONDS = 0.03, 0.13
_LONGEST_WALK = 30


def time_filter(terminal, names, presses):
    """In both programs: a digit narrows `node-` to some of the nodes, and a backspace brings all back."""
    digit = names[-1][len("node-")]
    first_match = next(name for name in names if name.startswith(f"node-{digit}"))
    terminal.press("/")
    terminal.idle(1)
    terminal.press("node-")
    terminal.idle(2)
    steps = [(digit, _starts_with(first_match)), ("BSpace", _starts_with(names[0]))]
    figure = _time(terminal, steps, 2 * (presses // 2))
    terminal.press("Escape")
    terminal.idle(1)
    return figure


def time_sort(terminal, names, presses):
    """Always by another column, as choosing the same one again only reverses the rows."""
    steps = [
        ("S", _starts_with(names[FIRST_NOT_READY], "STATUS↑")),
        ("A", lambda screen: "AGE↑" in screen),
        ("N", _starts_with(names[0], "NAME↑")),
    ]
    return _time(terminal, steps, 3 * (presses // 3))


def time_move(terminal, names, presses):
    """Down past the pane's edge and up again, until both the cursor and the Profile pane show the node."""
    walk = names[: _LONGEST_WALK + 1]
    steps = [("j", _is_on(name)) for name in walk[1:]] + [("k", _is_on(name)) for name in walk[-2::-1]]
    return _time(terminal, steps, presses)


def top_row(screen):
    found = _ROW.search(screen)
    return found and found[1]


def _time(terminal, steps, presses):
    # Uneven pauses, so that the keys do not fall into step with a repaint timer.
    pauses, samples = random.Random(1), []
    for key, shows in itertools.islice(itertools.cycle(steps), presses):
        terminal.idle(pauses.uniform(*_PAUSE_SECONDS))
        samples.append(terminal.time_key(key, shows))
    return Figure(samples, "ms", is_p95=True)


def _starts_with(name, heading=""):
    return lambda screen: heading in screen and top_row(screen) == name


def _is_on(name):
    return lambda screen: f"▌  {name} " in screen and f"│ {name} " in screen
