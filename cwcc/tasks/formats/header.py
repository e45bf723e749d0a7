"""Tell a table's header and titles from its examples. Where a line could be either, it is refused."""

import re
from collections import Counter
from unicodedata import category

from cwcc.tasks.formats.columns import INPUT, OUTPUT, ReadOptions, canonical, positions_of
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row
from cwcc.tasks.formats.table import DELIMITERS, split_line
from cwcc.tasks.wording import LineError

_MOST_TITLES = 3  # of the rows that could be examples by their width
_NAME = re.compile(r"(#\s*)?[^\W\d][\w.:-]*( [\w()]+){0,2}")
_MARKDOWN_RULE = re.compile(r"( *:?---+:? *){2,}")
_IN_DOUBT = (
    "this could be a header or an example; put a header on the first line, name its columns with task.input "
    "and task.output, and start any title with #"
)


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


def below_titles(titles: list[Row], rows: list[Row], options: ReadOptions) -> list[Row]:
    """Return `rows`, of which the first seems to be a header, unless it or the `titles` may be examples."""
    header, *below = rows[:SAMPLE_ROWS]
    wide = [row for row in titles if row.width >= header.width and not row.cells[0].startswith("#")]
    # `x` and `y` are short enough to be an example's own tokens.
    short = set(map(canonical, header.cells)) & (INPUT | OUTPUT) == {"x", "y"} and not options.names
    recurs = short and any({"x", "y"} & set(row.words) for row in below)
    if recurs or (wide and below and _could_be_examples(wide, header, below)):
        raise LineError(header.line, _IN_DOUBT)
    names = header.cells[: header.width]
    if below and _MARKDOWN_RULE.fullmatch(" ".join(below[0].cells)):
        del rows[1]
    # Files that were joined end to end repeat their header.
    return [Row(header.line, names), *(row for row in rows if row.cells[: len(names)] != names)]


def _could_be_examples(titles: list[Row], header: Row, below: list[Row]) -> bool:
    if len(titles) > _MOST_TITLES or max(map(len, header.cells)) <= 3:  # `in,out` is weak evidence
        return True
    if header.line - titles[-1].line > below[0].line - header.line:  # set apart by a blank line
        return False
    # A title shows by a kind of character that its column lacks, such as capitals or digits.
    return any(
        all({*map(category, cell)} <= {*map(category, _column(below, i))} for i, cell in enumerate(row.cells))
        for row in titles
    )


def with_header(rows: list[Row], options: ReadOptions) -> list[Row]:
    """Return `rows`, which have no usual header, without their titles and under a row of names."""
    start = next((i for i, row in enumerate(rows) if row.width > 1), len(rows))
    titles, rows = [row for row in rows[:start] if row.width and row.cells[0][0] != "#"], rows[start:]
    # A lone cell at the top is an example that lost its output if its words are the examples' words.
    words = {word for row in rows[:SAMPLE_ROWS] for word in row.words}
    for row in titles:
        known = [word for word in row.words if word in words]
        if not rows or len(titles) > _MOST_TITLES or 2 * len(known) > len(row.words):
            raise LineError(row.line, "1 column; give task.separator, or start a title with #")
    if rows and is_header(rows):
        return below_titles([], rows, options)
    widths = [row.width for row in rows[:SAMPLE_ROWS] if row.width > 1]
    return [Row(0, [""] * max(widths, key=widths.count, default=0)), *rows]


def _column(rows: list[Row], index: int) -> str:
    return "".join(f"{row.cells[index]} " for row in rows if index < len(row.cells))


def _could_be_names(row: Row) -> bool:
    """Whether the cells are short, wordlike and all different."""
    cells = [str(cell).casefold() for cell in row.cells if cell]
    return len(set(cells)) == len(cells) and all(map(_NAME.fullmatch, cells))


def is_header(rows: list[Row]) -> bool:
    """Return whether the first row is surely a header: it has a usual name, or a word above numbers."""
    first, *below = rows[:SAMPLE_ROWS]
    if list(filter(None, first.cells)) == list(map(str, range(max(len(first.words), 2)))):
        # These are the names that pandas gives to unnamed columns.
        if not all(re.search(r"[^\W\d]", "".join(row.cells)) for row in below):
            raise LineError(first.line, _IN_DOUBT)
        return True
    for i, name in enumerate(first.cells if below and _could_be_names(first) else ()):
        column, key = _column(below, i), canonical(name)
        usual = len(key) > 3 and key in INPUT | OUTPUT and name not in column.split()
        numbers = re.search(r"\d", column) and not any(map(str.isalpha, column))
        if key and (usual or numbers):
            return True
    return False


def check_first_example(first: Row, samples: list[list[Row]]) -> None:
    """Refuse the `first` example of a file without a header if it may be one. `samples` are of all files.

    It may be if its words never recur while other words do, or if files that then differ all begin with it.
    """
    bodies = [sample[1:] if sample[0].words == first.words else sample for sample in samples]
    rows = {tuple(row.words) for body in bodies for row in body}
    uses = Counter(word for words in rows for word in set(words))
    words_recur = 2 * sum(any(uses[word] > 1 for word in words) for words in rows) > len(rows)
    shared = all(sample[0].words == first.words for sample in samples) and bodies[0] != bodies[-1]
    if _could_be_names(first) and not uses.keys() & first.words and (words_recur or shared):
        raise LineError(first.line, _IN_DOUBT)
