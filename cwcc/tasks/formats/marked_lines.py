"""Read and write SCAN's format, which `cwcc data` uses too: `IN: jump twice OUT: I_JUMP I_JUMP`.

A token that is itself `IN:` or `OUT:` is written with a backslash before it.
"""

import re
from collections.abc import Iterator, Sequence

from cwcc.tasks.formats.rows import Row, numbered
from cwcc.tasks.sequences import Pair
from cwcc.tasks.wording import LineError, excerpt

# As typed by hand, the markers may be in lower case and have no space after them.
MARKED = re.compile(r"(?i)\s*in:\s*(\S.*?)\sout:\s*(\S.*)")
_EXACT = re.compile(r"\s*IN:(.*?)\sOUT:\s(.*)")
_MARKER = r"(?:IN|OUT):(?!\S)"


def marked_line(pair: Pair) -> str:
    """Return the line, with its newline, that reads back as `pair`."""
    prompt, answer = (re.sub(rf"(?<!\S)(?=\\*{_MARKER})", r"\\", " ".join(words)) for words in pair)
    return f"IN: {prompt} OUT: {answer}\n"


def marked_rows(lines: Sequence[str]) -> Iterator[Row]:
    """Yield a row for each of `lines`. Titles come before the first example, and comments start with #."""
    begun = False
    for number, line in numbered(lines):
        match = _EXACT.match(line) or MARKED.match(line)
        if match is None:
            is_title = not begun and not re.search(r"(?i)\b(in|out):", line)
            if not is_title and not line.lstrip().startswith("#"):
                raise LineError(number, f"expected `IN: ... OUT: ...`, not {excerpt(line.strip())}")
            yield Row(number, [])
            continue
        begun, cells = True, list(match.groups())
        if ":" in "".join(cells):
            if re.search(rf"(?<!\S){_MARKER}", " ".join(cells)):
                raise LineError(
                    number, "IN: or OUT: occurs twice; where it is a token, write \\IN: or \\OUT:"
                )
            cells = [re.sub(rf"(?<!\S)\\(?=\\*{_MARKER})", "", cell) for cell in cells]
        yield Row(number, cells, ("IN", "OUT"))
