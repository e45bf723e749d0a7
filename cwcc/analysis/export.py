"""Tables as CSV, LaTeX and aligned text. A user's words stay words in each: never a formula or a macro."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from cwcc.analysis.labels import MISSING, printable, value_text
from cwcc.analysis.settings import TREATMENTS, setting_columns
from cwcc.store.files import write_atomically

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ON_THE_ACCURACY_SCALE = re.compile(r"acc|^(sd|low|high)$")
# Whole numbers, which a frame holds as floats only to have gaps among them.
_STEPS = {f"{part}.{key}" for part in TREATMENTS for key in ("start", "width")} | {"optimizer.lr_steps"}
_LATEX = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--", "−": "$-$"}
    | {"γ": r"$\gamma$", "λ": r"$\lambda$", "ρ": r"$\rho$", "±": r"$\pm$", "²": "$^2$"}
)


def _inert(value: Any) -> Any:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index() if any(table.index.names) else table


def to_csv(table: pd.DataFrame) -> str:
    """Return the table as CSV at full precision. Text that a spreadsheet would run gets an apostrophe."""
    cells = _with_named_index(table).astype(object).map(_inert).rename(columns=_inert)
    for name in _STEPS.intersection(cells):
        cells[name] = cells[name].astype("Float64").astype("Int64")
    return cells.to_csv(index=False, lineterminator="\n")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with every cell as text: settings in full, and results to three decimals."""
    table = _with_named_index(table)
    exact = {*setting_columns(table.columns), "budget"}

    def text(value: Any, column: Any) -> str:
        if isinstance(value, float) and column not in exact and abs(value) < 1000:
            tiny = 0 < abs(value) < 0.0005 and not _ON_THE_ACCURACY_SCALE.search(str(column))
            return f"{value:.1e}" if tiny else f"{value:.3f}"
        return MISSING if value is None else value_text(value, str(column))

    return pd.DataFrame({printable(name): [text(value, name) for value in table[name]] for name in table})


def is_words(column: pd.Series) -> bool:
    """Return whether a column of cells holds words, which are aligned left, and not numbers."""
    return any(
        isinstance(cell, str) and not re.match(rf"[\[\d{MISSING}-]|never( |$)", cell) for cell in column
    )


def to_latex(table: pd.DataFrame) -> str:
    """Return the table as a LaTeX `tabular` for the booktabs package."""
    cells = as_text(table)
    head, *body = (
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
        for row in [cells.columns, *cells.to_numpy()]
    )
    alignment = "".join("l" if is_words(cells[name]) else "r" for name in cells)
    rules = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*rules, r"\end{tabular}", ""])


def to_aligned(table: pd.DataFrame) -> str:
    """Return the table as plain text in aligned columns, for a terminal."""
    cells, columns = as_text(table), []
    for name in cells:
        width = max(map(len, [name, *cells[name]]))
        pad = str.ljust if is_words(cells[name]) else str.rjust
        columns.append([pad(cell, width) for cell in (name, "-" * width, *cells[name])])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def save_table(table: pd.DataFrame, stem: str | Path) -> list[Path]:
    """Write the frame `table` to `stem`.csv and `stem`.tex, and return the two paths."""
    stem = Path(stem)
    stem.parent.mkdir(parents=True, exist_ok=True)
    paths = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("csv", "tex")]
    for path, write in zip(paths, (to_csv, to_latex), strict=True):
        write_atomically(path, write(table).encode())
    return paths
