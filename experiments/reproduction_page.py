"""The verdicts of the reproduction study and the generated parts of its page, from committed tables alone."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pandas as pd

from cwcc.paper.claims import CLAIMS, judge, text
from cwcc.paper.claims.catalogue import LATE_CONTROL, LATE_CONTROL_CLAIMS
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
CAPPED = "the cap came before its look"  # takes the place of `WAITING` once the study has reached its cap


class Published:
    """The study's committed files in the project at `root`. Each is read once."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def table(self, name: str) -> Path:
        """Return the path of the table of an experiment or control."""
        return self._root / TABLES / f"{name}.csv"

    def figure(self, name: str) -> Path:
        """Return the path of the figure of an experiment or control."""
        return (self._root / PAGE).parent / "figures" / f"reproduction_{name}.png"

    @cached_property
    def tables(self) -> Tables:
        """The tables of runs, by experiment or control."""
        return {name: read_table(self.table(name)) for name in PARTS if self.table(name).exists()}

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A verdict on each of the paper's claims."""
        verdicts = judge(self.tables, looks=dict.fromkeys(self.tables, LOOKS))
        if spent(self.tables).capped:
            verdicts["why_open"] = verdicts["why_open"].str.replace(WAITING, CAPPED)
        return verdicts

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The verdicts under each control. A control has one fixed count of seeds, and so no looks."""
        parts = []
        for name in CONTROLS:
            scan = [claim for claim in CLAIMS if claim.experiment == "window_scan"]
            claims = LATE_CONTROL_CLAIMS if name == LATE_CONTROL else scan
            verdicts = judge({claims[0].experiment: self.tables.get(name, pd.DataFrame())}, claims)
            parts.append(verdicts.assign(experiment=name))
        return pd.concat(parts, ignore_index=True)

    def verdict_files(self) -> dict[str, pd.DataFrame]:
        """Return the contents of claims.csv and controls.csv, by the stems of those names."""
        return {"claims": self.claims.round(4), "controls": self.controls.round(4)}


def _state(judged: pd.DataFrame, cost: Cost) -> str:
    waiting = judged[judged["why_open"].str.startswith((WAITING, CAPPED))]
    count = len(CLAIMS) - len(judged) + len(waiting)
    if not count:
        return "It is finished."
    if cost.capped:
        state = f"It reached its cap while {count} claims still needed more seeds."
    else:
        state = f"It is not finished: {count} claims wait for more runs."
    unseen = waiting[waiting["why_open"].str.endswith(f" {LOOKS.counts[0]} seeds")]
    if len(unseen):
        state += (
            f" The claims of {', '.join(unseen['experiment'].unique())} have not had their first look, at "
            f"{LOOKS.counts[0]} seeds, so they are inconclusive whatever their estimates."
        )
    return state


def _progress(judged: pd.DataFrame, cost: Cost) -> Iterator[str]:
    held, failed = (judged[judged["verdict"] == verdict] for verdict in (REPRODUCED, NOT_REPRODUCED))
    yield (
        f"**The study has settled {len(held) + len(failed)} of the paper's {len(CLAIMS)} claims: "
        f"{len(held)} reproduced and {len(failed)} not reproduced.** {_state(judged, cost)}"
    )
    independent = [verdicts[~verdicts["calibration"]] for verdicts in (judged, held, failed)]
    yield (
        "Most of the claims are about values that helped to choose our readings, "
        "so they are no independent test. "
        "Of the other {}, {} are reproduced and {} not reproduced.".format(*map(len, independent))
    )
    yield (
        f"The study has cost {cost.anchor_steps / 1e6:.1f} million anchor steps and {cost.cpu_hours:.1f} "
        f"CPU-hours. No round begins after {MOST_ANCHOR_STEPS / 1e6:g} million or {MOST_CPU_HOURS:g} hours."
    )
    if len(failed):
        yield "These claims fail:"
        yield "\n".join(f"- `{row.claim}` {row.statement}." for row in failed.itertuples())


def _summary(published: Published) -> Iterator[str]:
    verdicts = published.claims
    yield from _progress(text.was_run(verdicts), spent(published.tables))
    if missing := text.not_run(verdicts):
        yield f"Not run, so with no verdict: {', '.join(missing)}."
    for changed, rows in verdicts[verdicts["overridden"] != ""].groupby("overridden"):
        yield f"**{', '.join(rows['experiment'].unique())}: {text.not_the_paper(f'`{changed}`')}.**"
    primary = text.worded(verdicts).query("primary").rename(columns={"statement": "primary claim"})
    yield markdown(primary[["primary claim", "experiment", "paper", "ours", "interval", "seeds", "verdict"]])


def _section(
    published: Published, name: str, title: str, verdicts: pd.DataFrame, *more: str
) -> Iterator[str]:
    yield f"### {title}"
    if name not in published.tables:
        yield "Not run."
        return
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
    if published.figure(name).exists():
        yield f"![{title}](figures/{published.figure(name).name})"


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
