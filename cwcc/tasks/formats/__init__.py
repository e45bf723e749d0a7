"""Read a user's examples from files: `reader` gives rows of cells, and `columns` picks among them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.columns import ADVICE, Columns, canonical, choose_columns
from cwcc.tasks.formats.header import check_first_row
from cwcc.tasks.formats.json_lines import as_text
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.reader import parallel_rows, read_rows
from cwcc.tasks.formats.rows import SAMPLE_ROWS, Row
from cwcc.tasks.tokens import Example, Tokenizer
from cwcc.tasks.wording import LineError, count, printable

_PRINTED_LIST = re.compile(r"""\[(['"]).*\1, \1.*\1\]""")


class ExampleFile:
    """The `examples` in one file or in two parallel ones, and a `summary` of how they were read."""

    def __init__(self, paths: list[Path], options: ReadOptions, tokenizer: Tokenizer) -> None:
        self.name = " + ".join(map(printable, paths))
        self.examples: list[Example] = []
        self._options, self._tokenizer = options, tokenizer
        self._columns: dict[tuple[str, ...], Columns] = {}  # JSON records need not all have the same keys
        self._skipped: list[int] = []
        with self.named():
            layout, rows = parallel_rows(paths, options) if paths[1:] else read_rows(paths[0], options)
            rows = self._without_skipped(rows)
            self.sample = list(islice(rows, SAMPLE_ROWS))
            for row in chain(self.sample, rows):
                self._add(row)
        if not self.examples:
            raise InputError(f"{self.name} has no examples")
        names = self.sample[0].names
        layout += f": {self._columns[names].describe(names)}"
        guessed = not options.input and not paths[1:] and (len(names) > 2 or not any(names))
        if guessed and 2 * len(contradictions(self.examples)) > len(self.examples):
            raise InputError(f"{self.name}: most inputs recur with other outputs ({layout}); {ADVICE}")
        if self._skipped:
            layout += f"; skipped titles or headers, the first on line {self._skipped[0]}"
        self.summary = f"Read {count(len(self.examples), 'example')} from {self.name} ({layout})"

    @contextmanager
    def named(self) -> Iterator[None]:
        """Add the file's name to an error about one of its lines."""
        try:
            yield
        except LineError as error:
            raise InputError(f"{self.name}, {error}") from error

    def _without_skipped(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            if row.names:
                yield row
            else:
                self._skipped.append(row.line)

    def _add(self, row: Row) -> None:
        if row.names not in self._columns:
            self._choose(row)
        try:
            self.examples.append(self._example(row))
        except InputError as error:
            raise LineError(row.line, error) from error

    def _example(self, row: Row) -> Example:
        cells, names, columns = row.cells, row.names, self._columns[row.names]
        # In a short row any cell could be the missing one, unless a header names ignored columns at the end.
        least = 2 if max(chain(*columns)) == 1 and names[-1] else len(names)
        if len(cells) < least or any(cells[len(names) :]):
            raise InputError(
                f"{count(len(cells), 'column')}, where the table has {len(names)}; "
                "quote a cell that holds the separator, or give another task.separator"
            )
        inputs, outputs, group = ([as_text(cells[i]) for i in side] for side in columns)
        if not self._tokenizer.pattern and any(map(_PRINTED_LIST.fullmatch, inputs + outputs)):
            raise InputError("a cell is a printed list; part its tokens by spaces, or give task.tokens")
        return self._tokenizer.example(row.line, inputs, outputs, " ".join(group))

    def _choose(self, row: Row) -> None:
        try:
            self._columns[row.names] = choose_columns(row.names, self.sample, self._options)
        except InputError as error:
            raise LineError(row.header or row.line, error) from error
        chosen = {
            tuple(canonical(keys[i]) for i in each.input + each.output)
            for keys, each in self._columns.items()
        }
        if len(chosen) > 1:
            raise LineError(row.line, f"the keys differ from those of line {self.sample[0].line}")


def read_files(
    sources: dict[str, list[Path]], options: ReadOptions, tokenizer: Tokenizer
) -> dict[str, ExampleFile]:
    """Return the examples of each of `sources`. A fault or a doubt raises an `InputError`."""
    files = {name: ExampleFile(paths, options, tokenizer) for name, paths in sources.items()}
    for file in files.values():
        with file.named():
            check_first_row(file.sample, [other.sample for other in files.values()])
    return files


def contradictions(examples: Sequence[Example]) -> list[Example]:
    """Return the `examples` whose input came earlier with another output."""
    first = dict(each.pair for each in reversed(examples))
    return [each for each in examples if first[each.pair[0]] != each.pair[1]]
