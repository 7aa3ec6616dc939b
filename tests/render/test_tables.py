import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeplan_tui.render.document import Bar, Table, Tone
from nodeplan_tui.render.text import table_lines, terminal_text, text_of, width_of


def findings(*rows):
    cells = [[(text, Tone.BAD) for text in row] for row in rows]
    return Table(("EFFECT", "WORKLOAD", "WHY", "FIX"), cells, prose=2)


TABLE = findings(
    ("down", "shop/search", "No node that suits it has 2 cpu free", "Add a node that suits it, with 2 cpu")
)


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (
            80,
            [
                "EFFECT  WORKLOAD     WHY                           FIX",
                "down    shop/search  No node that suits it has 2   Add a node that suits it,",
                "                     cpu free                      with 2 cpu",
            ],
        ),
        (
            64,
            [
                "EFFECT  WORKLOAD     WHY, FIX",
                "down    shop/search  No node that suits it has 2 cpu free",
                "                     Fix: Add a node that suits it, with 2 cpu",
            ],
        ),
        (
            44,
            [
                "EFFECT  WORKLOAD",
                "down    shop/search",
                "  No node that suits it has 2 cpu free",
                "  Fix: Add a node that suits it, with 2 cpu",
            ],
        ),
    ],
)
def test_sentences_keep_their_columns_then_share_one_then_go_below(width, expected):
    assert [text_of(line) for line in table_lines(TABLE, width)] == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("x界 ", max_size=150), st.text("y ", max_size=90), st.integers(1, 90), st.integers(26, 170))
def test_a_table_fits_any_width_and_loses_no_word(why, fix, name_length, width):
    lines = table_lines(findings(("down", "n" * name_length, why, fix)), width)
    assert max(map(width_of, lines)) <= width
    text = "".join(map(text_of, lines)).replace("Fix:", "")
    assert [text.count(letter) for letter in "x界y"] == [(why + fix).count(letter) for letter in "x界y"]


def test_a_bar_shows_any_load_and_fills_only_when_whole():
    table = Table(["CPU"], [[Bar(0.001)], [Bar(0.99)], [Bar(1.2)]])
    assert terminal_text([table]).splitlines()[1:] == [
        "■·········   0%",
        "■■■■■■■■■·  99%",
        "■■■■■■■■■■ 120%",
    ]


def test_the_only_escapes_are_the_colours():
    document = [findings(("down", "\x1b[2Jweb", "why", "fix"))]
    coloured = terminal_text(document, 80, has_colour=True)
    assert "\x1b[31mdown" in coloured and "\x1b[2J" not in coloured
    assert re.sub(r"\x1b\[[0-9;]+m", "", coloured) == terminal_text(document, 80)
