"""How a table is written: its delimiter, its quoting, and the line of its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from cwcc.tasks.formats.columns import DOUBTFUL, INPUTS, OUTPUTS, canonical
from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.formats.text import numbered_lines

DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_HEADER_SEARCH_LINES = 30
_SAMPLE_LINES = 1000
_QUOTED = re.compile(r' *"(?:[^"]++|"")*+"')
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)  # Excel's own hint


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Spreadsheets pad rows with empty cells, which do not count."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


class Header(NamedTuple):
    row: Row
    delimiter: str


def split_line(line: str, delimiter: str) -> list[str]:
    """One line's cells, forgiving any fault: for looking at a file before reading it."""
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))


def find_header(text: str) -> Header | None:
    """The first line near the top that names an input and an output."""
    for number, line in islice(numbered_lines(text), _HEADER_SEARCH_LINES):
        for delimiter in "\t" if "\t" in line.strip() else DELIMITERS:
            cells = split_line(line, delimiter)
            names = {canonical(cell) for cell in cells}
            # An example such as `f ( a , in , out , b )` or `f(a,x,y,b)` names nothing.
            if len(cells) > 2 and delimiter != "\t" and f" {delimiter} " in line:
                continue
            if len(cells) > 3:
                names -= DOUBTFUL
            if names & INPUTS and names & OUTPUTS:
                return Header(Row(number, cells), delimiter)
    return None


def declared_delimiter(text: str) -> str | None:
    match = _SEP_LINE.match(text)
    return match[1] if match and match[1] in DELIMITERS else None


def find_delimiter(text: str, file: ExampleFile) -> str:
    """With no header to show it: the one that splits most lines into the same number of cells."""
    sample = list(islice(numbered_lines(text), _SAMPLE_LINES))
    lines = [line for _, line in sample]
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"
    fits = {}
    for delimiter in ",;\t":
        widths = Counter(Row(0, split_line(line, delimiter)).width for line in lines)
        fit = max((count for width, count in widths.items() if width > 1), default=0)
        if 3 * fit >= len(lines):
            fits[delimiter] = fit
    if not fits:
        number, line = next(
            (numbered for numbered in sample if not re.search("[,;\t]", numbered[1])), sample[0]
        )
        raise file.error(
            number,
            "expected `IN: ... OUT: ...`, a JSON object, or an input and an output with a tab, comma or "
            f"semicolon between them, not {excerpt(line)}",
        )
    # One that always stands alone between spaces, as in `f ( a , b )`, is a token if another will do.
    joined = [d for d in fits if any(re.search(rf"\S{d}|{d}\S", line) for line in lines)]
    candidates = joined or list(fits)
    best = [d for d in candidates if fits[d] == max(map(fits.__getitem__, candidates))]
    if len(best) > 1:
        raise file.error(
            sample[0][0],
            f"the columns could be split at {DELIMITERS[best[0]]} or at {DELIMITERS[best[1]]}; "
            "add a header line that shows which, such as `input;output`",
        )
    return best[0]


def quotes_are_tokens(text: str, delimiter: str) -> bool:
    """Spreadsheets and pandas quote TSV cells as CSV does, but scripts mostly join them as they are."""
    if delimiter != "\t" or '"' not in text:
        return False
    lines = [line for _, line in numbered_lines(text)]
    cells = (cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell)
    if all(_QUOTED.fullmatch(cell) for cell in cells):
        return False
    if len({line.count("\t") for line in lines}) == 1:
        return True
    # Uneven lines: either quoted cells hold tabs or line breaks, or the file is broken.
    try:
        return len({len(cells) for cells in csv.reader(lines, delimiter="\t", strict=True)}) > 1
    except csv.Error:
        return True


def rows(text: str, delimiter: str, literal: bool, file: ExampleFile) -> Iterator[Row]:
    """The rows that are not blank. With `literal`, a quote is a character like any other."""
    lines = (match[0] for match in re.finditer("[^\n]*\n", text))
    if literal:
        every = (Row(number, line[:-1].split(delimiter)) for number, line in enumerate(lines, start=1))
        yield from (row for row in every if row.width)
        return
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
