"""Read a file as rows of cells. Its content decides the format, since extensions often mislead."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.header import header_delimiter, is_header, named_rows
from cwcc.tasks.formats.json_lines import is_json, json_rows
from cwcc.tasks.formats.marked_lines import MARKED, marked_rows
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row, numbered
from cwcc.tasks.formats.table import find_delimiter, split_line, split_rows
from cwcc.tasks.opening import read_text
from cwcc.tasks.wording import printable

_HEADER_SEARCH_LINES = 30


def read_rows(path: Path, options: ReadOptions) -> tuple[str, Iterator[Row]]:
    """Return the format of the file at `path`, in words, and its rows."""
    text, encoding = read_text(path)
    if fenced := re.fullmatch(r"(?s)(\s*+)```\w*(\n.*\n)```\s*", text):  # pasted from Markdown
        text = fenced[1] + fenced[2]
    suffix = path.suffix.lower()
    if is_json(text, suffix) and not (options.separator and "json" not in suffix):
        if options.separator:
            raise InputError(f"{printable(path)} is JSON, so task.separator does not apply; leave it out")
        layout, rows = "JSON", json_rows(text, suffix)
    else:
        layout, rows = _line_rows(text, options)
    return layout if encoding.startswith("utf") else f"{layout}, in the encoding {encoding}", rows


def _line_rows(text: str, options: ReadOptions) -> tuple[str, Iterator[Row]]:
    """The first line that is marked with IN: and OUT:, or that is a header, decides the format."""
    hint = re.match(r'(?i)(\s*)"?sep=([,;\t|])"?[,;\t]*\n', text)  # Excel's
    lines = re.findall(".*\n", f"{hint[1]}\n{text[hint.end() :]}\n" if hint else f"{text}\n")
    top = list(islice(numbered(lines), _HEADER_SEARCH_LINES))
    if not top:
        return "empty", iter(())
    for place, (number, line) in enumerate(top):
        if MARKED.match(line) and not options.separator:
            return "IN: ... OUT: ... lines", marked_rows(lines)
        if delimiter := header_delimiter(line, options):
            # A space after a comma shows prose, unless the header has one too.
            titles = [
                Row(at, [title] if ", " in title and ", " not in line else split_line(title, delimiter))
                for at, title in top[:place]
            ]
            lines[: number - 1] = ["\n"] * (number - 1)  # a title's quotes need follow no rule
            rows = named_rows(split_rows(lines, delimiter), options, [row for row in titles if row.width])
            return f"split at {delimiter!r}", rows
    delimiter = options.separator or (hint[2] if hint else find_delimiter(lines))
    return f"split at {delimiter!r}", named_rows(split_rows(lines, delimiter), options)


def parallel_rows(paths: list[Path], options: ReadOptions) -> tuple[str, Iterator[Row]]:
    """Return the same for two files: line n of the first is an input, and of the second its output."""
    name = " and ".join(map(printable, paths))
    if options.input or options.separator:
        raise InputError(
            f"{name} are read by whole lines; leave out task.input, task.output and task.separator"
        )
    inputs, outputs = (read_text(path)[0].rstrip().split("\n") for path in paths)
    first, suffix = inputs[0].strip(), paths[0].suffix.lower()
    is_table = "\t" in first or (suffix == ".csv" and "," in first) or header_delimiter(first, options)
    if is_table or is_json("\n".join(inputs[:9]), suffix) or MARKED.match(first):
        raise InputError(f"{name} seem to hold whole examples, not [inputs,outputs]; join them into one file")
    if len(inputs) != len(outputs):
        raise InputError(f"{name} have {len(inputs):,} and {len(outputs):,} lines, but must match")
    pairs = enumerate(zip(inputs, outputs, strict=True), start=1)
    rows = [Row(number, [prompt.strip(), answer.strip()], ("", "")) for number, (prompt, answer) in pairs]
    if is_header(rows[0], rows[1:SAMPLE_ROWS]):
        rows[0] = Row(1, rows[0].cells)
    return "parallel files", (row for row in rows if row.width)
