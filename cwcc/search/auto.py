"""`seed=auto` for a user's sweep: the entry points, answers.csv, and what is printed."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from cwcc.analysis.export import to_aligned, to_csv
from cwcc.analysis.labels import count, describe, listed, short_name, value_text
from cwcc.analysis.load import runs_frame
from cwcc.analysis.results import ANSWERS_FILE
from cwcc.analysis.settings import essential
from cwcc.config.request import Request
from cwcc.search.comparisons import Comparisons as Pairs
from cwcc.search.looks import Looks
from cwcc.search.margins import ERROR_RATE, MATCH
from cwcc.search.question import Question, ask, finished
from cwcc.search.rounds import Sweeps, Tables, by_name, only
from cwcc.store import Store
from cwcc.store.files import read_bytes, write_atomically
from cwcc.sweep.launch import Outcome
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import printable


def asked_looks(request: Request) -> Looks:
    """Return the looks of a request that has `seed=auto`."""
    assert request.auto
    return Looks(request.auto.looks, request.auto.seed_start)


def comparisons_of(request: Request) -> Pairs:
    """Return the questions of a request that has `seed=auto`. Raises `InputError` if one has no reference."""
    assert request.auto
    return Pairs(by_name(request.sweeps), asked_looks(request), request.auto.reference)


def _introduction(comparisons: Pairs, asked: Looks) -> Iterator[str]:
    looks, rate, questions = comparisons.looks, comparisons.error_rate, count(comparisons.count, "question")
    for skipped in asked.counts[: -len(looks.counts)]:
        yield f"note: {count(skipped, 'seed')} cannot settle any of {questions}, so that look is left out"
    needed = {seeds: looks.must_agree(seeds, rate) for seeds in looks.counts}
    if all(needed.values()):
        shares = listed([f"{agreeing} of {seeds}" for seeds, agreeing in needed.items()])
        yield f"seed=auto: {questions}. One is settled if enough seeds differ the same way: {shares}."
    else:
        enough = next(seeds for seeds in range(1, 99) if Looks((seeds,)).must_agree(seeds, rate))
        yield f"warning: no look is large enough to settle {questions}; give looks=[{enough}] or more"


def _readable(answers: pd.DataFrame) -> Iterator[str]:
    """The table has only the settings that tell its rows apart. Each note follows it once."""
    settings = answers.loc[:, :"reference"].drop(columns="reference").dropna(axis=1, how="all")
    shown = essential(answers, list(settings)) or list(settings)[:1]
    columns = {short_name(key): [value_text(value, key) for value in answers[key]] for key in shown}
    ends = [f"[{row.low:.2f}, {row.high:.2f}]" for row in answers.itertuples()]
    results = answers[["reference", "difference"]].assign(interval=ends).join(answers[["seeds", "answer"]])
    yield to_aligned(pd.DataFrame(columns, index=answers.index).join(results))
    for note, rows in answers[answers["note"] != ""].groupby("note", sort=False):
        names = [f"({describe(row)})" for row in rows[shown].to_dict("records")]
        yield f"warning: {listed(names, most=3)}: {note}"


def _explanation(answers: pd.DataFrame) -> Iterator[str]:
    yield (
        "The difference is the median over seeds of a setting's OOD accuracy less its reference's. "
        f'"No different" means within {MATCH}.'
    )
    yield f"All the intervals hold at once with {1 - ERROR_RATE:.0%} confidence, allowing for the looks."
    if answers["answer"].str.startswith("unsettled").any():
        yield "An unsettled difference is near a margin, or varies too much between seeds to tell."


class Comparisons(Question):
    """The questions of a request with `seed=auto`. Raises `InputError` if a setting has no reference."""

    def __init__(self, request: Request) -> None:
        self._inner = comparisons_of(request)
        super().__init__(self._inner.plan, self._inner.looks)
        self.notices = list(_introduction(self._inner, asked_looks(request)))
        self.answers = self._inner.answers

    def needs(self, tables: Tables) -> Sweeps:
        """Return all the runs of the first look, and those of every later look that a question came to."""
        wanted = self._inner.choose(tables)
        for name, table in tables.items():
            wanted[name].update(table["run_id"])
        return {name: only(sweep, wanted[name]) for name, sweep in self.plan.items()}

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        """Return the frame of `load_runs` for `sweep`."""
        return runs_frame(finished(store, sweep))

    def conclude(self, tables: Tables) -> list[pd.DataFrame]:
        """Return the answers of each sweep."""
        return [self.answers(name, tables) for name in self.plan]


def add_seeds(request: Request) -> tuple[Outcome | None, str]:
    """Train a request with `seed=auto`, and write answers.csv into each sweep's last folder.

    Returns how the training ended, and the answers as text, which is empty if a round did not finish.
    """
    question = Comparisons(request)
    outcome, answers = ask(replace(request, notices=[*request.notices, *question.notices]), question)
    if outcome is None or answers is None:
        return outcome, ""
    lines = []
    for name, table, directory in zip(question.plan, answers, outcome.directories, strict=True):
        path, content = directory / ANSWERS_FILE, to_csv(table.drop(columns="note")).encode()
        if read_bytes(path) != content:  # so that a finished sweep needs no write
            write_atomically(path, content)
        if len(answers) > 1:
            lines.append(name)
        lines += [*_readable(table), f"Answers: {path}", ""]
    return outcome, printable("\n".join([*lines, *_explanation(pd.concat(answers))]))
