"""Sweep expressions against Python's own `range` and `sorted`. Hydra sorts some ranges wrongly."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwcc.config.overrides import axis_of, parse
from cwcc.errors import InputError

# How a whole number is written in an expression, and how a value is turned back into that number.
UNITS = {
    "whole": (str, int),
    "tenths": (lambda n: str(n / 10), lambda value: Fraction(str(value)) * 10),
    "small": (lambda n: f"{n}e-5", lambda value: Fraction(str(value)) * 10**5),
    "shares": (lambda n: f"{n / 2}%", lambda value: Fraction(value.removesuffix("%")) * 2),
}
WRAPPERS = {
    "sort({})": sorted,
    "sort(sweep={})": sorted,
    "sort({},reverse=true)": lambda values: sorted(values, reverse=True),
    "tag(a,{})": list,
}
NUMBERS = st.integers(-40, 40)
wrappers = st.lists(st.sampled_from(list(WRAPPERS)), max_size=3)


def wrapped(text, values, outer):
    for wrapper in outer:
        text, values = wrapper.format(text), WRAPPERS[wrapper](values)
    return text, list(values)


@given(NUMBERS, NUMBERS, st.integers(-9, 9).filter(bool), st.sampled_from(list(UNITS)), wrappers)
def test_a_range_has_the_values_of_pythons(start, stop, step, unit, outer):
    write, read = UNITS[unit]
    step = abs(step) if stop >= start else -abs(step)
    text, expected = wrapped(
        f"range({write(start)},{write(stop)},{write(step)})", range(start, stop, step), outer
    )
    if expected:
        assert list(map(read, axis_of(parse(f"x={text}")))) == expected
    else:
        with pytest.raises(InputError, match="gives no values"):
            axis_of(parse(f"x={text}"))


@given(st.lists(NUMBERS, min_size=1, max_size=5), wrappers)
def test_a_choice_is_sorted_as_python_sorts(values, outer):
    text, expected = wrapped(f"choice({','.join(map(str, values))})", values, outer)
    assert list(axis_of(parse(f"x={text}"))) == expected


@pytest.mark.parametrize(
    "text", ["range(0,10,-1)", "sort(range(0,10,-1))", "sort(range(10,0,3),reverse=true)"]
)
def test_a_range_that_runs_the_wrong_way_is_empty_even_when_sorted(text):
    with pytest.raises(InputError, match="gives no values"):
        axis_of(parse(f"x={text}"))
