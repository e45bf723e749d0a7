"""Read examples from a table: CSV, TSV, or lines with a separator of the user's choice."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, takewhile

from cwcc.errors import InputError
from cwcc.tasks.formats import dialect
from cwcc.tasks.formats.columns import (
    ADVICE,
    INPUT,
    OUTPUT,
    Columns,
    canonical,
    choose_columns,
    describe_columns,
)
from cwcc.tasks.formats.dialect import DELIMITERS, Header, Row
from cwcc.tasks.formats.example_file import ExampleFile, excerpt, excerpts
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.text import numbered_lines

_SAMPLE_ROWS = 1000
_MOST_TITLE_ROWS = 3  # of those as wide as an example; more than this are examples, above a stray header
_EXCEL_HINT = re.compile(r'\s*"?sep=([,;\t|])"?[,;\t]*\n', re.IGNORECASE)
_PYTHON_LIST = re.compile(r"""\[(['"]).*\1\]""")
_MARKDOWN_RULE = re.compile(r"(?:\s*:?-{3,}:?\s*){2,}")
_NAME = re.compile(r"(?:#\s*)?[^\W\d][\w.:-]*(?: [\w()]+){0,2}")
_SPLIT_NAMES = {"in_distribution", "primitive", "train", "dev", "test", "gen"}


def read_table(text: str, header: Header | None, options: ReadOptions, file: ExampleFile) -> None:
    """Add the examples in `text` to `file`. `header` is what `find_header` found with the same `options`."""
    if hint := _EXCEL_HINT.match(text):
        text = re.sub(r"\S.*", "", text, count=1)
    if text.isspace():
        return
    if header:
        delimiter = header.delimiter
        text = _below_titles(text, header, file)
    elif options.names:
        number, line = next(numbered_lines(text))
        raise file.error(
            number,
            f"task.input and task.output ask for {excerpts(options.names)}, but no header has them all, and "
            f"the file begins {excerpt(line)}; check the names, or give the columns' numbers from 1",
        )
    else:
        delimiter = options.separator or (hint[1] if hint else dialect.find_delimiter(text, file))
    literal = dialect.quotes_are_tokens(text, delimiter)
    if delimiter == "\t" and not literal:
        _warn_of_dropped_quotes(text, file)

    rows = dialect.split_rows(text, delimiter, literal, file)
    columns = (read_with_header if header else read_without_header)(rows, options, file)
    quotes = ", quotes as tokens" if literal else ""
    file.layout = f"split at {DELIMITERS.get(delimiter, repr(delimiter))}{quotes}: {columns}"


def _warn_of_dropped_quotes(text: str, file: ExampleFile) -> None:
    """In TSV, quotes that no writer needed may have been meant as tokens."""
    quotes_every_line = all('"' in line for _, line in numbered_lines(text))
    inside = r' [^"\n]* ' if quotes_every_line else r'[^"\t\n]+'
    if needless := re.search(rf'(?m)(?:^|\t)"{inside}"(?:$|\t)', text):
        line = text.count("\n", 0, needless.start()) + 1
        file.warn(line, 'dropped the quotes around a cell; to keep them, write it as """a b"""')


def _below_titles(text: str, header: Header, file: ExampleFile) -> str:
    """Return the text with the lines above the header emptied, so that line numbers stay right."""
    above = takewhile(lambda numbered: numbered[0] < header.row.line, numbered_lines(text))
    titles = [Row(number, dialect.split_line(line, header.delimiter)) for number, line in above]
    full = [row for row in titles if row.width >= header.row.width and not _is_comment(row)]
    if len(full) > _MOST_TITLE_ROWS:
        raise file.error(
            header.row.line, "this looks like a header, but examples come before it; put one first"
        )
    for row in titles:
        if row.width:
            file.warn(row.line, f"skipped as a title, above the header on line {header.row.line}")
    return "\n" * (header.row.line - 1) + text.split("\n", header.row.line - 1)[-1]


def _is_comment(row: Row) -> bool:
    return row.cells[0].lstrip().startswith("#")


def _add(row: Row, columns: Columns, file: ExampleFile) -> None:
    prompt, answer = (" ".join([row.cells[i] for i in side if i < len(row.cells)]) for side in columns)
    used = columns.input + columns.output
    if len(used) > 2 and not all(i < len(row.cells) and row.cells[i].strip() for i in used):
        file.warn(row.line, "one of the joined columns is empty")
    if _PYTHON_LIST.fullmatch(prompt) or _PYTHON_LIST.fullmatch(answer):
        file.warn(row.line, "a cell looks like a printed list; it was split into tokens, brackets and all")
    file.add(row.line, prompt, answer)


def _wrong_width(row: Row, expected: int, source: str, file: ExampleFile) -> InputError:
    advice = "; quote a cell that holds the separator, or give another task.separator" * (
        row.width > expected
    )
    found = f"{row.width} column{'s' * (row.width != 1)}"
    return file.error(row.line, f"{found}, where {source} {expected}{advice}")


def read_with_header(rows: Iterator[Row], options: ReadOptions, file: ExampleFile) -> str:
    """Add to `file` the examples in `rows`, of which the first is a header. Return the columns, in words."""
    header = next(rows)
    names = header.cells[: header.width]
    columns = choose_columns(names, options, header.line, file)
    used = columns.input + columns.output
    labels = {names[i].strip() for i in used}
    # `x` and `y` are short enough to be an example's own tokens.
    doubtful = not options.names and set(map(canonical, labels)) <= {"x", "y"}
    for row in rows:
        # In a short row the missing cell could be any, unless only ignored columns follow the first two.
        if row.width > len(names) or len(row.cells) < (2 if max(used) == 1 else len(names)):
            raise _wrong_width(row, len(names), "the header has", file)
        if row.cells[: len(names)] == names and not doubtful:
            file.warn(row.line, "skipped a repeat of the header")
        elif file.pairs or not _MARKDOWN_RULE.fullmatch(" ".join(row.cells)):
            _add(row, columns, file)
    if doubtful and not labels.isdisjoint(chain.from_iterable(chain.from_iterable(file.pairs))):
        raise file.error(
            header.line,
            "this could be a header or an example; if it is a header, name its columns with task.input and "
            "task.output, and if not, put a header such as `input` and `output` above it",
        )
    return describe_columns(names, columns)


def read_without_header(rows: Iterator[Row], options: ReadOptions, file: ExampleFile) -> str:
    """Add to `file` the examples in `rows`, which have no known header. Return the columns, in words."""
    sample = _without_titles(list(islice(rows, _SAMPLE_ROWS)), file)
    if not sample:
        return ""
    first = sample[0]
    if _is_header(first, sample[1:]):
        if options.input:
            file.warn(first.line, "skipped as a header")
        return read_with_header(chain(sample, rows), options, file)

    [(width, _)] = Counter(row.width for row in sample if row.width > 1).most_common(1)
    start = 0  # the first column that is not empty throughout
    if options.input:
        if (last := max(map(int, options.input + options.output))) > width:
            raise file.error(first.line, f"{width} columns, but task.input or task.output asks for {last}")
        columns = choose_columns([""] * width, options, first.line, file)
    else:
        while start < width - 2 and not any(row.cells[start].strip() for row in sample if row.width > start):
            start += 1
        if width - start > 2 and not _has_categories([row.cells[start:width] for row in sample]):
            raise file.error(
                first.line, f"cannot tell the input and the output among {width - start} columns; {ADVICE}"
            )
        columns, file.guessed = Columns((start,), (start + 1,)), True
    for row in chain(sample, rows):
        # Where the user chose the columns, the last ones may be left empty.
        fits = row.width == width or (options.input and row.width < width <= len(row.cells))
        if not fits or any(map(str.strip, row.cells[:start])):
            raise _wrong_width(row, width, "the rest have", file)
        _add(row, columns, file)
    lonely = _lonely_rows(sample)
    if _has_names(first) and lonely[0]:
        file.possible_header = first.cells
        file.header_stands_out = 2 * sum(lonely) <= len(lonely)
    elif first.cells == ["0", "1"]:
        file.warn(first.line, "read '0', '1' as an example; if pandas wrote it as a header, remove it")
    return f"no header, {describe_columns([''] * width, columns)}"


def _without_titles(sample: list[Row], file: ExampleFile) -> list[Row]:
    body = list(dropwhile(lambda row: row.width < 2, sample))
    titles = sample[: len(sample) - len(body)]
    # A lone cell at the top is an example that lost its output if its words are the examples' words.
    words = {word for row in body for cell in row.cells for word in cell.split()}
    for row in titles:
        known = [word in words for word in row.cells[0].split()]
        if not _is_comment(row) and (
            not body or len(titles) > _MOST_TITLE_ROWS or 2 * sum(known) > len(known)
        ):
            raise file.error(
                row.line,
                "1 column, but an example has an input and an output; "
                "task.separator says what parts them, and a title starts with #",
            )
        file.warn(row.line, "skipped as a title")
    return body


def _has_categories(table: list[list[str]]) -> bool:
    """Whether the table is like COGS's, the one wider table that needs no options: its third column is a tag.

    Any other word there could be the answer, as in `premise, hypothesis, entailment`.
    """
    if any(len(cells) > 3 for cells in table):
        return False
    table = [cells for cells in table if len(cells) == 3]
    tags = {tag.strip() for _, _, tag in table} - _SPLIT_NAMES - {""}
    sentences = any(len(prompt.split()) > 1 and len(answer.split()) > 1 for prompt, answer, _ in table)
    return all(sentences and re.fullmatch(r"\w+_\w+", tag) and tag != tag.upper() for tag in tags)


def _has_names(row: Row) -> bool:
    """Whether the cells could be the names of columns: short, wordlike and all different."""
    cells = [cell.strip().casefold() for cell in row.cells if cell.strip()]
    return len(set(cells)) == len(cells) and all(map(_NAME.fullmatch, cells))


def _is_header(row: Row, below: list[Row]) -> bool:
    """Whether `row` is surely a header: it has a usual name that never recurs, or a word above numbers."""
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if cells == [str(i) for i in range(len(cells))]:  # the names that pandas gives to unnamed columns
        return bool(below) and all(any(map(str.isalpha, "".join(other.cells))) for other in below)
    if not below or not _has_names(row):
        return False
    for i, name in enumerate(row.cells):
        column = " ".join(other.cells[i] for other in below if i < len(other.cells))
        key = canonical(name)
        usual = len(key) > 3 and (INPUT.fullmatch(key) or OUTPUT.fullmatch(key))
        numbers = any(map(str.isdigit, column)) and not any(map(str.isalpha, column))
        if key and (numbers or (usual and name.strip() not in column.split())):
            return True
    return False


def _lonely_rows(rows: list[Row]) -> list[bool]:
    """Return for each row whether none of its words occurs in another row."""
    words = [set(" ".join(row.cells).split()) for row in rows]
    uses = Counter(chain.from_iterable(words))
    return [all(uses[word] == 1 for word in row) for row in words]
