"""The verdicts of the reproduction study and the generated parts of its page, from committed tables alone.

An earlier study used the masked model. Its table for an experiment is reported, under that name and apart
from the rest, until this study has a table for that experiment.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pandas as pd

from cwcc.paper.claims import CLAIMS, judge, text
from cwcc.paper.claims.catalogue import LATE_CONTROL, LATE_CONTROL_CLAIMS
from cwcc.paper.claims.figures import FIGURES
from cwcc.paper.claims.rules import NOT_REPRODUCED, REPRODUCED
from cwcc.paper.claims.verdicts import WAITING
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.rounds import Tables
from experiments.pages import markdown
from experiments.reproduction_plan import (
    CONTROLS,
    LOOKS,
    MOST_ANCHOR_STEPS,
    MOST_CPU_HOURS,
    PARTS,
    Cost,
    spent,
)
from experiments.studies.lab import read_table

PAGE, TABLES = "docs/findings/reproduction.md", "experiments/results/reproduction"
BLOCKS = ("summary", "verdicts", "controls", "cost")
CURRENT, MASKED = "current", "masked"  # the values of the column `study`


class Published:
    """The study's committed files in the project at `root`. Each is read once."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def table(self, name: str, study: str = CURRENT) -> Path:
        """Return the path of the table of an experiment or control."""
        return self._root / TABLES / (f"{name}.csv" if study == CURRENT else f"{MASKED}/{name}.csv")

    def figure(self, name: str, study: str = CURRENT) -> Path:
        """Return the path of the figure of an experiment or control."""
        stem = f"reproduction_{name}" if study == CURRENT else f"{MASKED}_{FIGURES.get(name, name)}"
        return (self._root / PAGE).parent / "figures" / f"{stem}.png"

    def _read(self, study: str) -> dict[str, pd.DataFrame]:
        return {
            name: read_table(self.table(name, study)) for name in PARTS if self.table(name, study).exists()
        }

    @cached_property
    def tables(self) -> Tables:
        """This study's tables of runs, by experiment or control."""
        return self._read(CURRENT)

    @cached_property
    def masked(self) -> Tables:
        """The earlier study's tables, for the experiments and controls that this one has not reached."""
        return {name: table for name, table in self._read(MASKED).items() if name not in self.tables}

    def withdraw_masked(self, name: str) -> None:
        """Delete the earlier study's table for `name`, and its figure unless another table shares that."""
        self.table(name, MASKED).unlink(missing_ok=True)
        if self.figure(name, MASKED) not in [self.figure(other, MASKED) for other in self.masked]:
            self.figure(name, MASKED).unlink(missing_ok=True)

    def study_of(self, name: str) -> str:
        """Return which study the page reports for an experiment or control, or "" for neither."""
        return CURRENT if name in self.tables else MASKED if name in self.masked else ""

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A verdict on each of the paper's claims, with the `study` that it comes from."""
        verdicts = judge({**self.masked, **self.tables}, looks=dict.fromkeys(self.tables, LOOKS))
        if spent(self.tables).capped:
            verdicts["why_open"] = verdicts["why_open"].str.replace(WAITING, "the cap came before its look")
        return verdicts.assign(study=[self.study_of(claim.experiment) for claim in CLAIMS])

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The verdicts under each control. A control has one fixed count of seeds, and so no looks."""
        tables, parts = {**self.masked, **self.tables}, []
        for name in CONTROLS:
            scan = [claim for claim in CLAIMS if claim.experiment == "window_scan"]
            claims = LATE_CONTROL_CLAIMS if name == LATE_CONTROL else scan
            verdicts = judge({claims[0].experiment: tables.get(name, pd.DataFrame())}, claims)
            parts.append(verdicts.assign(experiment=name, study=self.study_of(name)))
        return pd.concat(parts, ignore_index=True)

    def verdict_files(self) -> dict[str, pd.DataFrame]:
        """Return the contents of claims.csv and controls.csv, by the stems of those names."""
        return {"claims": self.claims.round(4), "controls": self.controls.round(4)}


def _labels(verdicts: pd.DataFrame) -> str:
    return ", ".join(verdicts["experiment"].unique())


def _progress(current: pd.DataFrame, cost: Cost) -> Iterator[str]:
    waiting = len(CLAIMS) - len(current) + current["why_open"].str.startswith(WAITING).sum()
    state = f"is not finished: {waiting} claims wait for more runs" if waiting else "is finished"
    held, failed = (current[current["verdict"] == verdict] for verdict in (REPRODUCED, NOT_REPRODUCED))
    yield (
        f"**The study has settled {len(held) + len(failed)} of the paper's {len(CLAIMS)} claims: "
        f"{len(held)} reproduced and {len(failed)} not reproduced.** "
        f"It {'has reached its cap' if cost.capped else state}. "
        f"Before its first look, at {LOOKS.counts[0]} seeds, a claim is inconclusive whatever its estimate."
    )
    yield (
        f"It has cost {cost.anchor_steps / 1e6:.1f} million anchor steps of at most "
        f"{MOST_ANCHOR_STEPS / 1e6:g}, and {cost.cpu_hours:.1f} CPU-hours of at most {MOST_CPU_HOURS:g}. "
        f"{sum(claim.calibration for claim in CLAIMS)} of the claims served in calibration, so are no "
        "independent test."
    )
    if len(failed):
        yield "These claims fail:"
        yield "\n".join(f"- `{row.claim}` {row.statement}." for row in failed.itertuples())


def _summary(published: Published) -> Iterator[str]:
    verdicts = published.claims
    current, masked, missing = (verdicts[verdicts["study"] == study] for study in (CURRENT, MASKED, ""))
    if current.empty:
        yield "**The study has not begun, so no claim has a verdict under our readings of the paper.**"
    else:
        yield from _progress(current, spent(published.tables))
    if len(masked):
        yield (
            f"For {_labels(masked)}, this page still reports an earlier study of the **masked model**: "
            f"{text.tally(masked)}. Those verdicts are counted apart, and each goes when its new runs arrive."
        )
    if len(missing):
        yield f"Not run, so with no verdict: {_labels(missing)}."
    for changed, rows in current[current["overridden"] != ""].groupby("overridden"):
        yield f"**{_labels(rows)}: {text.not_the_paper(f'`{changed}`')}.**"
    primary = text.worded(verdicts).query("primary").rename(columns={"statement": "primary claim"})
    primary["verdict"] += primary["study"].map({CURRENT: "", MASKED: " (masked model)", "": ""})
    yield markdown(primary[["primary claim", "experiment", "paper", "ours", "interval", "seeds", "verdict"]])


def _section(
    published: Published, name: str, title: str, verdicts: pd.DataFrame, *more: str
) -> Iterator[str]:
    study = published.study_of(name)
    yield f"### {title}"
    if not study:
        yield "Not run."
        return
    if study == MASKED:
        yield "**From the earlier study of the masked model**, on a fixed count of seeds from 1000."
    rows = text.worded(verdicts)
    rows["shown"] = [
        f"`{row.claim}` {row.statement}" + (f" **({row.marks})**" if row.marks else "")
        for row in rows.itertuples()
    ]
    rows["verdict"] = [
        f"{row.verdict} (leans {row.leans})" if row.leans else f"**{row.verdict}**"
        for row in rows.itertuples()
    ]
    shown = rows[["shown", *more, "ours", "interval", "seeds", "rule", "verdict"]]
    yield markdown(shown.rename(columns={"shown": "claim"}))
    notes = []
    for note, claims in rows[rows["note"] != ""].groupby("note", sort=False)["claim"]:
        subject = "Each claim" if len(claims) == len(rows) else f"`{'`, `'.join(claims)}`"
        notes.append(f"- {subject}: {note}.")
    if notes:
        yield "\n".join(notes)
    if published.figure(name, study).exists():
        yield f"![{title}](figures/{published.figure(name, study).name})"


def blocks(published: Published) -> dict[str, str]:
    """Return the text of the page's blocks of results, by name."""
    experiments: list[str] = []
    controls: list[str] = []
    for name, about in EXPERIMENTS.items():
        verdicts = published.claims[published.claims["experiment"] == about.label]
        experiments += _section(
            published, name, f"{about.label}: {about.title}", verdicts, "section", "paper"
        )
    for name, control in CONTROLS.items():
        verdicts = published.controls[published.controls["experiment"] == name]
        controls += _section(published, name, control.title, verdicts, *["paper"] * (name != LATE_CONTROL))
    parts = {"summary": list(_summary(published)), "verdicts": experiments, "controls": controls}
    return {name: "\n\n".join(paragraphs) for name, paragraphs in parts.items()}
