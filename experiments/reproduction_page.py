"""The verdicts of the reproduction study and the generated parts of its page, from committed tables alone."""

from dataclasses import replace
from pathlib import Path

import jinja2
import pandas as pd

from cwcc.paper.claims import CLAIMS, judge
from cwcc.paper.claims.rules import Direction, equivalent
from cwcc.paper.claims.text import render, with_interval
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.rounds import Tables
from experiments import reproduction_plan as plan
from experiments.pages import write_blocks
from experiments.studies.lab import read_table, write_table
from experiments.studies.study import PAGES, RESULTS

_SCAN = [claim for claim in CLAIMS if claim.experiment == "window_scan"]
# The paper scores the late window as it closes, and the middle one 10,000 steps after. Here both have that.
LATE_CONTROL = [
    replace(
        _SCAN[0],
        name=f"control.{name}",
        statement=statement,
        cells=[{"steps": 30_000}],
        baseline=[{"schedule.start": start, "steps": 20_000}],
        rule=rule,
        paper=float("nan"),
        calibration=False,
    )
    for name, statement, start, rule in (
        ("continuing_helps", "The late window scores higher 10,000 steps later", 15_000, Direction()),
        ("late_matches_middle", "It then matches the window from step 5,000", 5000, equivalent()),
    )
]


def table_path(root: Path, name: str) -> Path:
    """Return the path of one of the study's tables in the project at `root`."""
    return root / RESULTS / "reproduction" / f"{name}.csv"


def read_tables(root: Path) -> Tables:
    """Return the table of runs of each part that has one."""
    return {
        name: read_table(table_path(root, name)) for name in plan.PARTS if table_path(root, name).exists()
    }


def chances(root: Path, experiment: str, table: pd.DataFrame) -> dict[str, float]:
    """Return `second_look_chances`. They are worked out once, and kept in chances.csv."""
    path = table_path(root, "chances")
    kept = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["claim", "chance"])
    if not kept["claim"].str.startswith(f"{EXPERIMENTS[experiment].label}.").any():
        new = plan.second_look_chances(experiment, table)
        if new:
            kept = pd.DataFrame([*kept.to_numpy(), *new.items()], columns=kept.columns)
            write_table(path, kept)
    return dict(kept.to_numpy())


def verdicts(root: Path, tables: Tables) -> pd.DataFrame:
    """Return a verdict on each of the paper's claims. `why_open` allows for the study's plan."""
    rows = judge(tables, looks=dict.fromkeys(tables, plan.LOOKS)).set_index("claim")
    if "headline" in tables:
        row = judge({"window_scan": tables["headline"]}, [plan.RETEST]).iloc[0]
        row["why_open"] = "its new test did not settle it" if row["leans"] else ""
        rows.loc[plan.HEADLINE, row.index.drop(["claim", "primary"])] = row
    elif rows.at[plan.HEADLINE, "why_open"]:
        rows.at[plan.HEADLINE, "why_open"] = "it waits for its new test on 96 fresh seeds"
    for name in tables.keys() & set(plan.ORDER):
        for claim, chance in chances(root, name, tables[name]).items():
            if chance < plan.LEAST_CHANCE and rows.at[claim, "why_open"].startswith("it waits"):
                rows.at[claim, "why_open"] = f"its second look is skipped, at a chance of {chance:.0%}"
    if plan.capped(tables):
        rows["why_open"] = rows["why_open"].str.replace("it waits for", "the cap came before")
    return rows.reset_index()


def publish(root: Path) -> None:
    """Rewrite claims.csv and the page from the committed tables."""
    tables = read_tables(root)
    claims = verdicts(root, tables)
    write_table(table_path(root, "claims"), claims.round(4))
    blocks = {
        label: render(rows.assign(why_open=""), "claims.md") for label, rows in claims.groupby("experiment")
    }
    for name in plan.CONTROLS:
        asked = LATE_CONTROL if name == "late_continued" else _SCAN
        blocks[name] = render(judge({"window_scan": tables.get(name, pd.DataFrame())}, asked), "claims.md")
    template = jinja2.Template(
        Path(__file__).with_name("reproduction_summary.md").read_text("utf-8"), trim_blocks=True
    )
    for block in ("summary", "open"):
        blocks[block] = template.render(
            block=block, claims=claims, spent=plan.spent(tables), with_interval=with_interval
        )
    write_blocks(root / PAGES / "reproduction.md", blocks)
