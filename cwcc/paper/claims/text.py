"""Verdicts as people read them, in a terminal, the report or the docs."""

import math
from collections.abc import Mapping

import pandas as pd

from cwcc.analysis.labels import MISSING
from cwcc.paper.claims.catalogue import CLAIMS, LATE_CONTROL_CLAIMS
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.rules import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED
from cwcc.paper.claims.verdicts import NOT_RUN

NO_VERDICT = "no verdict"
FEWEST_SEEDS = 6  # below this, the sign test's 95% interval is the whole range
FEW_SEEDS = (
    "Accuracy is bimodal, so a few seeds can all miss one outcome. A claim about a difference in accuracy "
    f"needs {FEWEST_SEEDS} seeds before it can be settled, a primary one 8, and one about a level about 12."
)
LEANING = "On an inconclusive claim, 'leans' says where our estimate alone falls. It is not a verdict."
_CLAIMS = {claim.name: claim for claim in (*CLAIMS, *LATE_CONTROL_CLAIMS)}


def not_the_paper(overridden: str) -> str:
    """Return the warning for runs that depart from the paper in the settings `overridden`."""
    return f"These are not verdicts on the paper. The runs depart from it in: {overridden}"


def figure(value: float) -> str:
    """Return a number as tables of verdicts show it."""
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0.0:.2f}").replace("-", "−")


def was_run(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `verdicts` whose experiment was run."""
    return verdicts[verdicts["note"] != NOT_RUN]


def not_run(verdicts: pd.DataFrame) -> list[str]:
    """Return the labels of the experiments in `verdicts` that were not run."""
    return list(verdicts.loc[verdicts["note"] == NOT_RUN, "experiment"].unique())


def tally(verdicts: pd.DataFrame) -> str:
    """Return the counts of `verdicts` as text, such as `3 reproduced, 1 not reproduced, 9 inconclusive`."""
    counts = verdicts["verdict"].value_counts()
    parts = [f"{counts.get(verdict, 0)} {verdict}" for verdict in (REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE)]
    return ", ".join(parts + ([f"{counts['']} with {NO_VERDICT}"] if "" in counts else []))


def _agrees(claim: Claim, estimates: Mapping[str, float]) -> bool:
    ours = estimates.get(claim.name, math.nan)
    return claim.rule.verdict(ours, ours) == REPRODUCED and (
        not claim.given or _agrees(claim.given, estimates)
    )


def worded(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `judge` with numbers as text, and the columns `interval`, `leans` and `marks`."""
    rows, estimates = [], dict(zip(verdicts["claim"], verdicts["ours"], strict=True))
    for row in verdicts.to_dict("records"):
        agrees = _agrees(_CLAIMS[row["claim"]], estimates)
        marks = ["primary"] * row["primary"] + ["used for calibration"] * row["calibration"]
        judged = bool(row["verdict"])
        rows.append(
            row
            | {"paper": figure(row["paper"]), "ours": figure(row["ours"]), "marks": ", ".join(marks)}
            | {"interval": f"[{figure(row['low'])}, {figure(row['high'])}]" if judged else MISSING}
            | {"note": "; ".join(filter(None, [row["note"], row["why_open"]]))}
            | {"seeds": str(row["seeds"]) if judged else MISSING, "verdict": row["verdict"] or NO_VERDICT}
            | {"leans": ("for" if agrees else "against") if row["verdict"] == INCONCLUSIVE else ""}
        )
    return pd.DataFrame(rows, columns=[*verdicts.columns, "interval", "leans", "marks"])
