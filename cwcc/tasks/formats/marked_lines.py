"""Read and write SCAN's format, which `cwcc data` uses too: `IN: jump twice OUT: I_JUMP I_JUMP`.

A token that is itself `IN:` or `OUT:` is written with a backslash before it.
"""

import re

from cwcc.tasks.formats.rows import Row, numbered
from cwcc.tasks.sequences import Pair
from cwcc.tasks.wording import LineError

# As typed by hand, the markers may be in lower case and have no space after them.
MARKED = re.compile(r"(?i)\s*in:\s*(\S.*?)\sout:\s*(\S.*)")
_EXACT = re.compile(r"\s*IN:(.*?)\sOUT:\s(.*)")
_MARKER = re.compile(r"(?<!\S)(\\*)(IN:|OUT:)(?!\S)")  # with the backslashes before it


def marked_line(pair: Pair) -> str:
    """Return the line, with its newline, that reads back as `pair`."""
    prompt, answer = (_MARKER.sub(r"\\\g<0>", " ".join(words)) for words in pair)
    return f"IN: {prompt} OUT: {answer}\n"


def marked_rows(lines: list[str]) -> list[Row]:
    """Return the rows of `lines`. Titles come before the first example, and comments start with #."""
    rows = [Row(0, ["IN", "OUT"])]
    for number, line in numbered(lines):
        match = _EXACT.match(line) or MARKED.match(line)
        if match and all(escape for escape, _ in _MARKER.findall(" ".join(match.groups()))):
            rows.append(
                Row(number, [_MARKER.sub(lambda token: token[0][1:], cell) for cell in match.groups()])
            )
        elif not line.lstrip().startswith("#") and (len(rows) > 1 or re.search("(?i)in:|out:", line)):
            raise LineError(number, "expected IN: and OUT: once each; as tokens, write \\IN: and \\OUT:")
    return rows
