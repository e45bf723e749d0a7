"""`range(…)` in an override: counted without being expanded, exact for decimals, and also for shares."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from hydra.core.override_parser.types import RangeSweep

from cwcc.errors import InputError

SHARE = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))\s*%")  # a share of the run, such as 12.5%


@dataclass(frozen=True)
class Span:
    """`size` values from `start`, `step` apart. In decimals, 0.1 + 0.2 is 0.3, so the end stays out."""

    start: int | Decimal
    step: int | Decimal
    size: int
    shares: bool = False

    @classmethod
    def read(cls, sweep: RangeSweep) -> "Span":
        """Return the values of a parsed `range(…)`, or raise `InputError` if they cannot be listed."""
        bounds: list[Any] = [sweep.start, sweep.stop, sweep.step]
        if shares := any(isinstance(bound, str) for bound in bounds):
            found = [SHARE.fullmatch("0%" if bound == 0 else str(bound)) for bound in bounds]
            if not all(found):
                raise InputError("a range takes numbers, or three shares as in range(0%,50%,10%)")
            bounds = [Decimal(share[1]) for share in found if share]
        elif not all(isinstance(bound, int) for bound in bounds):
            bounds = [Decimal(str(bound)) for bound in bounds]
            if not all(bound.is_finite() for bound in bounds):
                raise InputError("a range needs finite bounds")
        start, stop, step = bounds
        if step == 0:
            raise InputError("a range's step must not be 0")
        return cls(start, step, max(math.ceil(Fraction(stop - start) / Fraction(step)), 0), shares)

    def __iter__(self) -> Iterator[int | float | str]:
        return (self._value(self.start + index * self.step) for index in range(self.size))

    def _value(self, exact: int | Decimal) -> int | float | str:
        if self.shares:
            return f"{exact:f}%"
        return exact if isinstance(exact, int) else float(exact)

    def bounds(self) -> tuple[Any, ...]:
        """Return the start, stop and step that `range` takes to give these values."""
        return tuple(map(self._value, (self.start, self.start + self.size * self.step, self.step)))


def make_range(
    start: int | float | str, stop: int | float | str | None = None, step: int | float | str = 1
) -> RangeSweep:
    """Stand in for Hydra's `range`, which takes no shares. `Span.read` checks the bounds."""
    bounds: tuple[Any, ...] = (0, start, step) if stop is None else (start, stop, step)
    return RangeSweep(start=bounds[0], stop=bounds[1], step=bounds[2])


def sort_range(sweep: RangeSweep, reverse: bool) -> RangeSweep:
    """Return the range with the values of `sweep` in rising order, or in falling order if `reverse`.

    Hydra's own `sort` swaps the bounds, which gives other values unless the step divides their distance.
    """
    span = Span.read(sweep)
    if (span.step < 0) != reverse:
        span = replace(span, start=span.start + (span.size - 1) * span.step, step=-span.step)
    return make_range(*span.bounds())
