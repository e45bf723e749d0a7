"""`range(…)` in an override. Unlike Hydra's own, it is exact for decimals, and takes shares such as 25%."""

import math
from decimal import Decimal
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep

from cwcc.errors import InputError

LONGEST = 1_000_000


def make_range(start: Any, stop: Any = None, step: Any = 1) -> ChoiceSweep:
    """Return the sweep from `start` up to `stop`, which stays out: in decimals, 0.1 + 0.2 is 0.3."""
    bounds = [0, start, step] if stop is None else [start, stop, step]
    shares = any(isinstance(bound, str) for bound in bounds)
    if shares and not all(bound == 0 or str(bound).endswith("%") for bound in bounds):
        raise InputError("a range takes numbers, or three shares as in range(0%,50%,10%)")
    try:
        first, end, stride = (Decimal(str(bound).removesuffix("%")) for bound in bounds)
        count = math.ceil((end - first) / stride)
    except (ArithmeticError, ValueError):
        raise InputError("a range needs finite bounds, and its step must not be 0") from None
    if count > LONGEST:
        raise InputError(f"{count:,} runs, past max_runs; a range may have {LONGEST:,} values")
    exact = (first + index * stride for index in range(count))
    if shares:
        return ChoiceSweep(list=[f"{value:f}%" for value in exact])
    kind = int if all(isinstance(bound, int) for bound in bounds) else float
    return ChoiceSweep(list=[kind(value) for value in exact])
