"""What the reader of every format gives: rows of cells, of which the first names the columns.

Where a file has no header, those names are empty.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

SAMPLE_ROWS = 1000  # a file's layout is judged from this many rows


class Row(NamedTuple):
    """The cells that start on one line of a file."""

    line: int
    cells: list[Any]

    @property
    def width(self) -> int:
        """The number of cells, without the empty ones that spreadsheets add at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=0)

    @property
    def words(self) -> list[str]:
        """The words of all its cells."""
        return " ".join(map(str, self.cells)).split()


def numbered(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each of `lines` that is not blank, with the number that an editor would show for it."""
    return ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
