"""Bad input: the one error that users see without a traceback, and the checks that raise it."""

import argparse
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import NoReturn


class InputError(ValueError):
    """One line that names the field or file, and the cause. Commands print it and exit with status 2."""


class Parser(argparse.ArgumentParser):
    """An argument parser that raises `InputError` for a mistake."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def whole(field: str, value: object, least: int = 0, most: float = math.inf) -> int:
    """Return `value` as an int from `least` to `most`, or raise `InputError` for `field`. 2e4 counts."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{field} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{field} must be at least {least}, not {value}")
    if int(value) > most:
        raise InputError(f"{field} must be at most {most:,}, not {int(value):,}")
    return int(value)


def number(field: str, value: object, *, positive: bool = False, below: float = math.inf) -> float:
    """Return `value` as a float in [0, below), and not 0 if `positive`, or raise `InputError` for `field`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{field} must be a finite number, not {value!r}")
    result = float(value) + 0.0  # -0.0 would hash differently from 0.0
    if result < 0 or (positive and result == 0):
        raise InputError(f"{field} must be {'above 0' if positive else '0 or more'}, not {value}")
    if result >= below:
        raise InputError(f"{field} must be below {below:g}, not {value}")
    return result


def choice(field: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`, or raise `InputError` for `field`."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{field} must be one of {', '.join(options)}, not {value!r}")
    return value


def flag(field: str, value: object) -> bool:
    """Return `value` if it is true or false, or raise `InputError` for `field`."""
    if not isinstance(value, bool):
        raise InputError(f"{field} must be true or false, not {value!r}")
    return value
