"""The default search on the anchor task, beside E7's scan of every onset up to 1,000."""

import pandas as pd

from cwcc.analysis import classify, load_metrics
from cwcc.search.question import read_question
from experiments.studies.searches import ANSWER, search
from experiments.studies.study import Lab, Study


def collect(lab: Lab) -> pd.DataFrame:
    words = ["seed=range(1000,1016)"]
    probes = search(lab, *words)
    curves = load_metrics(lab.sweep("+experiment=onset_fine", "seed=range(1000,1012)"))
    # A run of the scan is read where a probe would end, so both have the same steps to recover.
    ends = curves[curves["step"] - curves["schedule.start"] == read_question(lab.words(*words)).length(0)]
    reasons = classify(ends)["outcome"].eq("reasoning").groupby(ends["schedule.start"].rename("onset"))
    scan = reasons.agg(scan_reasoned="sum", scan_seeds="size").reset_index()
    return probes.merge(scan, "outer", on="onset").sort_values("onset", na_position="first")


def _of(reasoned: pd.Series, seeds: pd.Series) -> list[str]:
    return [
        "" if pd.isna(total) else f"{count:.0f} of {total:.0f}"
        for count, total in zip(reasoned, seeds, strict=True)
    ]


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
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


STUDY = Study("docs/how-to/find-window.md", "experiments/results/dense_scan.csv", collect, tables)
