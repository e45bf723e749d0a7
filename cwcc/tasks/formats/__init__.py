"""Read a user's examples from files: `reader` gives rows of cells, and `columns` picks among them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.encoding import read_text
from cwcc.tasks.formats.columns import ADVICE, ReadOptions, choose_columns
from cwcc.tasks.formats.header import check_first_example
from cwcc.tasks.formats.json_lines import as_text
from cwcc.tasks.formats.reader import parallel_rows, read_rows
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row
from cwcc.tasks.tokens import Example, Tokenizer
from cwcc.tasks.wording import LineError, excerpts, printable

_PRINTED_LIST = re.compile(r"""\[(['"]).*\1, \1.*\1\]""")


def read_files(
    sources: dict[str, list[Path]], options: ReadOptions, tokenizer: Tokenizer
) -> tuple[dict[str, list[Example]], list[str]]:
    """Return the examples of each of `sources`, and lines that say how they were read.

    A source is one file, or two parallel ones. A fault or a doubt raises an `InputError`.
    """
    tables, examples, notices = {}, {}, []
    for key, paths in sources.items():
        texts, suffix = list(map(read_text, paths)), paths[0].suffix.lower()
        with _named(paths):
            rows = (
                parallel_rows(texts, suffix, options) if texts[1:] else read_rows(texts[0], suffix, options)
            )
            if len(rows) < 2:
                raise InputError("there are no examples")
            tables[key] = rows
    for key, (header, *rows) in tables.items():
        with _named(sources[key]) as name:
            examples[key], layout = _pick(header.cells, rows, options, tokenizer)
            if not any(header.cells):
                check_first_example(rows[0], [table[1:SAMPLE_ROWS] for table in tables.values()])
        notices.append(f"Read {len(rows):,} examples from {name}, from line {rows[0].line} on: {layout}")
    return examples, notices


@contextmanager
def _named(paths: list[Path]) -> Iterator[str]:
    """Put the files' name before any error."""
    name = " + ".join(map(printable, paths))
    try:
        yield name
    except InputError as error:
        raise InputError(
            f"{name}, {error}" if isinstance(error, LineError) else f"{name}: {error}"
        ) from error


def _pick(
    names: list[str], rows: list[Row], options: ReadOptions, tokenizer: Tokenizer
) -> tuple[list[Example], str]:
    """Return the examples in `rows`, and their columns in words."""
    columns = choose_columns(names, rows[:SAMPLE_ROWS], options)
    # In a short row any cell could be the missing one, unless a header names ignored columns at the end.
    least = 2 if max(columns[0] + columns[1] + columns[2]) == 1 and names[-1] else len(names)
    examples = []
    for line, cells in rows:
        try:
            if len(cells) < least or any(cells[len(names) :]):
                raise InputError(
                    f"{len(cells)} columns, not {len(names)}; quote a cell that holds the separator"
                )
            inputs, outputs, group = ([as_text(cells[i]) for i in side] for side in columns)
            if not tokenizer.pattern and any(map(_PRINTED_LIST.fullmatch, inputs + outputs)):
                raise InputError("a cell is a printed list; part its tokens by spaces, or give task.tokens")
            examples.append(Example(line, tokenizer.pair(line, inputs, outputs), " ".join(group)))
        except InputError as error:
            raise LineError(line, error) from error
    prompt, answer, _ = (excerpts([names[i] or f"column {i + 1}" for i in side]) for side in columns)
    answers = dict(each.pair for each in examples)
    wrong = sum(answers[each.pair[0]] != each.pair[1] for each in examples)
    if 2 * wrong > len(rows) and not options.input and (len(names) > 2 or not any(names)):
        raise InputError(f"with the input {prompt}, most inputs recur with other outputs; {ADVICE}")
    return examples, f"input {prompt}, output {answer}"
