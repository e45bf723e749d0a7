"""What `cwcc reproduce` prints at its end."""

from collections.abc import Iterator

import pandas as pd

from cwcc.analysis.export import to_aligned
from cwcc.analysis.labels import listed, printable
from cwcc.paper.claims import text
from cwcc.paper.claims.rules import INCONCLUSIVE

_SHOWN = ["claim", "paper", "ours", "interval", "seeds", "verdict", "leans", "marks"]


def _block(verdicts: pd.DataFrame, overridden: str) -> Iterator[str]:
    yield to_aligned(text.worded(verdicts)[_SHOWN].rename(columns={"marks": ""}))
    for note, rows in verdicts[verdicts["note"] != ""].groupby("note", sort=False):
        yield printable(f"note: {listed(list(rows['claim']), most=3)}: {note}")
    for why, rows in verdicts[verdicts["why_open"] != ""].groupby("why_open", sort=False):
        yield f"open: {listed(list(rows['claim']), most=3)}: {why}"
    where = "Under these overrides" if overridden else "At the paper's settings"
    yield f"\n{where}: {text.tally(verdicts)}."
    if overridden:
        yield printable(text.not_the_paper(overridden))
    yield ""


def describe(verdicts: pd.DataFrame) -> str:
    """Return the rows of `judge` as text, with one table for each set of overrides."""
    ran = text.was_run(verdicts)
    lines = [line for key, rows in ran.groupby("overridden") for line in _block(rows, str(key))]
    undecided = ran[ran["verdict"] == INCONCLUSIVE]
    if len(undecided):
        lines.append(text.LEANING)
    if ((undecided["seeds"] < text.FEWEST_SEEDS) & (undecided["why_open"] == "")).any():
        lines.append(f"{text.FEW_SEEDS} Add seed=auto: finished runs are reused.")
    if missing := text.not_run(verdicts):
        lines.append(f"Not run, so with no verdict: {', '.join(missing)}.")
    return "\n".join(lines)
