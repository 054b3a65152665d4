from decimal import ROUND_CEILING, Decimal, localcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from towtank.clusters.kube.objects.quantity import format_amount, parse_amount, parse_quantity

SCALES = {"n": "1e-9", "u": "1e-6", "m": "1e-3", "": "1", "k": "1e3", "M": "1e6", "G": "1e9", "T": "1e12", "P": "1e15"}
SCALES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60, "E": "1e18"}
SCALES |= {"e3": "1e3", "E-2": "1e-2", "e+6": "1e6"}
NUMBERS = st.from_regex(r"\+?([0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9})", fullmatch=True)


@pytest.mark.parametrize(
    ("text", "millicores", "units"),
    [
        ("1e3", 1_000_000, 1000),
        ("0.5", 500, 1),
        ("100m", 100, 1),
        ("0.1", 100, 1),
        ("1n", 1, 1),
        ("1.5Gi", 1_610_612_736_000, 1_610_612_736),
        ("129M", 129_000_000_000, 129_000_000),
        ("010", 10_000, 10),
    ],
)
def test_amounts_round_up_as_the_scheduler_rounds_them(text, millicores, units):
    assert (parse_amount("cpu", text), parse_amount("memory", text)) == (millicores, units)


@pytest.mark.parametrize("text", ["", "1K", "1ki", "1GB", "1 Gi", "1e3Mi", "1e1.5", "1,5", "0x10", "1_000", "inf", "٣"])
def test_what_kubernetes_refuses_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


@given(NUMBERS, st.sampled_from(list(SCALES)))
def test_every_form_agrees_with_decimal_arithmetic(number, suffix):
    with localcontext(prec=80):
        exact = (Decimal(number) * Decimal(SCALES[suffix]) * 1000).to_integral_value(ROUND_CEILING)
    assert parse_amount("cpu", number + suffix) == min(int(exact), 2**63 - 1)


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**40), st.integers(0, 22))
def test_an_amount_reads_back_from_its_text(resource, number, shift):
    assert parse_amount(resource, format_amount(resource, number << shift)) == number << shift
