"""Split a table into cells: CSV, TSV, or lines with a separator of the user's choice."""

import csv
import re
from collections import Counter

from cwcc.errors import InputError
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row, numbered
from cwcc.tasks.wording import LineError

# The csv module reads these, with its quoting. Any other separator splits a line wherever it occurs.
DELIMITERS = ("\t", ",", ";", "|")


def split_line(line: str, delimiter: str, quoting: bool = True) -> list[str]:
    """Return the cells of one `line`, split at `delimiter`. Faults in quoting are forgiven."""
    if quoting and delimiter in DELIMITERS:
        cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    return [cell.strip() for cell in cells]


def find_delimiter(lines: list[str]) -> str:
    """Return the delimiter of a table without a header: the one that splits most of its `lines` alike.

    `csv.Sniffer` always picks one, even a space or a letter. Here a doubt is refused.
    """
    sample = [line for line in lines if line.strip()][:SAMPLE_ROWS]
    if 2 * sum("\t" in line.strip() for line in sample) >= len(sample):
        return "\t"
    fits: Counter[str] = Counter()
    for delimiter in ",;\t":
        widths = (Row(0, split_line(line, delimiter)).width for line in sample if _parts(delimiter, line))
        fits[delimiter] = max(Counter(width for width in widths if width > 1).values(), default=0)
    (best, most), (_, second) = fits.most_common(2)
    if 3 * most < len(sample) or most == second:
        raise InputError("cannot tell where an input ends; give task.separator, or files as [inputs,outputs]")
    return best


def _parts(delimiter: str, line: str) -> bool:
    """Whether `delimiter` parts columns on `line`. In `a , b`, `f(a,b)` and `a,b -> c` it is a token."""
    line = re.sub('".*?"', "_", line.strip())
    call = line.count(delimiter) == 1 and re.search(rf"[(\[]\w[^)\]]*{delimiter}.*[)\]]", line)
    equation = re.fullmatch(r"[\w,; ]+(=>?|->|→)\s*\w+", line) and len(line.split(delimiter)[0].split()) == 1
    return bool(re.search(rf"\S{delimiter}|{delimiter}\S", line)) and not call and not equation


def split_rows(lines: list[str], delimiter: str) -> list[Row]:
    """Return the rows of `lines` that are not blank."""
    if delimiter not in DELIMITERS or (delimiter == "\t" and _quotes_are_tokens(lines)):
        return [Row(number, split_line(line, delimiter, False)) for number, line in numbered(lines)]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, start = [], 0
    try:
        for cells in reader:
            spanned = lines[start : reader.line_num]
            if len(spanned) > 1 and all(delimiter in line for _, line in numbered(spanned)):
                raise csv.Error("a quoted cell spans lines that could each be an example")
            if "".join(cells).strip():
                rows.append(Row(start + 1, [cell.strip() for cell in cells]))
            start = reader.line_num
    except csv.Error as error:
        raise LineError(start + 1, f'{str(error)!r}; inside a quoted cell, write a quote as ""') from error
    return rows


def _quotes_are_tokens(lines: list[str]) -> bool:
    """Whether the quotes in a TSV file are part of its examples.

    Spreadsheets and pandas quote cells as in CSV, but scripts mostly join the cells as they are.
    """
    text, tabs = "".join(lines), [line.count("\t") for _, line in numbered(lines)]
    inside = r'[^"\t\n]' if len(set(tabs)) == 1 else '[^"]'  # in uneven lines, a cell may hold tabs
    if '"' in re.sub(rf'(?m)(^|\t) *"({inside}|"")*+"(?=\t|$)', "", text):
        return True
    # A writer quotes nearly every line, or only the cells that need it.
    needless = ' [^"]* ' if text.count('"') > len(tabs) else r'[^",\t]+'
    for number, line in numbered(lines):
        if '"' in line and re.search(rf'(^|\t)"{needless}"($|\t)', line):
            raise LineError(number, 'these quotes could be tokens; remove them, or keep them as """a b"""')
    return False
