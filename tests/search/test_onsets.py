"""The whole adaptive search, on simulated scans whose edges are known."""

import pytest

from experiments.search_coverage import SHAPES, coverage


@pytest.mark.parametrize("searches", [12, pytest.param(100, marks=pytest.mark.extended)])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_intervals_cover_and_only_true_windows_are_found(shape, searches):
    row = coverage(shape, (12, 24, 48), searches)
    assert min(row.get(name, 1) for name in ("gain", "opens", "closes")) >= min(0.93, 1 - 1 / searches)
    assert row["window"] <= 0.05 if shape == "no window" else row["window"] >= 0.9
    if shape in ("sharp edges", "narrow"):
        assert row["width of opens"] == 100
