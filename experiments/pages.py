"""Generated parts of a page of docs. Each stands between `<!-- begin NAME -->` and `<!-- end NAME -->`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from cwcc.errors import InputError
from cwcc.store.files import write_atomically


def _between_markers(name: str) -> re.Pattern[str]:
    return re.compile(f"(?<=<!-- begin {name} -->\n).*?(?=<!-- end {name} -->)", re.DOTALL)


def markdown(table: pd.DataFrame) -> str:
    """Return `table` as a Markdown table, without its index."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.astype(str).to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def require_blocks(page: Path, names: Iterable[str]) -> str:
    """Return the text of `page`, or raise `InputError` if it lacks the markers of one of `names`."""
    text = page.read_text("utf-8") if page.exists() else ""
    for name in names:
        if not _between_markers(name).search(text):
            raise InputError(f"{page} needs the lines <!-- begin {name} --> and <!-- end {name} -->")
    return text


def write_blocks(page: Path, blocks: Mapping[str, str]) -> None:
    """Replace each named block of `page` with its text in `blocks`."""
    text = require_blocks(page, blocks)
    for name, block in blocks.items():
        text = _between_markers(name).sub(f"\n{block}\n\n".replace("\\", r"\\"), text)
    write_atomically(page, text.encode())
