from fractions import Fraction
from itertools import product

import pytest
from kubernetes.utils import parse_quantity as official

from nodeplan.kube.quantity import in_units, parse_quantity, spell_amount, thousandths


def test_every_form_agrees_with_the_official_client():
    numbers = ["0", "1", "+7", "-3", "1.5", ".25", "5.", "007", "123456789"]
    units = ["", *"numkMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e3", "E3", "e-3", "e+2"]
    for text in map("".join, product(numbers, units)):
        assert parse_quantity(text) == pytest.approx(Fraction(official(text)), rel=1e-20), text


@pytest.mark.parametrize("value", ["", "1e3Ki", "1K", "1ki", "1 Gi", "Gi", "1GB", "1e999", "NaN", True, None])
def test_what_the_server_refuses_is_refused(value):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(value)


def test_numbers_from_yaml_are_exact():
    assert (parse_quantity(2), parse_quantity(0.1)) == (2, Fraction(1, 10))


def test_amounts_round_up_and_are_never_negative():
    assert (thousandths("1n"), in_units("cpu", 1500), in_units("memory", 1001)) == (1, 1500, 2)
    with pytest.raises(ValueError, match="negative"):
        thousandths("-1")


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 0, "0"),
        ("cpu", 250, "250m"),
        ("cpu", 1200, "1.2"),
        ("cpu", 10_000, "10"),
        ("memory", 3 * 2**29, "1.5Gi"),
        ("memory", 2**30 - 1, "1023.99Mi"),
        ("nvidia.com/gpu", 2048, "2048"),
    ],
)
def test_amounts_are_spelled_for_people(resource, amount, text):
    assert spell_amount(resource, amount) == text
