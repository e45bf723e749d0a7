"""Read examples from JSON Lines, or from one JSON array. A record is an object or a list of values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cwcc.tasks.formats.columns import ADVICE, Columns, canonical, choose_columns, describe_columns
from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.formats.options import ReadOptions

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class _Object(tuple[tuple[str, Any], ...]):
    """A JSON object's items. A dict would hide a repeated key."""


# Numbers stay as they were written. NaN is how Python writes a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_Object
)
_COMMENTS = r"(?:\s*+(?:#|//)[^\n]*+\n)*+\s*+"
_GAP = re.compile(_COMMENTS)
_OPENING = re.compile(_COMMENTS + r"""(?:(?:\[\s*)?\{\s*["']\w|(?:\[\s*){1,3}"[^\t\n]*",)""")
_BELOW_OTHER_LINES = re.compile(r'(?:[^\t\n]*+\n){1,5}\{"\w+": ?[^\t\n]*\}\n')
_BRACKET = re.compile(_COMMENTS + r"[\[{]")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*+(?=[\[\]{])")


def is_json(text: str, suffix: str) -> bool:
    """Return whether `text`, from a file whose name ends in `suffix`, is JSON.

    Brackets alone prove nothing, because they may be the tokens of a table's first example.
    """
    opening = _OPENING.match(text) or _BELOW_OTHER_LINES.match(text)
    if suffix in JSON_SUFFIXES:
        return bool(opening or _BRACKET.match(text))
    return bool(opening) and not re.match(r"\s*\S[^\n]*[}\]]\t+\S", text)


def read_json(text: str, suffix: str, options: ReadOptions, file: ExampleFile) -> None:
    """Add the examples in `text` to `file`, whose name ends in `suffix`. `options` may name the keys."""
    chosen: dict[tuple[str, ...], Columns] = {}
    guessed_keys = set()
    for line, record in _records(text, file):
        if isinstance(record, _Object):
            if len(options.names) < len(options.input + options.output):
                raise file.error(line, "the records have keys; give task.input and task.output as names")
            items = list(_flattened(record)) if any("." in name for name in options.names) else record
            names, values = tuple(name for name, _ in items), [value for _, value in items]
        elif isinstance(record, list) and not options.names:
            names, values = ("",) * len(record), record
        else:
            raise file.error(line, 'expected a record such as {"input": "jump twice", "output": "JUMP JUMP"}')
        if names not in chosen:
            columns = chosen[names] = _columns(names, options, line, file)
            guessed_keys.add(tuple(canonical(names[i]) for i in columns.input + columns.output if names[i]))
            if len(guessed_keys - {()}) > 1:
                raise file.error(line, f"the keys differ from those of line {file.lines[0]}")
            file.layout = file.layout or f"JSON: {describe_columns(names, columns)}"
        inputs, outputs = ([values[i] for i in side] for side in chosen[names])
        file.add(
            line,
            " ".join([_text(value, "input", line, file) for value in inputs]),
            " ".join([_text(value, "output", line, file) for value in outputs]),
        )
    if suffix == ".json" and len(file.pairs) == 1 and text.lstrip().startswith("{"):
        lengths = {len(value) if isinstance(value, list) else 0 for value in inputs + outputs}
        if len(lengths) == 1 and min(lengths) > 1:
            raise file.error(
                line,
                "these lists could be one example's tokens or whole columns; "
                "write an array with a record for each example",
            )


def _columns(names: tuple[str, ...], options: ReadOptions, line: int, file: ExampleFile) -> Columns:
    if options.input or any(names):
        return choose_columns(names, options, line, file)
    if len(names) != 2:
        raise file.error(line, f"cannot tell the input and the output among {len(names)} values; {ADVICE}")
    return Columns((0,), (1,))


def _flattened(record: _Object) -> Iterator[tuple[str, Any]]:
    """Yield a record's items, and those of the objects in it under names such as `translation.en`."""
    for name, value in record:
        yield name, value
        if isinstance(value, _Object):
            yield from ((f"{name}.{inner}", item) for inner, item in value)


def _records(text: str, file: ExampleFile) -> Iterator[tuple[int, Any]]:
    """Yield each record with the line it starts on, one at a time so that a limit stops the reading."""

    def after_gap(position: int) -> int:
        return _GAP.match(text, position).end()  # type: ignore[union-attr]  # it matches anywhere

    position = after_gap(0)
    in_array = _holds_records(text, position)
    position = after_gap(position + in_array)
    line, counted = 1, 0
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if in_array and text[position] == "]":
            in_array, position = False, after_gap(position + 1)
            continue
        try:
            record, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            place = f"column {error.colno}" + (f" of line {error.lineno}" if error.lineno != line else "")
            raise file.error(line, f"not valid JSON: {error.msg.removesuffix(' at')} at {place}") from error
        except RecursionError as error:
            raise file.error(line, "the JSON is nested too deeply") from error
        yield line, record
        position = after_gap(position)
        position = after_gap(position + text.startswith(",", position))
    if in_array:
        raise file.error(line, "the file ends before its JSON array does")


def _holds_records(text: str, start: int) -> bool:
    """Whether the text is one array of records, and not lines such as [["a", "b"], ["c"]]."""
    opening = _ARRAY_OF_RECORDS.match(text, start)
    if opening is None or text[opening.end()] != "[":
        return opening is not None
    return not re.search(r"\]\s*\n\s*\[", text)


def _text(value: Any, role: str, line: int, file: ExampleFile) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None:
        raise file.error(line, f"the {role} is null, or not a finite number")
    if not isinstance(value, list) or not all(isinstance(item, str | bool) for item in value):
        raise file.error(line, f"the {role} must be text, a number, or a flat list of tokens")
    tokens = [_text(item, role, line, file) for item in value]
    for token in tokens:
        if len(token.split()) != 1:
            raise file.error(line, f"the {role}'s list holds {excerpt(token)}, which is not one token")
    return " ".join(tokens)
