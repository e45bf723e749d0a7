import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwcc import Constant, NoDecay, Piecewise, Window
from cwcc.errors import InputError
from cwcc.spec import schedules

strengths = st.sampled_from([0.0, 1e-3, 4e-3, 0.5])
windows = st.builds(Window, st.integers(0, 40), st.integers(1, 40), strengths)
points = st.dictionaries(st.integers(0, 50), strengths, min_size=1, max_size=5).map(
    lambda d: sorted(d.items())
)
any_schedule = st.one_of(
    st.just(NoDecay()),
    st.builds(Constant, strengths),
    windows,
    st.builds(Piecewise, points, st.sampled_from(["step", "linear"])),
)


def test_the_examples_in_the_docstrings():
    assert doctest.testmod(schedules) == (0, 2)


@given(windows)
def test_a_window_is_half_open(window):
    inside = range(window.start, window.start + window.width)
    assert window.values(0, 90).tolist() == [window.strength * (t in inside) for t in range(90)]


@given(points)
def test_ramps_match_numpy(points):
    expected = np.interp(np.arange(60), *zip(*points, strict=True), left=0)
    np.testing.assert_allclose(Piecewise(points, "linear").values(0, 60), expected, atol=1e-12)


@given(any_schedule, st.integers(0, 60), st.integers(1, 30))
def test_a_value_does_not_depend_on_how_it_is_asked_for(schedule, start, count):
    values = schedule.values(start, start + count).tolist()
    assert values == schedule.values(0, start + count)[start:].tolist()
    assert values == [schedule(t) for t in range(start, start + count)]


@given(any_schedule, st.integers(1, 90))
def test_the_budget_is_the_sum(schedule, steps):
    assert schedule.budget(steps) == pytest.approx(schedule.values(0, steps).sum(), abs=1e-12)


@given(any_schedule, any_schedule, st.integers(1, 60))
def test_equal_pieces_mean_equal_values(one, other, stop):
    same_values = np.array_equal(one.values(0, stop), other.values(0, stop))
    if one.pieces(stop) == other.pieces(stop):
        assert same_values
    elif not any(piece.slope for piece in one.pieces(stop) + other.pieces(stop)):
        assert not same_values


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: Constant(float("nan")), "strength"),
        (lambda: Constant(-1e-3), "strength"),
        (lambda: Constant(True), "strength"),
        (lambda: Window(start=1.5), "start"),
        (lambda: Window(width=0), "width"),
        (lambda: Piecewise([]), "points"),
        (lambda: Piecewise([1, 2]), "points"),
        (lambda: Piecewise([(5, 0.1), (5, 0.2)]), "points"),
        (lambda: Piecewise([(5, 0.1)], "cubic"), "interpolate"),
    ],
)
def test_bad_values_name_their_field(make, field):
    with pytest.raises(InputError, match=f"schedule.{field}"):
        make()
