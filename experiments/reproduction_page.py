"""The study's verdicts and the generated parts of docs/findings/reproduction.md, from the published tables alone."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import to_csv
from cwcc.paper.claims import CLAIMS, judge
from cwcc.paper.claims import text as wording
from cwcc.paper.claims.catalogue import LATE_CONTROL, LATE_CONTROL_CLAIMS
from cwcc.paper.claims.figures import FIGURES
from cwcc.paper.claims.verdicts import overridden
from cwcc.paper.values import EXPERIMENTS
from cwcc.store.files import write_atomically
from experiments.pages import markdown, write_blocks
from experiments.reproduction_cost import compare

AS_PRINTED = "as_printed"
BLOCKS = ("summary", "verdicts", "controls", "cost")

Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Places:
    root: Path

    @property
    def page(self) -> Path:
        return self.root / "docs" / "findings" / "reproduction.md"

    @property
    def speed(self) -> Path:
        return self.root / "experiments" / "results" / "speed.csv"

    def table(self, name: str) -> Path:
        return self.root / "experiments" / "results" / "reproduction" / f"{name}.csv"

    def figure(self, name: str) -> Path:
        return self.root / "docs" / "findings" / "figures" / f"reproduction_{FIGURES.get(name, name)}.png"

    def tables(self) -> dict[str, pd.DataFrame]:
        present = (name for name in (*EXPERIMENTS, AS_PRINTED, LATE_CONTROL) if self.table(name).exists())
        return {name: pd.read_csv(self.table(name), dtype={"run_id": str}) for name in present}


def _claims_table(verdicts: pd.DataFrame, *more: str) -> Iterator[str]:
    rows = wording.worded(verdicts)
    rows["claim"] = [
        f"`{row.claim}` {row.statement}" + (f" **({row.marks})**" if row.marks else "")
        for row in rows.itertuples()
    ]
    rows["verdict"] = [
        f"{row.verdict} (leans {row.leans})" if row.leans else f"**{row.verdict}**"
        for row in rows.itertuples()
    ]
    yield markdown(rows[["claim", *more, "ours", "interval", "seeds", "rule", "verdict"]])
    noted = verdicts[verdicts["note"] != ""]
    if len(noted):
        yield "\n".join(f"- `{row.claim}`: {row.note}." for row in noted.itertuples())


def _picture(places: Places, name: str, title: str) -> Iterator[str]:
    if places.figure(name).exists():
        yield f"![{title}](figures/{places.figure(name).name})"


def _summary(verdicts: pd.DataFrame) -> Iterator[str]:
    ran, missing = wording.was_run(verdicts), wording.not_run(verdicts)
    if ran.empty:
        yield f"No experiment has been run yet, so none of the {len(verdicts)} claims has a verdict."
        return
    seeds = ran.groupby("experiment", sort=False)["seeds"].max()
    done = ", ".join(f"{label} ({count})" for label, count in seeds.items())
    yield f"Experiments, with their seeds: {done}. Of their {len(ran)} claims: {wording.tally(ran)}."
    if missing:
        yield f"**Not run: {', '.join(missing)}.** Their {len(verdicts) - len(ran)} claims have no verdict."
    for changed, rows in ran[ran["overridden"] != ""].groupby("overridden"):
        yield f"**{', '.join(rows['experiment'].unique())}: {wording.not_the_paper(f'`{changed}`')}.**"
    primary = wording.worded(verdicts).query("primary").rename(columns={"statement": "primary claim"})
    primary["verdict"] = primary["verdict"].mask(primary["note"] == "not run", "not run")
    yield markdown(primary[["primary claim", "experiment", "paper", "ours", "interval", "seeds", "verdict"]])


def _verdicts(places: Places, tables: Tables, verdicts: pd.DataFrame) -> Iterator[str]:
    # E6 and E7 share a figure, which follows the later of them.
    last_to_show = {FIGURES[name]: name for name in EXPERIMENTS if name in tables}
    for name, about in EXPERIMENTS.items():
        if name in tables:
            yield f"### {about.label}: {about.title}"
            if changed := overridden(tables[name]):
                yield f"**{wording.not_the_paper(f'`{changed}`')}.**"
            yield from _claims_table(verdicts[verdicts["experiment"] == about.label], "section", "paper")
            if name in last_to_show.values():
                yield from _picture(places, name, f"{about.label}: {about.title}")
    if missing := wording.not_run(verdicts):
        yield f"Not run, so with no verdict and no figure: {', '.join(missing)}."


def control_verdicts(tables: Tables) -> pd.DataFrame:
    scan = [claim for claim in CLAIMS if claim.experiment == "window_scan"]
    printed = judge({"window_scan": tables[AS_PRINTED]} if AS_PRINTED in tables else {}, scan)
    both = [tables[name] for name in ("window_scan", LATE_CONTROL) if name in tables]
    late = judge({LATE_CONTROL: pd.concat(both)} if LATE_CONTROL in tables else {}, LATE_CONTROL_CLAIMS)
    return pd.concat([printed.assign(experiment=AS_PRINTED), late], ignore_index=True)


def _controls(places: Places, tables: Tables, verdicts: pd.DataFrame) -> Iterator[str]:
    titles = {AS_PRINTED: "E2a under Algorithm 1 as printed", LATE_CONTROL: "The late window, continued"}
    for name, title in titles.items():
        yield f"### {title}"
        if name in tables:
            columns = ["paper"] if name == AS_PRINTED else []
            yield from _claims_table(verdicts[verdicts["experiment"] == name], *columns)
            yield from _picture(places, name, title)
        else:
            yield "Not run."


def results(places: Places) -> tuple[dict[str, str], dict[str, pd.DataFrame]]:
    """The page's blocks of results, and the tables of verdicts by the names of their files."""
    tables = places.tables()
    verdicts, controls = judge(tables), control_verdicts(tables)
    blocks = {
        "summary": _summary(verdicts),
        "verdicts": _verdicts(places, tables, verdicts),
        "controls": _controls(places, tables, controls),
    }
    files = {"claims": verdicts.round(4), "controls": controls.round(4)}
    return {name: "\n\n".join(parts) for name, parts in blocks.items()}, files


def _cost(places: Places) -> str:
    tables = {name: table for name, table in places.tables().items() if name in EXPERIMENTS}
    tables = {name: table for name, table in tables.items() if not overridden(table)}
    rows = compare(tables, pd.read_csv(places.speed)) if places.speed.exists() else pd.DataFrame()
    return markdown(rows) if len(rows) else "Not measured: it needs `experiments/results/speed.csv`."


def rewrite(places: Places) -> str:
    """Bring claims.csv, controls.csv and the page up to date with the tables. Returns a summary to print."""
    blocks, files = results(places)
    blocks["cost"] = _cost(places)
    for name, table in files.items():
        places.table(name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(places.table(name), to_csv(table).encode())
    write_blocks(places.page, blocks)
    return f"{blocks['summary']}\n\n{blocks['cost']}"
