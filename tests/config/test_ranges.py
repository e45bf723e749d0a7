"""Sweep expressions against Python's own `range` and `sorted`."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from cwcc.config.overrides import parse_axis

NUMBERS, STRIDES = st.integers(-40, 40), st.integers(-9, 9).filter(bool)
# What follows a whole number in an expression, and the factor that turns a value back into that number.
UNITS = st.sampled_from([("", 1), ("e-1", 10), ("e-5", 10**5), ("%", 1)])


@given(NUMBERS, NUMBERS, STRIDES, UNITS)
def test_a_range_has_the_values_of_pythons(start, stop, step, unit):
    suffix, factor = unit
    values = parse_axis("x", f"tag(a,range({start}{suffix},{stop}{suffix},{step}{suffix}))")
    assert [Fraction(str(value).rstrip("%")) * factor for value in values] == list(range(start, stop, step))


@given(NUMBERS, NUMBERS, STRIDES, st.booleans())
def test_a_sorted_range_keeps_its_values(start, stop, step, reverse):
    values = parse_axis("x", f"sort(range({start},{stop},{step}),reverse={reverse})")
    assert list(values) == sorted(range(start, stop, step), reverse=reverse)
