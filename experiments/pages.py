"""Generated parts of a page of docs. Each stands between `<!-- begin NAME -->` and `<!-- end NAME -->`."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cwcc.errors import InputError
from cwcc.store.files import write_atomically


def markdown(table: pd.DataFrame) -> str:
    """Return `table` as a Markdown table, without its index."""
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write_blocks(page: Path, blocks: Mapping[str, str]) -> None:
    """Replace each named block of `page` with its text in `blocks`."""
    text = page.read_text("utf-8")
    for name, block in blocks.items():
        before, begin, rest = text.partition(f"<!-- begin {name} -->")
        _, end, after = rest.partition(f"<!-- end {name} -->")
        if not end:
            raise InputError(f"{page} lacks the markers of its block {name!r}")
        text = f"{before}{begin}\n\n{block.strip()}\n\n{end}{after}"
    write_atomically(page, text.encode())
