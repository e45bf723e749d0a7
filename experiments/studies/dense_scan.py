"""The default search on the anchor task, beside E7's scan of every onset up to 1,000."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cwcc.analysis import classify
from cwcc.analysis.load import metrics_frame
from cwcc.analysis.selection import Found
from cwcc.search.window_question import read_question
from experiments.studies.lab import Lab
from experiments.studies.searches import ANSWER, search
from experiments.studies.study import Study


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Run the search and the scan, and yield a table with a row for each onset that either has."""
    question = read_question(lab.words("seed=range(1000,1016)"))
    probes = search(lab, question)

    def where_a_probe_ends(finished: Sequence[Found]) -> pd.DataFrame:
        """A run of the scan is read at this step, so that both have as many steps to recover."""
        curves = metrics_frame(finished)
        ends = classify(curves[curves["step"] - curves["schedule.start"] == question.length(0)])
        reasoning = set(ends.loc[ends["outcome"] == "reasoning", "run_id"])
        return pd.DataFrame({"reasoned": [int(each.run.run_id in reasoning) for each in finished]})

    runs = lab.runs("+experiment=onset_fine", "seed=range(1000,1012)", measure=where_a_probe_ends)
    reasoned = runs["reasoned"].groupby(runs["schedule.start"].rename("onset"))
    scan = reasoned.agg(scan_reasoned="sum", scan_seeds="size").reset_index()
    yield probes.merge(scan, "outer", on="onset").sort_values("onset", na_position="first")


def _of(reasoned: pd.Series, seeds: pd.Series) -> list[str]:
    return [
        "" if pd.isna(total) else f"{count:.0f} of {total:.0f}"
        for count, total in zip(reasoned, seeds, strict=True)
    ]


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: the search's answer, and its counts beside the scan's."""
    cost = {"steps a seed, to search": f"{rows['steps_trained'].sum():,.0f}"}
    counts = {
        "onset": rows["onset"].map("{:,.0f}".format, na_action="ignore").fillna("no decay"),
        "reasoned in the search": _of(rows["reasoned"], rows["seeds"]),
        "its test": rows["side"].fillna(""),
        "reasoned in the scan": _of(rows["scan_reasoned"], rows["scan_seeds"]),
    }
    return {
        "answer": rows[ANSWER].head(1).astype(object).fillna("").assign(**cost),
        "scan": pd.DataFrame(counts),
    }


STUDY = Study("docs/findings/dense-scan.md", "experiments/results/dense_scan.csv", collect, tables)
