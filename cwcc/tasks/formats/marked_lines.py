"""Read and write SCAN's format, which `cwcc data` uses too: `IN: jump twice OUT: I_JUMP I_JUMP`.

A token that is itself `IN:` or `OUT:` is written with a backslash before it.
"""

import re
from itertools import islice

from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.formats.text import numbered_lines
from cwcc.tasks.sequences import Pair

_IN = re.compile(r"\s*in:", re.IGNORECASE)
_OUT = re.compile(r"\sOUT:(?!\S)")
_LOOSE_OUT = re.compile(r"\sout:", re.IGNORECASE)  # as typed by hand
_WHOLE = re.compile(r"\s*IN:\s+\S.*\sOUT:\s+\S")
_SECOND_IN = re.compile(r"\sIN:(?!\S)")
_NEEDS_ESCAPE = re.compile(r"(?<!\S)(?=\\*(?:IN|OUT):(?!\S))")
_ESCAPE = re.compile(r"(?<!\S)\\(?=\\*(?:IN|OUT):(?!\S))")


def marked_line(pair: Pair) -> str:
    """Return the line, with its newline, that reads back as `pair`."""
    prompt, answer = (" ".join(words) for words in pair)
    if ":" in prompt or ":" in answer:
        prompt, answer = (_NEEDS_ESCAPE.sub(r"\\", text) for text in (prompt, answer))
    return f"IN: {prompt} OUT: {answer}\n"


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def is_marked(text: str, header_line: int | None) -> bool:
    """Return whether `text` is in this format. `header_line` is where it seems to have a table's header."""
    top = list(islice(numbered_lines(text), 100))
    if header_line is not None:
        return any(_WHOLE.match(line) for number, line in top if number <= header_line)
    lines = [line for _, line in top if not _is_comment(line)]
    marked = [line for line in lines if _IN.match(line)]
    # With no OUT: at all, a table whose inputs begin with IN: is likelier, unless every line does.
    return any(map(_LOOSE_OUT.search, marked)) or 0 < len(marked) == len(lines)


def read_marked(text: str, file: ExampleFile) -> None:
    """Add the examples in `text` to `file`. Titles and comments are skipped with a warning."""
    file.layout = "IN: ... OUT: ... lines"
    for number, line in numbered_lines(text):
        if start := _IN.match(line):
            file.add(number, *_split(line[start.end() :], number, file))
        elif _is_comment(line):
            file.warn(number, "skipped as a comment")
        elif not file.pairs and not _LOOSE_OUT.search(line):
            file.warn(number, "skipped as a title")
        else:
            raise file.error(number, f"expected `IN: ... OUT: ...`, not {excerpt(line)}")


def _split(rest: str, number: int, file: ExampleFile) -> list[str]:
    parts = (_OUT if _OUT.search(rest) else _LOOSE_OUT).split(rest, maxsplit=2)
    if len(parts) == 1:
        raise file.error(number, "there is no ` OUT: ` after the input")
    if len(parts) > 2 or _SECOND_IN.search(rest):
        marker = "OUT:" if len(parts) > 2 else "IN:"
        raise file.error(number, f"{marker} occurs twice; where it is a token, write \\{marker}")
    return [_ESCAPE.sub("", part) for part in parts] if "\\" in rest else parts
