import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.files.diff import diff_lines


def patched(old, diff):
    new, at = [], 0
    for line in diff:
        if line[0] == "@":
            start, _, size = line.split()[1][1:].partition(",")
            start = int(start) - (size != "0")
            new, at = new + old[at:start], start
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[at:]


@given(st.randoms(use_true_random=True), st.integers(1, 300), st.integers(0, 300))
def test_the_diff_turns_the_old_lines_into_the_new(random, words, size):
    old = [str(random.randrange(words)) for _ in range(size)]
    new = list(old)
    for _ in range(random.randrange(20)):
        at = random.randrange(len(new) + 1)
        new[at : at + random.randrange(4)] = [
            str(random.randrange(words)) for _ in range(random.randrange(4))
        ]
    diff = list(diff_lines(old, new))
    assert (patched(old, diff), bool(diff)) == (new, old != new)


def test_a_large_value_with_few_changes_shows_only_those():
    old = [str(number) for number in range(50_000)]
    assert [line for line in diff_lines(old, [*old[:99], "x", *old[100:]]) if line[0] in "+-"] == [
        "-99",
        "+x",
    ]


@pytest.mark.parametrize("kept", [str, lambda number: "same"], ids=["unique lines", "repeated lines"])
def test_a_large_half_changed_value_shows_as_replaced(kept):
    old, new = ([f"{side}{at}" if at % 2 else kept(at) for at in range(50_000)] for side in "ab")
    assert patched(old, diff := diff_lines(old, new)) == new
    assert len(diff) == 100_001
