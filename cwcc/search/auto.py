"""`seed=auto` for a user's sweep: the entry points, answers.csv, and what is printed."""

import sys
from collections.abc import Iterator

import pandas as pd

from cwcc.analysis.export import to_aligned, to_csv
from cwcc.analysis.labels import count, describe, listed, short_name, value_text
from cwcc.analysis.load import runs_frame
from cwcc.analysis.results import ANSWERS_FILE
from cwcc.analysis.settings import essential
from cwcc.config.request import Request
from cwcc.search.comparisons import Comparisons
from cwcc.search.looks import Looks
from cwcc.search.margins import ERROR_RATE, MATCH
from cwcc.search.rounds import (
    Launch,
    RoundRunner,
    Sweeps,
    Tables,
    Unfinished,
    Wanted,
    at_seeds,
    by_name,
    in_rounds,
    least_and_most,
)
from cwcc.store.files import read_bytes, write_atomically
from cwcc.sweep.launch import Outcome
from cwcc.sweep.text import printable


def asked_looks(request: Request) -> Looks:
    """Return the looks of a request that has `seed=auto`."""
    assert request.auto
    return Looks(request.auto.looks, request.auto.seed_start)


def comparisons_of(request: Request) -> Comparisons:
    """Return the questions of a request that has `seed=auto`. Raises `InputError` if one has no reference."""
    assert request.auto
    return Comparisons(by_name(request.sweeps), asked_looks(request), request.auto.reference)


def _introduction(comparisons: Comparisons, asked: Looks) -> Iterator[str]:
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


def dry_run_rounds(request: Request) -> str:
    """Return the text of `--dry-run` for a request with `seed=auto`: the least and the most it can cost."""
    comparisons = comparisons_of(request)
    looks = comparisons.looks

    def wanted(seeds: int) -> Wanted:
        return {name: at_seeds(sweep, looks.seeds(seeds)) for name, sweep in comparisons.plan.items()}

    introduction = "\n".join(_introduction(comparisons, asked_looks(request)))
    return f"{introduction}\n\n{least_and_most(request, looks, wanted)}"


def add_seeds(request: Request, launch: Launch | None = None) -> tuple[Outcome, str]:
    """Train a request with `seed=auto` in rounds, and write answers.csv into each sweep's last folder.

    `launch` trains one round; by default it is `run_sweeps` with the request's launcher. Returns the outcome
    of all the rounds, and the table of answers as text, which is empty if a round did not finish.
    """
    comparisons = comparisons_of(request)
    runner = RoundRunner(request, launch, comparisons.looks)
    print(*_introduction(comparisons, asked_looks(request)), sep="\n", file=sys.stderr)

    def train(sweeps: Sweeps) -> Tables:
        seeds = {member.spec.seed for sweep in sweeps.values() for member in sweep.members}
        print(f"The look at {count(len(seeds), 'seed')}:", file=sys.stderr, flush=True)
        return {name: runs_frame(found) for name, found in runner.train(sweeps).items()}

    try:
        *_, tables = in_rounds(comparisons.plan, comparisons.choose, train, {})
    except Unfinished as stop:
        return runner.outcome(stop.status), ""

    outcome, lines = runner.outcome(0), []
    answers = {name: comparisons.answers(name, tables) for name in comparisons.plan}
    for (name, table), directory in zip(answers.items(), outcome.directories, strict=True):
        path, content = directory / ANSWERS_FILE, to_csv(table.drop(columns="note")).encode()
        if read_bytes(path) != content:  # so that a finished sweep needs no write
            write_atomically(path, content)
        lines += [name] * (len(answers) > 1) + [*_readable(table), f"Answers: {path}", ""]
    return outcome, printable("\n".join([*lines, *_explanation(pd.concat(answers.values()))]))
