"""Read JSON Lines, or one JSON array, as rows. A record is an object or a list of values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cwcc.errors import InputError
from cwcc.tasks.formats.rows import Row
from cwcc.tasks.wording import LineError

_GAP = re.compile(r"(?:[\s,]|#.*|//.*)*+")  # between records
_OPENING = re.compile(r"""[\s\[]*(\{\s*("|'|$)|\[\s*("|$))""")


def is_json(line: str, suffix: str) -> bool:
    """Return whether `line`, from a file whose name ends in `suffix`, begins JSON.

    Brackets alone prove nothing, because they may be the tokens of a table's example.
    """
    if "json" in suffix and line.lstrip().startswith(("[", "{")):
        return True
    return bool(_OPENING.match(line)) and not re.search(r"[}\]]\t+\S", line)


def json_rows(text: str, suffix: str) -> list[Row]:
    """Return the rows of `text`. Keys name the columns, and a key that a record lacks gives None."""
    records = list(_records(text))
    if suffix == ".json" and text.lstrip().startswith("{") and len(records) == 1 and "[" in text:
        raise InputError(
            "its lists could be one example's tokens or whole columns; write an array of records"
        )
    keys = dict.fromkeys(key for _, record in records for key in record)
    header = Row(0, [key if isinstance(key, str) else "" for key in keys])
    return [header, *(Row(line, list(map(record.get, keys))) for line, record in records)]


def _flat_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object, in which `a.b` also names the key `b` inside its key `a`."""
    record = dict(items)
    if len(record) < len(items):
        raise ValueError("a key occurs twice")
    for name, value in items:
        if isinstance(value, dict):
            record |= {f"{name}.{key}": inner for key, inner in value.items()}
    return record


def _records(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each record with the line that it starts on."""

    def after_gap(position: int) -> int:
        return _GAP.match(text, position).end()  # type: ignore[union-attr]  # it matches anywhere

    # Numbers stay as they were written. NaN is how Python writes a missing value.
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_flat_object
    )
    position, line, counted = after_gap(0), 1, 0
    # One array of records, as against lines such as [["a", "b"], ["c"]].
    if re.match(r"\[\s*[\[\]{]", text[position:]) and not re.search(r"\]\s*\n\s*\[\[", text):
        if not text.rstrip().endswith("]"):
            raise InputError("the file does not end where its JSON array does")
        text, position = text.rstrip()[:-1], position + 1
    position = after_gap(position)
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise LineError(line, f"not valid JSON: {error}") from error
        if isinstance(record, list):  # its places stand in for keys
            record = dict(enumerate(record))
        if not isinstance(record, dict):
            raise LineError(line, "a record is an object or a list")
        yield line, record
        position = after_gap(position)


def as_text(value: Any) -> str:
    """Return a cell as text. In JSON it may also be a number, true or false, or a list of tokens."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list) and list not in map(type, value):
        tokens = list(map(as_text, value))
        if all(len(token.split()) == 1 for token in tokens):
            return " ".join(tokens)
    raise InputError("a value is missing or null, or is not text, a number or a flat list of tokens")
