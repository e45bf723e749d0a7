"""The settings that say how to read a data file, where its content leaves that open."""

from typing import Any

from cwcc.errors import InputError, whole


class ReadOptions:
    """The checked values of `task.input`, `task.output`, `task.separator` and `task.group`.

    A column is a name, or a number counted from 1. What is empty or None was not given.
    """

    def __init__(
        self, input: Any = None, output: Any = None, separator: Any = None, group: Any = None
    ) -> None:
        if (input is None) != (output is None):
            raise InputError("task.input and task.output go together: give both")
        if separator is not None and (not isinstance(separator, str) or not separator):
            raise InputError(f"task.separator must be text such as '=' or tab, not {separator!r}")
        self.input, self.output = _columns("task.input", input), _columns("task.output", output)
        self.group = _columns("task.group", group)
        self.names = [column for column in self.input + self.output if isinstance(column, str)]
        self.separator: str | None = "\t" if separator in ("tab", r"\t") else separator


def _columns(key: str, value: Any) -> list[str | int]:
    if value is None:
        return []
    items = value if isinstance(value, list | tuple) else [value]
    if not items:
        raise InputError(f"{key} must be a column's name, its number from 1, or a list of them")
    items = [int(item) if str(item).isdecimal() else item for item in items]
    return [item if isinstance(item, str) else whole(key, item, least=1) for item in items]
