"""Decide which columns of a table, or keys of a JSON record, hold the input and the output."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cwcc.tasks.formats.example_file import ExampleFile, excerpt, excerpts
from cwcc.tasks.formats.options import ReadOptions

# These patterns match names as `canonical` gives them.
INPUT = re.compile("input|in|source|src|command|prompt|question|sentence|utterance|problem|text|x")
OUTPUT = re.compile(
    "output|out|target|tgt|trg|action|completion|response|answer|logicalform|parse|solution|label|y"
)
# A column with such a name may hold a part of the example, so it is never left out on a guess.
_PART = re.compile(
    rf"(?:{INPUT.pattern}|{OUTPUT.pattern})(?:\d+|pair)"
    "|instruction|context|story|passage|premise|fact|situation|choice|option"
)
# Beside `x`, any column may be another operand, unless it has one of these names.
_BOOKKEEPING = re.compile(r"|id|idx|index|unnamed\d+|split|category|type|note|comment|source|length|depth")

ADVICE = "say which with task.input and task.output, by name or by number from 1 (several as [1,2])"


class Columns(NamedTuple):
    """The positions, counted from 0, of the cells that make up the input and the output."""

    input: tuple[int, ...]
    output: tuple[int, ...]


def canonical(name: str) -> str:
    """Return `name` without case, punctuation or a usual ending: `Input Text` and `inputs` give `input`."""
    letters = re.sub(r"""[\s\u200b\ufeff_.:#'"-]+""", "", name[:100].casefold())
    return re.sub(r"(?<=...)(?:text|token|sequence|seq)?s?$", "", letters, count=1)


def positions_of(column: str | int, names: Sequence[str]) -> list[int]:
    """Return the positions among `names` that `column` could mean. Letter case counts only to break a tie."""
    if isinstance(column, int):
        return [column - 1] if column <= len(names) else []
    alike = [i for i, name in enumerate(names) if name.strip().casefold() == column.casefold()]
    return [i for i in alike if names[i].strip() == column] or alike


def choose_columns(names: Sequence[str], options: ReadOptions, line: int, file: ExampleFile) -> Columns:
    """Return the columns that `options` ask for, or else those that `names` show beyond doubt.

    Otherwise raise an `InputError` about `line` of `file`.
    """

    def position(key: str, column: str | int) -> int:
        found = positions_of(column, names)
        if len(found) != 1:
            count = "more than one" if found else "none"
            raise file.error(line, f"{key} asks for {column!r}, and there is {count} among {excerpts(names)}")
        return found[0]

    if options.input:
        columns = Columns(
            tuple(position("task.input", column) for column in options.input),
            tuple(position("task.output", column) for column in options.output),
        )
        if set(columns.input) & set(columns.output):
            raise file.error(line, "task.input and task.output name the same column")
        return columns
    if guess := _guess([canonical(name) for name in names]):
        file.guessed |= len(names) > 2
        return guess
    raise file.error(line, f"cannot tell the input and the output among {excerpts(names)}; {ADVICE}")


def _guess(keys: list[str]) -> Columns | None:
    inputs = [i for i, key in enumerate(keys) if INPUT.fullmatch(key)]
    outputs = [i for i, key in enumerate(keys) if OUTPUT.fullmatch(key)]
    if keys.count("input") == keys.count("output") == 1:
        inputs, outputs = [keys.index("input")], [keys.index("output")]
    # Beside another input, `source` says where an example came from.
    inputs = [i for i in inputs if keys[i] != "source"] or inputs
    if len(inputs) != 1 or len(outputs) != 1:
        return None
    others = [key for i, key in enumerate(keys) if i not in inputs + outputs]
    if any(map(_PART.fullmatch, others)) or (
        keys[inputs[0]] == "x" and not all(map(_BOOKKEEPING.fullmatch, others))
    ):
        return None
    return Columns(tuple(inputs), tuple(outputs))


def describe_columns(names: Sequence[str], columns: Columns) -> str:
    """Return a phrase that tells the user which of `names` were read as `columns`, and which were ignored."""
    labels = [excerpt(name.strip()) if name.strip() else f"column {i + 1}" for i, name in enumerate(names)]
    prompt, answer = (" + ".join(labels[i] for i in side) for side in columns)
    others = [label for i, label in enumerate(labels) if i not in columns.input + columns.output]
    ignored = f"; ignoring {', '.join(others[:6])}{', ...' * (len(others) > 6)}" if others else ""
    return f"input {prompt}, output {answer}{ignored}"
