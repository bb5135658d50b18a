import re
from decimal import Decimal

import numpy as np
import pytest

from annotaudit.phrases import joined, moved, percent
from annotaudit.report import numbers
from annotaudit.report.text import shortened
from annotaudit.schema.base import Estimate, estimate


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (0, "0%"),
        (1e-6, "under 0.1%"),
        (0.004, "0.4%"),
        (0.75, "75%"),
        (0.996, "99.6%"),
        (0.99999, "over 99.9%"),
        (1, "100%"),
    ],
)
def test_only_none_and_all_read_as_0_and_100_percent(rate, text):
    assert percent(rate) == text


def _around(value):
    return estimate((value, value - 0.002, value + 0.002))


def test_a_change_is_the_difference_of_the_figures_beside_it():
    said = moved(_around(0.7651), _around(0.8449), estimate((0.0798, 0.03, 0.12)))
    assert said == "from 0.77 to 0.84, by +0.07 (95% interval +0.03 to +0.12)"
    assert "unknown" in moved(estimate(None), _around(0.8), _around(0.1))
    for old, new in np.random.default_rng(0).integers(10, 990, (2000, 2)) / 1000:
        figures = _around(old), _around(new), _around(new - old)
        rates = f"{percent(old)} {percent(new)} {numbers.between(*figures, are_rates=True)}"
        for said in (moved(*figures).replace("95%", ""), rates):
            before, after, by, low, high = map(Decimal, re.findall(r"-?[\d.]+", said))
            assert after - before == by and low <= by <= high


def test_a_tiny_negative_number_has_no_sign():
    assert numbers.decimal(-0.001) == "0.00"


def test_an_undefined_estimate_reads_as_its_reason():
    estimate = Estimate(value=None, reason="constant output")
    assert numbers.rate(estimate) == numbers.index(estimate) == "undefined: constant output"


def test_estimated_counts_keep_two_figures():
    assert [numbers.roughly(n) for n in (3.4, 57.2, 1234, 987_654)] == [
        "3",
        "57",
        "1,200",
        "990,000",
    ]


def test_long_names_keep_both_ends_and_long_lists_their_length():
    assert shortened("model-" + "x" * 50 + "-v2", 12) == "model-x…x-v2"
    assert joined(list("abcde"), 3) == "a, b and 3 more"
