"""Tables as CSV, LaTeX and aligned text. A user's words stay words in each: never a formula or a macro."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from rich.box import Box
from rich.console import Console
from rich.table import Table

from cwcc.analysis.labels import MISSING, interval_text, printable, short_name, value_text
from cwcc.analysis.settings import essential, setting_columns
from cwcc.store.files import write_atomically

WIDTH = 100  # of a table in a terminal

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_STEPS = r"^(schedule|intervention)\.(start|width)$|^optimizer\.lr_steps$"  # floats only to have gaps
# The columns that no paper would print.
_DETAILS = r"^(confidence|method|note|memorising|earliest_grok_step|seed \d+|\w+_(sd|median))$"
_UNDER_THE_HEAD = Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)
# What pandas leaves as it is, and LaTeX would misread or not know.
_LATEX = str.maketrans(
    {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
    | {"γ": r"$\gamma$", "λ": r"$\lambda$", "ρ": r"$\rho$", "±": r"$\pm$", "²": "$^2$", "–": "--", "−": "$-$"}
)


def _inert(value: Any) -> Any:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=not any(table.index.names))


def to_csv(table: pd.DataFrame) -> str:
    """Return the table as CSV at full precision. Text that a spreadsheet would run gets an apostrophe."""
    cells = _with_named_index(table).astype(object).map(_inert).rename(columns=_inert)
    for name in cells.filter(regex=_STEPS):
        cells[name] = cells[name].astype("Float64").astype("Int64")
    return cells.to_csv(index=False, lineterminator="\n")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with every cell as text: settings in full, and results to three decimals."""
    table = _with_named_index(table)
    exact = [*setting_columns(table.columns), "budget"]

    def text(value: Any, column: str) -> str:
        if isinstance(value, float) and column not in exact and abs(value) < 1000:
            return f"{value:.1e}" if 0 < abs(value) < 0.0005 and "acc" not in column else f"{value:.3f}"
        return value_text(value, column)

    return pd.DataFrame(
        {printable(name): [text(value, str(name)) for value in table[name]] for name in table}
    )


def is_words(cells: pd.Series) -> bool:
    """Return whether a column of text holds words, which are aligned left, and not numbers."""
    return not all(re.match(rf"[\[\d{MISSING}-]|never( |$)", cell) for cell in cells)


def _for_print(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table as text. One of results gets each interval in a column, and loses its details."""
    table = _with_named_index(table)
    if "seeds" not in table:
        return as_text(table)
    for low in table.filter(regex="(^|_)low$"):
        table[low] = list(map(interval_text, table[low], table.pop(f"{low[:-3]}high")))
    settings = table[setting_columns(table.columns)]
    implied = settings.columns[settings.nunique() < 2].difference(essential(table, list(settings)))
    absent = [name for name in table.filter(regex="^(un[a-z]+ed|diverged)$") if not table[name].any()]
    table = as_text(table.drop(columns=[*table.filter(regex=_DETAILS), *implied, *absent]))
    return table.rename(columns=lambda name: short_name(re.sub("(?<![a-z])low$", "interval", name)))


def to_latex(table: pd.DataFrame) -> str:
    """Return the table as a LaTeX `tabular` for the booktabs package, with what a paper would print."""
    cells = _for_print(table)
    alignment = "".join("l" if is_words(cells[name]) else "r" for name in cells)
    return cells.to_latex(index=False, escape=True, column_format=alignment).translate(_LATEX)


def to_aligned(table: pd.DataFrame, width: int = WIDTH) -> str:
    """Return the table as plain text for a terminal. Cells are wrapped if it would be wider than `width`."""
    cells = as_text(table)
    grid = Table(box=_UNDER_THE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for name in cells:
        grid.add_column(name, justify="left" if is_words(cells[name]) else "right", overflow="fold")
    for row in cells.to_numpy():
        grid.add_row(*row)
    lines = Console(width=width, markup=False, emoji=False).render_lines(grid)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def save_table(table: pd.DataFrame, stem: str | Path, shown: pd.DataFrame | None = None) -> list[Path]:
    """Write the frame `table` to `stem`.csv and `stem`.tex, and return the two paths.

    The CSV file has every column. Of a table of results, the LaTeX has what a paper would print: each
    interval in one column, and no details of the method. `shown` is a frame to write as LaTeX instead.
    """
    csv, latex = Path(f"{stem}.csv"), Path(f"{stem}.tex")
    csv.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(csv, to_csv(table).encode())
    write_atomically(latex, to_latex(table if shown is None else shown).encode())
    return [csv, latex]
