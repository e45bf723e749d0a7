"""Split a table into cells: CSV, TSV, or lines with a separator of the user's choice."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row, numbered
from cwcc.tasks.wording import LineError, excerpt

# The csv module reads these, with its quoting. Any other separator splits a line wherever it occurs.
DELIMITERS = ("\t", ",", ";", "|")


def split_line(line: str, delimiter: str, quoting: bool = True) -> list[str]:
    """Return the cells of one `line`, split at `delimiter`. Faults in quoting are forgiven."""
    if quoting and delimiter in DELIMITERS:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    return [cell.strip() for cell in cells]


def find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of a table without a header: the one that splits most of its `lines` alike.

    `csv.Sniffer` always picks one, even a space or a letter. Here a doubt is refused.
    """
    numbers, sample = zip(*islice(numbered(lines), SAMPLE_ROWS), strict=True)
    if 2 * sum("\t" in line.strip() for line in sample) >= len(sample):
        return "\t"
    fits: Counter[str] = Counter()
    for delimiter in ",;\t":
        rows = [Row(0, split_line(line, delimiter)) for line in sample if not _is_token(delimiter, line)]
        fits[delimiter] = max(Counter(row.width for row in rows if row.width > 1).values(), default=0)
    (best, most), (_, second) = fits.most_common(2)
    if 3 * most < len(sample) or most == second:
        raise LineError(
            numbers[0],
            f"cannot tell where the input ends in {excerpt(sample[0].strip())}; give task.separator, "
            "or, if the outputs are in another file, both files as [inputs,outputs]",
        )
    return best


def _is_token(delimiter: str, line: str) -> bool:
    """Whether `delimiter` is part of the example on `line`, as in `a , b`, `f(a,b)` and `a,b -> c`."""
    line = re.sub('".*?"', "_", line.strip())
    spaced = not re.search(rf"\S{delimiter}|{delimiter}\S", line)
    call = line.count(delimiter) == 1 and re.search(rf"[(\[]\w[^()\[\]]*{delimiter}.*[)\]]", line)
    equation = re.fullmatch(rf"\w+({delimiter} ?\w+)+\s*(=>?|->|→)\s*\w+", line)
    return bool(spaced or call or equation)


def split_rows(lines: Sequence[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows of `lines` that are not blank, without names."""
    if delimiter not in DELIMITERS or (delimiter == "\t" and _quotes_are_tokens(lines)):
        yield from (Row(number, split_line(line, delimiter, False)) for number, line in numbered(lines))
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 0
    try:
        for cells in reader:
            spanned = lines[start : reader.line_num]
            if len(spanned) > 1 and all(delimiter in line for _, line in numbered(spanned)):
                raise csv.Error("a quoted cell goes on over lines that could each be an example")
            if "".join(cells).strip():
                yield Row(start + 1, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error as error:
        advice = 'quote a cell that holds a quote, and write that quote as ""'
        raise LineError(start + 1, f"{str(error).expandtabs(1)}; {advice}") from error


def _quotes_are_tokens(lines: Sequence[str]) -> bool:
    """Whether the quotes in a TSV file are part of its examples.

    Spreadsheets and pandas quote cells as in CSV, but scripts mostly join the cells as they are.
    """
    tabs = [line.count("\t") for _, line in numbered(lines)]
    inside = r'[^"\t\n]' if len(set(tabs)) == 1 else '[^"]'  # in uneven lines, a cell may hold tabs
    text = "".join(lines)
    if '"' in re.sub(rf'(?m)(^|\t) *"({inside}|"")*+"(?=\t|$)', "", text):
        return True
    # A writer quotes nearly every line, or only the cells that need it.
    needless = r' [^"\n]* ' if text.count('"') > len(tabs) else r'[^",\t\n]+'
    if found := re.search(rf'(?m)(^|\t)"{needless}"($|\t)', text):
        line = text.count("\n", 0, found.start()) + 1
        raise LineError(line, 'these quotes could be tokens or not; remove them, or keep them as """a b"""')
    return False
