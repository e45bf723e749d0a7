"""Read JSON Lines, or one JSON array, as rows. A record is an object or a list of values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from cwcc.errors import InputError
from cwcc.tasks.formats.rows import Row
from cwcc.tasks.wording import LineError

# Numbers stay as they were written. NaN is how Python writes a missing value. An object becomes a tuple of
# its items, since a dict would hide a repeated key.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=tuple
)
_GAP = re.compile(r"(?:[\s,]|#.*|//.*)*+")  # between records
_OPENING = re.compile(r"""[\s\[]*\{\s*["']\w|\[[\s\[]*".*",""")
_RECORD_LINE = re.compile(r'(?m)^\{"\w+":[^\t\n]*\}$')


def _after_gap(text: str, position: int) -> int:
    return _GAP.match(text, position).end()  # type: ignore[union-attr]  # it matches anywhere


def is_json(text: str, suffix: str) -> bool:
    """Return whether `text`, from a file whose name ends in `suffix`, is JSON.

    Brackets alone prove nothing, because they may be the tokens of a table's first example.
    """
    top = text[_after_gap(text, 0) :][:10_000]
    if suffix in (".json", ".jsonl", ".ndjson") and top.startswith(("[", "{")):
        return True
    return bool(_OPENING.match(top) or _RECORD_LINE.search(top)) and not re.match(r".*[}\]]\t+\S", top)


def json_rows(text: str, suffix: str) -> Iterator[Row]:
    """Yield a row for each record. An object's keys name its columns, and `a.b` names a key inside `a`."""
    for line, record, alone in _records(text):
        if isinstance(record, list):
            yield Row(line, record, ("",) * len(record) or ("",))
            continue
        if not isinstance(record, tuple) or not record:
            raise LineError(line, 'expected a record such as {"input": "a b", "output": "c"}')
        lengths = [len(value) for _, value in record if isinstance(value, list)]
        if alone and suffix == ".json" and len(lengths) > 1 and max(lengths) == min(lengths) > 1:
            raise LineError(line, "these lists could be tokens or whole columns; write an array of records")
        items = list(record)
        for name, value in record:
            if isinstance(value, tuple):
                items += [(f"{name}.{key}", inner) for key, inner in value]
        names, cells = zip(*items, strict=True)
        yield Row(line, list(cells), names)


def _records(text: str) -> Iterator[tuple[int, Any, bool]]:
    """Yield each record's line, its value, and whether it is the whole file."""
    start = position = _after_gap(text, 0)
    # One array of records, as against lines such as [["a", "b"], ["c"]].
    in_array = bool(re.match(r"\[\s*[\[\]{]", text[start:])) and not re.search(r"\]\s*\n\s*\[\[", text)
    position = _after_gap(text, position + in_array)
    line, counted = 1, 0
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if in_array and text[position] == "]":
            in_array, position = False, _after_gap(text, position + 1)
            continue
        try:
            record, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise LineError(line, f"not valid JSON: {error}") from error
        position = _after_gap(text, end)
        yield line, record, (counted, position) == (start, len(text))
    if in_array:
        raise LineError(line, "the file ends before its JSON array does")


def as_text(value: Any) -> str:
    """Return a cell as text. In JSON it may also be a number, true or false, or a list of tokens."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        tokens = list(map(as_text, value))
        if all(len(token.split()) == 1 for token in tokens):
            return " ".join(tokens)
    raise InputError("an input or output must be text, a number, or a flat list of tokens, and never null")
