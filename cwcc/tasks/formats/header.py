"""Tell a table's header and titles from its examples. Where a line could be either, it is refused."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from cwcc.tasks.formats.columns import INPUT, OUTPUT, canonical, positions_of
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row
from cwcc.tasks.formats.table import DELIMITERS, split_line
from cwcc.tasks.wording import LineError, excerpts

_MOST_TITLES = 3  # of the rows that could be examples by their width
_NAME = re.compile(r"(#\s*)?[^\W\d][\w.:-]*( [\w()]+){0,2}")


def header_delimiter(line: str, options: ReadOptions) -> str | None:
    """Return the delimiter at which `line` names an input and an output, if there is one.

    The names are those in `options`, or else the usual ones.
    """
    usual = ["\t"] if "\t" in line.strip() else DELIMITERS
    for delimiter in [options.separator] if options.separator else usual:
        cells = split_line(line, delimiter)
        # An example such as `f(a,x,y,b)` or `f ( a , in , out , b )` names nothing.
        keys = set(map(canonical, cells)) - ({"x", "y"} if len(cells) > 3 else set())
        spaced = len(cells) > 2 and delimiter != "\t" and f" {delimiter} " in line
        if options.names:
            if all(positions_of(name, cells) for name in options.names):
                return delimiter
        elif keys & INPUT and keys & OUTPUT and not spaced:
            return delimiter
    return None


def named_rows(rows: Iterator[Row], options: ReadOptions, titles: list[Row] | None = None) -> Iterator[Row]:
    """Yield a table's `rows` with the names of their columns.

    With `titles`, the first of `rows` is known to be the header, and those are the rows above it.
    """
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    has_header, titles = titles is not None, titles or []
    while len(sample) > 1 and sample[0].width < 2:
        titles.append(sample.pop(0))
    _check_titles(titles, sample, has_header)
    yield from titles
    first, *below = sample
    if has_header or is_header(first, below):
        sample, names = below, tuple(first.cells[: first.width])
        # `x` and `y` are short enough to be an example's own tokens.
        keys = set(map(canonical, names)) & (INPUT | OUTPUT)
        if keys == {"x", "y"} and not options.names and any({"x", "y"} & {*row.words} for row in sample):
            raise in_doubt(first)
        if sample and re.fullmatch(r"( *:?---+:? *){2,}", " ".join(sample[0].cells)):  # Markdown's rule
            del sample[0]
    else:
        [(width, _)] = Counter(max(row.width, 2) for row in sample).most_common(1)
        names = ("",) * width
    for row in chain(sample, rows):
        repeated = tuple(row.cells[: len(names)]) == names
        yield row if repeated else Row(row.line, row.cells, names, first.line)


def in_doubt(row: Row) -> LineError:
    """Return the error for a `row` that could be a header or an example."""
    return LineError(
        row.line,
        f"{excerpts(row.cells)} could be a header or an example; if a header, name its columns with "
        "task.input and task.output; if not, put a header such as `input` and `output` on the first line",
    )


def _check_titles(titles: list[Row], sample: list[Row], has_header: bool) -> None:
    first, *below = sample
    titles = [row for row in titles if row.width and not row.cells[0].startswith("#")]
    if has_header:
        wide = [row for row in titles if row.width >= first.width]
        if wide and below and _could_be_examples(wide, first, below):
            raise LineError(
                first.line,
                f"this could be a header or an example, as line {wide[0].line} could be a title or an "
                "example; start a title with #, or put a header on the first line",
            )
        return
    # A lone cell at the top is an example that lost its output if its words are the examples' words.
    words = {word for row in sample for word in row.words}
    for row in titles:
        if len(titles) > _MOST_TITLES or 2 * sum(word in words for word in row.words) > len(row.words):
            raise LineError(row.line, "1 column; give task.separator, or start a title with #")


def _could_be_examples(rows: list[Row], header: Row, below: list[Row]) -> bool:
    """Whether `rows` above a seeming `header` could be examples, like those `below` it."""
    if len(rows) > _MOST_TITLES or max(map(len, header.cells)) <= 3:  # `in,out` is weak evidence
        return True
    if header.line - rows[-1].line > below[0].line - header.line:  # set apart by a blank line
        return False
    # A title shows by a kind of character that its column lacks, such as capitals or digits.
    kinds = [set(map(unicodedata.category, _column(below, i) + " ")) for i in range(header.width)]
    return any(
        all(
            known.issuperset(map(unicodedata.category, cell))
            for known, cell in zip(kinds, row.cells, strict=False)
        )
        for row in rows
    )


def _column(rows: Sequence[Row], index: int) -> str:
    return " ".join(row.cells[index] for row in rows if index < len(row.cells))


def _could_be_names(row: Row) -> bool:
    """Whether the cells are short, wordlike and all different."""
    cells = [str(cell).casefold() for cell in row.cells if cell]
    return len(set(cells)) == len(cells) and all(map(_NAME.fullmatch, cells))


def is_header(row: Row, below: list[Row]) -> bool:
    """Whether `row` is surely a header: it has a usual name that never recurs, or a word above numbers."""
    if row.words == [str(i) for i in range(len(row.words))] and row.width >= len(row.words) > 1:
        # These are the names that pandas gives to unnamed columns.
        if not all(re.search(r"[^\W\d]", "".join(other.cells)) for other in below):
            raise in_doubt(row)
        return True
    if not below or not _could_be_names(row):
        return False
    for i, name in enumerate(row.cells):
        column, key = _column(below, i), canonical(name)
        usual = len(key) > 3 and key in INPUT | OUTPUT and name not in column.split()
        numbers = any(map(str.isdigit, column)) and not any(map(str.isalpha, column))
        if key and (usual or numbers):
            return True
    return False


def check_first_row(sample: Sequence[Row], others: Sequence[Sequence[Row]]) -> None:
    """Refuse a file whose first line may have been mistaken, given its first examples and those of all files.

    Without a header, the first example may be one if its words never recur while other words do, or if every
    file begins with it.
    """
    first = sample[0]
    if any(first.names) or not _could_be_names(first):
        return
    bodies = [other[1:] if other[0].words == first.words else other for other in others]
    rows = {tuple(row.words) for row in chain(*bodies)}
    uses = Counter(word for words in rows for word in set(words))
    unseen = [word not in uses for word in first.words]
    words_recur = 2 * sum(any(uses[word] > 1 for word in words) for words in rows) > len(rows)
    beginnings = [[row.words for row in other[:2]] for other in others]
    shared = all(each[0] == first.words for each in beginnings) and beginnings[0] != beginnings[-1]
    if (all(unseen) and words_recur) or (any(unseen) and shared):
        raise in_doubt(first)
