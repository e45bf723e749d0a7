"""`seed=auto`: add seeds until each setting is better than its reference, worse, or no different."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.export import to_aligned, to_csv
from cwcc.analysis.labels import count, describe, listed, short_name, value_text
from cwcc.analysis.load import runs_frame
from cwcc.analysis.metric import Metric
from cwcc.analysis.references import pairs
from cwcc.analysis.results import ANSWERS_FILE
from cwcc.analysis.settings import essential
from cwcc.analysis.verdicts import ERROR_RATE, UNSETTLED, Comparison, can_settle, compare
from cwcc.config.request import Request
from cwcc.errors import InputError
from cwcc.search.looks import Looks
from cwcc.search.question import Question, ask, finished
from cwcc.search.rounds import Sweeps, Tables, at_seeds, by_name, metric_for, only, settings_frame
from cwcc.store import Store
from cwcc.store.files import read_bytes, write_atomically
from cwcc.sweep.launch import Outcome
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import printable


class Pair(NamedTuple):
    """A setting and its reference, each as the ids of its runs in order of seed."""

    settings: dict[str, object]
    metric: Metric
    runs: list[str]
    references: list[str]


class Look(Comparison):
    """One look at one question."""

    @property
    def settled(self) -> bool:
        """Whether to stop. More seeds do not help where there is no verdict, as when no run fits."""
        return self.verdict != UNSETTLED


def _pairs(sweep: Sweep, reference: str | None) -> Iterator[Pair]:
    metric = metric_for(sweep)
    for settings, runs, references in pairs(settings_frame(sweep), reference):
        if set(runs["seed"]) - set(references["seed"]):
            raise InputError(
                f"seed=auto has no reference for ({describe(settings)}): add one, as in "
                "schedule=none,window or intervention=none,lr, or give reference=ARM"
            )
        ids = (list(side.sort_values("seed")["run_id"]) for side in (runs, references))
        yield Pair({"arm": runs["arm"].iloc[0]} | settings, metric, *ids)


class Comparisons(Question):
    """The questions of a request with `seed=auto`: one for each setting that is no reference.

    They share one error rate equally, so that all the answers hold at once.
    """

    looks: Looks

    def __init__(self, request: Request) -> None:
        assert request.auto
        super().__init__(by_name(request.sweeps), Looks.of(request))
        self.reference = request.auto.reference
        self.pairs = {name: list(_pairs(sweep, self.reference)) for name, sweep in self.plan.items()}
        every = [pair for each in self.pairs.values() for pair in each]
        if not every:
            raise InputError("seed=auto has nothing to compare with its reference; try schedule=none,window")
        self.error_rate = ERROR_RATE / len(every)
        self.notices = [f"seed=auto: {count(len(every), 'question')}"]
        # A look that is left out passes its share on. That is sound, as no result has a part in the choice.
        while not can_settle(self.looks.counts[0], every[0].metric, self.looks.confidence(self.error_rate)):
            first, *others = self.looks.counts
            self.notices.append(f"note: {count(first, 'seed')} cannot settle any question")
            if not others:
                break
            self.looks = replace(self.looks, counts=tuple(others))

    def _look(self, pair: Pair, runs: pd.DataFrame, seeds: int) -> Look | None:
        sides = pair.runs[:seeds], pair.references[:seeds]
        if not {*sides[0], *sides[1]} <= set(runs.index):
            return None
        confidence = self.looks.confidence(self.error_rate)
        return Look(*compare(runs.loc[sides[0]], runs.loc[sides[1]], pair.metric, confidence))

    def _follow(self, name: str, tables: Tables) -> Iterator[tuple[Pair, Look | None, int | None]]:
        runs = tables[name].drop_duplicates("run_id").set_index("run_id")
        for pair in self.pairs[name]:
            yield pair, *self.looks.follow(partial(self._look, pair, runs))

    def needs(self, tables: Tables) -> Sweeps:
        """Return all the runs of the first look, and those of each later look that a question came to."""
        needed = {}
        for name, sweep in self.plan.items():
            wanted = at_seeds(sweep, self.looks.seeds(self.looks.counts[0]))
            if name in tables:
                wanted.update(tables[name]["run_id"])
                for pair, _, seeds in self._follow(name, tables):
                    if seeds:
                        wanted.update(pair.runs[:seeds], pair.references[:seeds])
            needed[name] = only(sweep, wanted)
        return needed

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        """Return the frame of `load_runs` for `sweep`."""
        return runs_frame(finished(store, sweep))

    def answers(self, name: str, tables: Tables) -> pd.DataFrame:
        """Return a row for each question of the sweep `name` that has had a look, as answers.csv has it."""
        return pd.DataFrame(self._row(pair, last) for pair, last, _ in self._follow(name, tables) if last)

    def _row(self, pair: Pair, last: Look) -> dict[str, object]:
        return pair.settings | {
            "reference": self.reference or "none",
            "difference": last.difference,
            "low": last.low,
            "high": last.high,
            "seeds": last.seeds,
            "answer": last.verdict if last.settled else f"unsettled at {last.seeds} seeds",
            "metric": pair.metric.name,
            "margin": pair.metric.margin,
            "looks": str(list(self.looks.counts)),
            "note": last.note,
        }

    def conclude(self, tables: Tables) -> list[pd.DataFrame]:
        """Return the answers of each sweep."""
        return [self.answers(name, tables) for name in self.plan]


def _save(path: Path, answers: pd.DataFrame) -> None:
    """Add `answers` to the file. Other references and looks may have ended on the same runs."""
    before = read_bytes(path)
    tables = []
    for content in filter(None, [before, to_csv(answers).encode()]):
        with suppress(ValueError):  # what is no table any more is replaced
            tables.append(pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False))
    after = pd.concat(tables).fillna("").drop_duplicates().to_csv(index=False).encode()
    if after != before:  # so that a finished sweep needs no write
        write_atomically(path, after)


def _readable(answers: pd.DataFrame) -> Iterator[str]:
    """The table has only the settings that tell its rows apart. Each note follows it once."""
    settings = answers.loc[:, :"reference"].drop(columns="reference").dropna(axis=1, how="all")
    shown = essential(answers, list(settings)) or list(settings)[:1]
    table = pd.DataFrame({short_name(key): [value_text(x, key) for x in answers[key]] for key in shown})
    table[["reference", "difference"]] = answers[["reference", "difference"]]
    table["interval"] = [f"[{row.low:.2f}, {row.high:.2f}]" for row in answers.itertuples()]
    yield to_aligned(table.join(answers[["seeds", "answer"]]))
    for note, rows in answers[answers["note"] != ""].groupby("note", sort=False):
        names = [f"({describe(row)})" for row in rows[shown].to_dict("records")]
        yield f"note: {listed(names, most=3)}: {note}"
    metric, margin = answers.loc[0, ["metric", "margin"]]
    yield f"The difference is the mean over seeds of a setting's {metric} less its reference's."
    yield f"All the intervals hold at once with {1 - ERROR_RATE:.0%} confidence, allowing for the looks."
    yield f'"No different" means within {margin:g}.' if margin else '"No different" needs a margin=.'


def add_seeds(request: Request) -> tuple[Outcome | None, str]:
    """Train a request with `seed=auto`, and write answers.csv into each sweep's last folder.

    Returns how the training ended, and the answers as text, which is empty if a round did not finish.
    """
    question = Comparisons(request)
    outcome, answers = ask(replace(request, notices=[*request.notices, *question.notices]), question)
    if outcome is None or answers is None:
        return outcome, ""
    paragraphs = []
    for table, directory in zip(answers, outcome.directories, strict=True):
        if len(table):
            _save(directory / ANSWERS_FILE, table)
            paragraphs.append("\n".join([*_readable(table), f"Answers: {directory / ANSWERS_FILE}"]))
    return outcome, printable("\n\n".join(paragraphs))
