"""Verdicts as people read them. One renderer fills a template for the terminal, Markdown or HTML."""

import math
from collections.abc import Iterator

import jinja2
import pandas as pd

from cwcc.analysis.export import to_aligned
from cwcc.analysis.labels import MISSING
from cwcc.paper.values import EXPERIMENTS

NOT_RUN = "not run"  # the note of a claim whose experiment has no table
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cwcc.paper.claims"),
    autoescape=jinja2.select_autoescape(),
    trim_blocks=True,
)


def figure(value: float) -> str:
    """Return a number as tables of verdicts show it."""
    if math.isnan(value):
        return MISSING
    text = f"{value:,.0f}" if abs(value) >= 20 else f"{value:z.2f}"
    return text.replace("-", "−").replace("inf", "∞")


def with_interval(estimate: float, low: float, high: float) -> str:
    """Return an estimate with its interval, as in `0.12 [−0.04, 0.64]`."""
    return f"{figure(estimate)} [{figure(low)}, {figure(high)}]"


def _summary(verdicts: pd.DataFrame) -> Iterator[str]:
    missing = verdicts["note"] == NOT_RUN
    for changed, rows in verdicts[~missing].groupby("overridden"):
        counts = rows["verdict"].replace("", "with no verdict").value_counts()
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        if changed:
            labels = ", ".join(rows["experiment"].unique())
            yield f"{labels}: {tally}. These are not verdicts on the paper, but on runs with {changed}"
        else:
            yield f"At the paper's settings: {tally}."
    if missing.any():
        yield f"Not run, so with no verdict: {', '.join(verdicts['experiment'][missing].unique())}."
    if (verdicts["verdict"].eq("inconclusive") & verdicts["why_open"].eq("")).any():
        yield "Add seed=auto to give the inconclusive claims more seeds. Finished runs are reused."


def render(verdicts: pd.DataFrame, template: str) -> str:
    """Return the rows of `judge` as the `template` of that name shows them, with a table an experiment."""
    rows = verdicts[verdicts["note"] != NOT_RUN].copy()
    rows["paper"] = rows["paper"].map(figure)
    rows["ours"] = [with_interval(*row) for row in rows[["ours", "low", "high"]].to_numpy()]
    rows["verdict"] = rows["verdict"].replace("", "no verdict")
    rows["note"] = (rows["note"] + "; " + rows["why_open"]).str.strip("; ")
    marks = {"primary": "primary", "calibration": "used for calibration"}
    rows["marks"] = [", ".join(marks[name] for name in marks if row[name]) for _, row in rows.iterrows()]
    return TEMPLATES.get_template(template).render(
        experiments=rows.groupby("experiment", sort=False),
        titles={about.label: about.title for about in EXPERIMENTS.values()},
        summary=list(_summary(verdicts)),
        aligned=to_aligned,
    )
