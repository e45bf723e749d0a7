"""Work out how a table is written (its header, delimiter and quoting), and split it into rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from cwcc.tasks.formats.columns import INPUT, OUTPUT, canonical, positions_of
from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.text import numbered_lines

# The csv module reads these, with its quoting. Any other separator splits a line wherever it occurs.
DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_HEADER_SEARCH_LINES = 30
_SAMPLE_LINES = 1000
_QUOTED = re.compile(r' *"(?:[^"]++|"")*+"')


class Row(NamedTuple):
    """The cells of one row, and the number of the line that it starts on."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, without the empty ones that spreadsheets add at the end."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


class Header(NamedTuple):
    """A table's row of column names, and the delimiter between them."""

    row: Row
    delimiter: str


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one `line`, split at `delimiter`. Faults in quoting are forgiven."""
    if delimiter not in DELIMITERS:
        return line.split(None if delimiter == " " else delimiter)
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))


def find_header(text: str, options: ReadOptions) -> Header | None:
    """Return the first row near the top of `text` that names an input and an output, if there is one.

    The names are those in `options`, or else the usual ones.
    """
    for number, line in islice(numbered_lines(text), _HEADER_SEARCH_LINES):
        delimiters = ["\t"] if "\t" in line.strip() else list(DELIMITERS)
        for delimiter in [options.separator] if options.separator else delimiters:
            cells = split_line(line, delimiter)
            if options.names:
                found = all(positions_of(name, cells) for name in options.names)
            else:
                found = _has_usual_names(cells, spaced=delimiter != "\t" and f" {delimiter} " in line)
            if found:
                return Header(Row(number, cells), delimiter)
    return None


def _has_usual_names(cells: list[str], spaced: bool) -> bool:
    # An example such as `f ( a , in , out , b )` or `f(a,x,y,b)` names nothing.
    if len(cells) > 2 and spaced:
        return False
    names = set(map(canonical, cells)) - ({"x", "y"} if len(cells) > 3 else set())
    return any(map(INPUT.fullmatch, names)) and any(map(OUTPUT.fullmatch, names))


def find_delimiter(text: str, file: ExampleFile) -> str:
    """Return the delimiter of a table without a header: the one that splits most lines of `text` alike.

    `csv.Sniffer` always picks one, even a space or a letter. Here a doubt is an `InputError` about `file`.
    """
    numbers, lines = zip(*islice(numbered_lines(text), _SAMPLE_LINES), strict=True)
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"
    fits = {}
    for delimiter in ",;\t":
        rows = [Row(0, split_line(line, delimiter)) for line in lines if not _is_token(delimiter, line)]
        fits[delimiter] = max(Counter(row.width for row in rows if row.width > 1).values(), default=0)
    best, *tied = (delimiter for delimiter in fits if fits[delimiter] == max(fits.values()))
    if 3 * fits[best] < len(lines):
        raise file.error(
            numbers[0],
            f"cannot tell where the input ends in {excerpt(lines[0])}; give task.separator, such as '=', "
            "or, if the outputs are in another file, give both files as [inputs,outputs]",
        )
    if tied:
        raise file.error(
            numbers[0],
            f"the columns could be split at {DELIMITERS[best]} or at {DELIMITERS[tied[0]]}; "
            "say which with task.separator",
        )
    return best


def _is_token(delimiter: str, line: str) -> bool:
    """Whether `delimiter` is part of the example on `line`, as in `a , b`, `f(a,b)` and `a,b -> c`."""
    line = re.sub(r'"[^"]*"', "_", line)
    return (
        not re.search(rf"\S{delimiter}|{delimiter}\S", line)
        or (line.count(delimiter) == 1 and bool(re.search(rf"[(\[]\w[^()\[\]]*{delimiter}.*[)\]]", line)))
        or bool(re.fullmatch(rf"\s*\w+(?:{delimiter} ?\w+)+\s*(?:=>?|->|→)\s*\w+\s*", line))
    )


def quotes_are_tokens(text: str, delimiter: str) -> bool:
    """Return whether the quotes in `text`, a table split at `delimiter`, are part of its examples.

    Spreadsheets and pandas quote TSV cells as in CSV, but scripts mostly join the cells as they are.
    """
    if delimiter != "\t" or '"' not in text:
        return False
    lines = [line for _, line in numbered_lines(text)]
    cells = (cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell)
    if all(_QUOTED.fullmatch(cell) for cell in cells):
        return False
    if len({line.count("\t") for line in lines}) == 1:
        return True
    # The lines are uneven, so either quoted cells hold tabs or line breaks, or the file is broken.
    try:
        return len({len(cells) for cells in csv.reader(lines, delimiter="\t", strict=True)}) > 1
    except csv.Error:
        return True


def split_rows(text: str, delimiter: str, literal: bool, file: ExampleFile) -> Iterator[Row]:
    """Yield the rows of `text` that are not blank. If `literal`, a quote is a character like any other.

    A fault in quoting raises an `InputError` about `file`.
    """
    if literal or delimiter not in DELIMITERS:
        between = None if delimiter == " " else delimiter
        yield from (Row(number, line.split(between)) for number, line in numbered_lines(text))
        return
    lines = (match[0] for match in re.finditer("[^\n]*\n", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start:
                file.warn(start, "a quoted cell goes on over several lines, which were read as one example")
            if (row := Row(start, cells)).width:
                yield row
            start = reader.line_num + 1
    except csv.Error as error:
        cause = 'a quote opens a cell and does not close at its end; inside quotes, write a quote as ""'
        if "field limit" in str(error) and reader.line_num == start:
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
        raise file.error(start, cause) from error
