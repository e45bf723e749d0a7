"""JSON Lines, and the same records as one JSON array. A record is an object, or an [input, output] pair."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cwcc.tasks.formats.columns import canonical, choose_columns, describe_columns
from cwcc.tasks.formats.example_file import ExampleFile, excerpt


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
    """Brackets alone prove nothing: they may be the tokens of a table's first example."""
    opening = _OPENING.match(text) or _BELOW_OTHER_LINES.match(text)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return bool(opening or _BRACKET.match(text))
    return bool(opening) and not re.match(r"\s*\S[^\n]*[}\]]\t+\S", text)


def read_json(text: str, file: ExampleFile) -> None:
    chosen: dict[tuple[str, ...], tuple[int, int]] = {}
    expected: list[str] = []
    for line, record in _records(text, file):
        if isinstance(record, _Object):
            names = tuple(name for name, _ in record)
            if names not in chosen:
                chosen[names] = choose_columns(names, line, file)
                used = [canonical(names[index]) for index in chosen[names]]
                if expected and used != expected:
                    raise file.error(line, f"the keys differ from those of line {file.lines[0]}")
                expected = used
                file.layout = file.layout or f"JSON: {describe_columns(names, chosen[names])}"
            values = [record[index][1] for index in chosen[names]]
        elif isinstance(record, list) and len(record) == 2:
            values = record
            file.layout = file.layout or "JSON: [input, output] pairs"
        else:
            raise file.error(line, 'expected a record such as {"input": "jump twice", "output": "JUMP JUMP"}')
        file.add(line, _text(values[0], "input", line, file), _text(values[1], "output", line, file))


def _records(text: str, file: ExampleFile) -> Iterator[tuple[int, Any]]:
    """Each record with the line it starts on, one at a time, so that a limit stops the reading early."""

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
