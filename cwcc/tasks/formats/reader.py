"""Read a file as rows of cells. Its content decides the format, since extensions often mislead."""

import re
from itertools import islice

from cwcc.errors import InputError
from cwcc.tasks.formats.columns import ReadOptions
from cwcc.tasks.formats.header import below_titles, header_delimiter, is_header, with_header
from cwcc.tasks.formats.json_lines import is_json, json_rows
from cwcc.tasks.formats.marked_lines import MARKED, marked_rows
from cwcc.tasks.formats.rows import Row, numbered
from cwcc.tasks.formats.table import find_delimiter, split_line, split_rows

_TOP_LINES = 30


def read_rows(text: str, suffix: str, options: ReadOptions) -> list[Row]:
    """Return the rows of `text`. The first line that is JSON, marked or a header decides the format."""
    if fenced := re.fullmatch(r"(?s)(\s*+)```\w*(\n.*\n)```\s*", text):  # pasted from Markdown
        text = fenced[1] + fenced[2]
    lines = re.findall(".*\n", text + "\n")
    titles: list[tuple[int, str]] = []
    for number, line in islice(numbered(lines), _TOP_LINES):
        if not options.separator and is_json(line, suffix):
            return json_rows(text, suffix)
        if not options.separator and MARKED.match(line):
            return marked_rows(lines)
        if delimiter := header_delimiter(line, options):
            # A space after a comma shows prose, unless the header has one too.
            above = [
                Row(at, split_line(each, delimiter))
                for at, each in titles
                if ", " not in each or ", " in line
            ]
            lines[: number - 1] = ["\n"] * (number - 1)  # a title's quotes need follow no rule
            return below_titles(above, split_rows(lines, delimiter), options)
        titles.append((number, line))
    return with_header(split_rows(lines, options.separator or find_delimiter(lines)), options)


def parallel_rows(texts: list[str], suffix: str, options: ReadOptions) -> list[Row]:
    """Return the rows of two texts: line n of the first is an input, and of the second its output."""
    if options.input or options.separator:
        raise InputError(
            "parallel files have no columns; leave out task.input, task.output and task.separator"
        )
    inputs, outputs = (text.rstrip().split("\n") for text in texts)
    first = inputs[0].strip()
    is_table = "\t" in first or (suffix == ".csv" and "," in first) or header_delimiter(first, options)
    if is_table or is_json(first, suffix) or MARKED.match(first):
        raise InputError("these hold whole examples, not [inputs,outputs]; join them into one file")
    if len(inputs) != len(outputs):
        raise InputError(f"parallel files must match, but these have {len(inputs)} and {len(outputs)} lines")
    rows = [Row(i + 1, [line.strip(), outputs[i].strip()]) for i, line in enumerate(inputs)]
    if is_header(rows):
        del rows[0]
    return [Row(0, ["", ""]), *(row for row in rows if row.width)]
