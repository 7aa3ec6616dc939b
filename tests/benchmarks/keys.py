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


def time_map(terminal, names, presses):
    """Along a row of cells and back, until the line at the foot names the node."""
    terminal.press("g", "o")
    terminal.wait_for(lambda screen: _at_foot(screen) == names[0])
    walk = [names[0]]
    for _ in range(5):
        terminal.time_key("l", lambda screen: _at_foot(screen) != walk[-1])
        walk.append(_at_foot(terminal.screen()))
    steps = [("h", name) for name in walk[-2::-1]] + [("l", name) for name in walk[1:]]
    shown = [(key, lambda screen, name=name: _at_foot(screen) == name) for key, name in steps]
    return _then_back(terminal, _time(terminal, shown, presses))


def time_node(terminal, names, presses):
    terminal.press("g", "Enter")
    terminal.wait_for(lambda screen: "by cpu" in screen or "by memory" in screen)
    while "by name" not in terminal.screen():
        terminal.press("s")
        terminal.idle(1)
    steps = [
        ("s", lambda screen, order=order: f"by {order}" in screen) for order in ("cpu", "memory", "name")
    ]
    return _then_back(terminal, _time(terminal, steps, presses))


def time_what_if(terminal, names, presses):
    terminal.press("g", "W")
    terminal.wait_for(lambda screen: re.search(r"Failed \w", screen))
    verbs = "is removed", "fails", "is drained"
    steps = [("Tab", lambda screen, verb=verb: f"If {names[0]} {verb}" in screen) for verb in verbs]
    return _then_back(terminal, _time(terminal, steps, presses))


def time_check(terminal, names, presses):
    """Typing into its search, while the check is still being worked out."""
    terminal.press("F")
    terminal.wait_for(lambda screen: "Checking, " in screen)
    terminal.press("/", "zz")
    terminal.wait_for(lambda screen: "'zz'" in screen)
    steps = [("x", lambda screen: "'zzx'" in screen), ("BSpace", lambda screen: "'zz'" in screen)]
    figure = _time(terminal, steps, presses)
    assert "Weaknesses" not in terminal.screen(), "the check ended before the keys did"
    terminal.press("Escape")
    terminal.idle(0.5)
    return _then_back(terminal, figure)


def _then_back(terminal, figure):
    terminal.press("Escape")
    terminal.wait_for(lambda screen: "q Quit" in screen)
    terminal.idle(1)
    return figure


def _at_foot(screen):
    found = re.search(r"│ (node-\d+) .*\n.*\n.*enter Open", screen)
    return found and found[1]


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
