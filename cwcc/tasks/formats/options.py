"""The settings that say how to read a data file, where its content leaves that open."""

import re
from dataclasses import dataclass
from typing import Any

from cwcc.errors import InputError, whole

CHARACTERS = re.compile(r"\S")


@dataclass(frozen=True)
class ReadOptions:
    """The checked values of `task.input`, `task.output`, `task.separator` and `task.tokens`.

    A column is a name, or a number counted from 1. What is empty or None was not given.
    """

    input: tuple[str | int, ...] = ()
    output: tuple[str | int, ...] = ()
    separator: str | None = None
    tokens: re.Pattern[str] | None = None

    @classmethod
    def parse(
        cls, input: Any = None, output: Any = None, separator: Any = None, tokens: Any = None
    ) -> "ReadOptions":
        """Return the options for the values that a user gave, or raise an `InputError` for a bad one."""
        if (input is None) != (output is None):
            raise InputError("task.input and task.output go together: give both")
        if separator is not None and (not isinstance(separator, str) or not separator):
            raise InputError(f"task.separator must be text such as '=' or tab, not {separator!r}")
        return cls(
            _columns("task.input", input),
            _columns("task.output", output),
            "\t" if separator in ("tab", r"\t") else separator,
            _pattern(tokens),
        )

    @property
    def names(self) -> list[str]:
        """The columns that were given by name."""
        return [column for column in self.input + self.output if isinstance(column, str)]


def _columns(key: str, value: Any) -> tuple[str | int, ...]:
    if value is None:
        return ()
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(isinstance(item, str | int) for item in items):
        raise InputError(
            f"{key} must be a column's name, its number from 1, or a list of them, not {value!r}"
        )
    items = [int(item) if re.fullmatch("[0-9]{1,9}", str(item)) else item for item in items]
    return tuple(item if isinstance(item, str) else whole(key, item, least=1) for item in items)


def _pattern(tokens: Any) -> re.Pattern[str] | None:
    if tokens is None:
        return None
    advice = f"task.tokens must be `characters` or a regular expression for one token, not {tokens!r}"
    if not isinstance(tokens, str) or not tokens:
        raise InputError(advice)
    try:
        return CHARACTERS if tokens == "characters" else re.compile(tokens)
    except (re.error, OverflowError) as error:
        raise InputError(f"{advice}: {error}") from error
