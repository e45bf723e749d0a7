"""Read a user's examples from files. A file's content decides its format, since extensions often mislead."""

from collections.abc import Sequence
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.columns import ADVICE
from cwcc.tasks.formats.dialect import Row, find_header
from cwcc.tasks.formats.example_file import ExampleFile, excerpts, printable
from cwcc.tasks.formats.json_lines import JSON_SUFFIXES, is_json, read_json
from cwcc.tasks.formats.marked_lines import is_marked, read_marked
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.formats.table import read_table, read_without_header
from cwcc.tasks.formats.text import read_text, require_readable


def read_examples(sources: Sequence[Sequence[Path]], options: ReadOptions) -> list[ExampleFile]:
    """Return the examples of each of `sources`, read as `options` say. They share one vocabulary.

    A source is one path, or the two paths of parallel files. A fault or a doubt raises an `InputError`.
    """
    for paths in sources:  # so that a missing test file is reported before a long training file is parsed
        for path in paths:
            require_readable(path)
    vocabulary: dict[str, str] = {}
    files = [ExampleFile(" + ".join(map(printable, paths)), vocabulary, options.tokens) for paths in sources]
    for paths, file in zip(sources, files, strict=True):
        if len(paths) == 1:
            _read_single(paths[0], options, file)
        else:
            _read_parallel(paths, options, file)
        if not file.pairs:
            raise InputError(f"{file.name} has no examples")
        if file.guessed and 2 * len(file.contradictions()) > len(file.pairs):
            raise InputError(
                f"{file.name}: most inputs recur with other outputs, so the columns seem to be wrong "
                f"({file.layout}); {ADVICE}"
            )
    _check_first_examples(files)
    return files


def _read_single(path: Path, options: ReadOptions, file: ExampleFile) -> None:
    text, suffix = read_text(path, file), path.suffix.lower()
    if is_json(text, suffix) and (not options.separator or suffix in JSON_SUFFIXES):
        if options.separator:
            raise InputError(f"{file.name} is JSON, so task.separator does not apply; leave it out")
        read_json(text, suffix, options, file)
        return
    header = find_header(text, options)
    if options.separator or not is_marked(text, header.row.line if header else None):
        read_table(text, header, options, file)
    elif options.input:
        raise InputError(
            f"{file.name} has IN: and OUT: lines, not columns; leave out task.input and task.output"
        )
    else:
        read_marked(text, file)


def _read_parallel(paths: Sequence[Path], options: ReadOptions, file: ExampleFile) -> None:
    """Line n of the first file is an input, and line n of the second is its output."""
    if options.input or options.separator:
        raise InputError(
            f"{file.name} are parallel files, read a whole line at a time; "
            "leave out task.input, task.output and task.separator"
        )
    texts = [read_text(path, file).rstrip() + "\n" for path in paths]
    inputs, outputs = (text.split("\n")[:-1] for text in texts)
    suffix = paths[0].suffix.lower()
    first = inputs[0].strip()
    is_table = "\t" in first or (suffix == ".csv" and "," in first) or find_header(f"{first}\n", options)
    if is_table or is_json(texts[0], suffix) or is_marked(texts[0], None):
        raise InputError(
            f"{printable(paths[0])} seems to hold whole examples, but a list of two files means "
            "[inputs,outputs], line by line; to use both files' examples, join them into one"
        )
    if len(inputs) != len(outputs):
        raise InputError(
            f"{file.name} have {len(inputs):,} and {len(outputs):,} lines, but parallel files must match"
        )
    rows = [
        Row(number, list(cells)) for number, cells in enumerate(zip(inputs, outputs, strict=True), start=1)
    ]
    for row in rows:
        if bool(row.cells[0].strip()) != bool(row.cells[1].strip()):
            raise file.error(row.line, "one file's line is empty, and the other's is not")
    read_without_header((row for row in rows if row.width), ReadOptions((1,), (2,)), file)
    file.layout = "parallel files, line by line"


def _check_first_examples(files: list[ExampleFile]) -> None:
    """Refuse a first example that may be a header if every file begins with it. Otherwise warn of it."""
    everywhere = all(file.possible_header == files[0].possible_header for file in files)
    rests_differ = len({file.pairs[1] for file in files if len(file.pairs) > 1}) > 1
    advice = "if it is a header, name the columns with task.input and task.output or remove it"
    for file in files:
        line, cells = file.lines[0], excerpts(file.possible_header)
        if file.possible_header and everywhere and (rests_differ or file.header_stands_out):
            raise file.error(line, f"{cells} could be a header or an example; {advice}; if not, move it down")
        if file.header_stands_out:
            file.warn(line, f"read {cells} as an example; {advice}")
