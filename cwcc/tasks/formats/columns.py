"""Decide which columns of a row hold the input and the output."""

import re
from typing import Any

from cwcc.errors import InputError
from cwcc.tasks.formats.rows import Row
from cwcc.tasks.wording import excerpts

# These are names as `canonical` gives them.
_INPUTS = "input in source src command prompt question sentence utterance problem text x"
_OUTPUTS = "output out target tgt trg action completion response answer logicalform parse solution label y"
INPUT, OUTPUT = set(_INPUTS.split()), set(_OUTPUTS.split())
# A column with such a name may hold a part of the example, so it is never left out on a guess.
_PART = re.compile(
    rf"({'|'.join(INPUT | OUTPUT)})(\d+|pair)"
    "|instruction|context|story|passage|premise|fact|situation|choice|option"
)
# Beside `x`, any column may be another operand, unless it has one of these names.
_BOOKKEEPING = re.compile(r"|id|idx|index|unnamed\d+|split|category|type|note|comment|source|length|depth")

ADVICE = "say which with task.input and task.output, by name or by number from 1"

# The positions, counted from 0, of the cells that make up the input, the output and the category.
Columns = tuple[list[int], list[int], list[int]]


class ReadOptions:
    """The values of `task.input`, `task.output`, `task.separator` and `task.group`.

    A column is a name, or a number counted from 1. What is empty or None was not given.
    """

    def __init__(
        self, input: Any = None, output: Any = None, separator: Any = None, group: Any = None
    ) -> None:
        self.input, self.output, self.group = _listed(input), _listed(output), _listed(group)
        self.names = [column for column in self.input + self.output if not column.isdecimal()]
        self.separator = "\t" if separator in ("tab", r"\t") else separator
        if (input, output) != (None, None) and not (self.input and self.output):
            raise InputError("task.input and task.output go together: give both")
        if separator == "" or not isinstance(separator, str | None):
            raise InputError("task.separator must be text, such as '=' or tab")


def _listed(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) for item in items if item is not None]


def canonical(name: str) -> str:
    """Return `name` without case, punctuation or a usual ending: `Input Text` and `inputs` give `input`."""
    letters = re.sub(r"""[\s\u200b\ufeff_.:#'"-]""", "", name[:100].casefold())
    return re.sub("(?<=...)(text|token|sequence|seq)?s?$", "", letters, count=1)


def positions_of(column: str, names: list[str]) -> list[int]:
    """Return the positions among `names` that `column` could mean. Letter case counts only to break a tie."""
    if column.isdecimal():
        return [i for i in range(len(names)) if i + 1 == int(column)]
    alike = [i for i, name in enumerate(names) if name.strip().casefold() == column.casefold()]
    return [i for i in alike if names[i] == column] or alike


def choose_columns(names: list[str], sample: list[Row], options: ReadOptions) -> Columns:
    """Return the columns that `options` ask for, or else those that are beyond doubt.

    `names` decide. Where they are empty, a `sample` of the rows does.
    """
    among = excerpts(names) if any(names) else f"{len(names)} columns without a header"
    # Only the test file needs the column of categories.
    group = [i for column in options.group for i in positions_of(column, names)]
    if options.input:
        found = [positions_of(column, names) for column in options.input + options.output]
        chosen = [each[0] for each in found if len(each) == 1]
        if len(set(chosen)) < len(found):
            raise InputError(
                f"each of task.input and task.output must name one column of its own among {among}"
            )
        return chosen[: len(options.input)], chosen[len(options.input) :], group
    columns = _by_name(names, group) if any(names) else _by_place(len(names), sample, group)
    if columns is None:
        raise InputError(f"cannot tell the input and the output among {among}; {ADVICE}")
    return columns


def _by_name(names: list[str], group: list[int]) -> Columns | None:
    keys = ["" if i in group and len(names) > 2 else canonical(name) for i, name in enumerate(names)]
    inputs = [i for i, key in enumerate(keys) if key in INPUT]
    outputs = [i for i, key in enumerate(keys) if key in OUTPUT]
    if keys.count("input") == keys.count("output") == 1:
        inputs, outputs = [keys.index("input")], [keys.index("output")]
    # Beside another input, `source` says where an example came from.
    inputs = [i for i in inputs if keys[i] != "source"] or inputs
    if len(inputs) != 1 or len(outputs) != 1:
        return None
    for i, key in enumerate(keys):
        operand = keys[inputs[0]] == "x" and not _BOOKKEEPING.fullmatch(key)
        if i not in inputs + outputs and (operand or _PART.fullmatch(key)):
            return None
    return inputs, outputs, group


def _by_place(width: int, sample: list[Row], group: list[int]) -> Columns | None:
    """Return the two columns that are filled, or the first two of a table like COGS's."""
    table = [row.cells for row in sample if len(row.cells) >= width]
    filled = [i for i in range(width) if width == 2 or (i not in group and any(row[i] for row in table))]
    if len(filled) == 2 or (len(filled) == 3 and _has_tags([[str(row[i]) for i in filled] for row in table])):
        return filled[:1], filled[1:2], group or filled[2:]
    return None


def _has_tags(table: list[list[str]]) -> bool:
    """Whether the third column holds tags such as `obj_to_subj`.

    Any other word there could be the answer, as in `premise, hypothesis, entailment`.
    """
    tags = {tag for _, _, tag in table} - {"", "in_distribution", "primitive", "train", "dev", "test", "gen"}
    sentences = any(" " in prompt and " " in answer for prompt, answer, _ in table)
    return all(sentences and re.fullmatch(r"\w+_\w+", tag) and tag != tag.upper() for tag in tags)
