"""Reading a user's examples. A file's content decides its format, because extensions lie."""

from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.dialect import find_header
from cwcc.tasks.formats.example_file import ExampleFile
from cwcc.tasks.formats.json_lines import is_json, read_json
from cwcc.tasks.formats.marked_lines import is_marked, read_marked
from cwcc.tasks.formats.table import read_table
from cwcc.tasks.formats.text import read_text, require_readable


def read_examples(*paths: Path) -> list[ExampleFile]:
    """The examples in each of a task's files, which share one vocabulary."""
    vocabulary: dict[str, str] = {}
    files = [ExampleFile(path, vocabulary) for path in paths]
    for file in files:  # a missing or oversized test file does not wait for the training file to be parsed
        require_readable(file.path, file.name)
    for file in files:
        _read(file)
    return files


def _read(file: ExampleFile) -> None:
    text = read_text(file)
    if is_json(text, file.path.suffix.lower()):
        read_json(text, file)
    else:
        header = find_header(text)
        if is_marked(text, header.row.line if header else None):
            read_marked(text, file)
        else:
            read_table(text, header, file)
    if not file.pairs:
        raise InputError(f"{file.name} has no examples")
