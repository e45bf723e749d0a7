"""TSV and CSV, with a header or without."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, takewhile

from cwcc.errors import InputError
from cwcc.tasks.formats import dialect
from cwcc.tasks.formats.columns import (
    ADVICE,
    DOUBTFUL,
    INPUTS,
    OUTPUTS,
    canonical,
    choose_columns,
    describe_columns,
)
from cwcc.tasks.formats.dialect import DELIMITERS, Header, Row
from cwcc.tasks.formats.example_file import ExampleFile, excerpts
from cwcc.tasks.formats.text import numbered_lines

_SAMPLE_ROWS = 1000
_MOST_TITLE_ROWS = 3  # of those as wide as an example; more than this are examples, above a stray header
_NAMES = (INPUTS | OUTPUTS) - DOUBTFUL
_PYTHON_LIST = re.compile(r"""\[(['"]).*\1\]""")


def read_table(text: str, header: Header | None, file: ExampleFile) -> None:
    if text.isspace():
        return
    declared = dialect.declared_delimiter(text)
    if declared:
        text = re.sub(r"\S.*", "", text, count=1)
    if header:
        delimiter = header.delimiter
        text = _below_titles(text, header, file)
    else:
        delimiter = declared or dialect.find_delimiter(text, file)
    literal = dialect.quotes_are_tokens(text, delimiter)
    if delimiter == "\t" and not literal:
        _doubt_quotes(text, file)

    rows = dialect.rows(text, delimiter, literal, file)
    columns = _read_named(rows, file) if header else _read_unnamed(rows, delimiter, file)
    quotes = ", quotes as tokens" if literal else ""
    file.layout = f"split at {DELIMITERS[delimiter]}{quotes}: {columns}"


def _doubt_quotes(text: str, file: ExampleFile) -> None:
    """In TSV, quotes that no writer needed may have been meant as tokens."""
    quotes_every_line = all('"' in line for _, line in numbered_lines(text))
    inside = r' [^"\n]* ' if quotes_every_line else r'[^"\t\n]+'
    if needless := re.search(rf'(?m)(?:^|\t)"{inside}"(?:$|\t)', text):
        line = text.count("\n", 0, needless.start()) + 1
        file.warn(line, 'dropped the quotes around a cell; to keep them, write it as """a b"""')


def _below_titles(text: str, header: Header, file: ExampleFile) -> str:
    """The text with the lines above the header emptied, so that line numbers hold."""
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


def _add(row: Row, columns: tuple[int, int], file: ExampleFile) -> None:
    prompt, answer = (row.cells[index] if index < len(row.cells) else "" for index in columns)
    if _PYTHON_LIST.fullmatch(prompt) or _PYTHON_LIST.fullmatch(answer):
        file.warn(row.line, "a cell looks like a printed list; it was split at spaces, brackets and all")
    file.add(row.line, prompt, answer)


def _wrong_width(row: Row, expected: int, source: str, file: ExampleFile) -> InputError:
    advice = "; put quotes around a cell that holds the delimiter" if row.width > expected else ""
    found = f"{row.width} column{'s' * (row.width != 1)}"
    return file.error(row.line, f"{found}, where {source} {expected}{advice}")


def _read_named(rows: Iterator[Row], file: ExampleFile) -> str:
    header = next(rows)
    names = header.cells[: header.width]
    columns = choose_columns(names, header.line, file)
    labels = [names[index].strip() for index in columns]
    doubtful = all(canonical(label) in DOUBTFUL for label in labels)
    for row in rows:
        # In a short row the missing cell could be any, unless only ignored columns follow the first two.
        if row.width > len(names) or len(row.cells) < (2 if max(columns) == 1 else len(names)):
            raise _wrong_width(row, len(names), "the header has", file)
        if row.cells[: len(names)] == names and not doubtful:
            file.warn(row.line, "skipped a repeat of the header")
        else:
            _add(row, columns, file)
    if doubtful and not set(labels).isdisjoint(chain.from_iterable(chain.from_iterable(file.pairs))):
        raise file.error(header.line, f"this could be a header or an example; in a first line, {ADVICE}")
    return describe_columns(names, columns)


def _read_unnamed(rows: Iterator[Row], delimiter: str, file: ExampleFile) -> str:
    sample = list(islice(rows, _SAMPLE_ROWS))
    body = list(dropwhile(lambda row: row.width == 1, sample))
    titles = sample[: len(sample) - len(body)]
    # A lone cell at the top is an example that lost its output if its words are the examples' words.
    words = {word for row in body for cell in row.cells for word in cell.split()}
    for row in titles:
        known = [word in words for word in row.cells[0].split()]
        if not _is_comment(row) and (
            not body or len(titles) > _MOST_TITLE_ROWS or 2 * sum(known) > len(known)
        ):
            raise file.error(
                row.line, "1 column, but an example has an input and an output; a title starts with #"
            )
        file.warn(row.line, "skipped as a title")
    if not body:
        return ""
    [(expected, _)] = Counter(row.width for row in body if row.width > 1).most_common(1)
    first = min(next(i for i, cell in enumerate(row.cells) if cell.strip()) for row in body)
    first = min(first, expected - 2)  # columns that are empty throughout come before it
    for row in chain(body, rows):
        if row.width != expected or any(map(str.strip, row.cells[:first])):
            raise _wrong_width(row, expected, "the rest have", file)
        if not file.pairs and expected - first > 2:
            _require_categories(
                [r.cells[first:expected] for r in body if r.width == expected], delimiter, row, file
            )
        _add(row, (first, first + 1), file)
    _doubt_first_row(body[0], file)
    ignored = f"; ignoring the category in column {expected}" if expected - first > 2 else ""
    return f"no header, input in column {first + 1}, output in column {first + 2}{ignored}"


def _require_categories(table: list[list[str]], delimiter: str, first: Row, file: ExampleFile) -> None:
    """The one wider table that needs no header is COGS's: sentence, logical form, category."""
    prompts, _, labels, *others = zip(*table, strict=True)
    numbered = all(prompt.strip().isdigit() for prompt in prompts[1:] or prompts)
    words = all(len(label.split()) == 1 and any(map(str.isalpha, label)) for label in labels)
    # Elsewhere than in TSV, a third column is as likely to be an unquoted delimiter, unless it repeats.
    if others or numbered or not words or (delimiter != "\t" and 2 * len(set(labels)) > len(labels)):
        raise file.error(
            first.line,
            f"cannot tell the input and the output among {len(table[0])} columns; in a header, {ADVICE}",
        )


def _doubt_first_row(row: Row, file: ExampleFile) -> None:
    """A header of unknown names shows as words that, unlike most examples' words, never recur."""
    uses = Counter(chain.from_iterable({*prompt, *answer} for prompt, answer in file.pairs))
    strangers = [all(uses[word] == 1 for word in chain(*pair)) for pair in file.pairs[:_SAMPLE_ROWS]]
    cells = [" ".join(words) for words in file.pairs[0]]
    named = any(canonical(cell) in _NAMES for cell in cells)
    # 0 and 1 are the names that pandas gives to unnamed columns.
    if cells == ["0", "1"] or (strangers[0] and (named or 2 * sum(strangers) <= len(strangers))):
        file.warn(row.line, f"read {excerpts(cells)} as an example; if this is a header, {ADVICE}")
