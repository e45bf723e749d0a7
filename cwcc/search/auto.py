"""`seed=auto`: add seeds until each setting is better than its reference, worse, or no different."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import to_aligned, to_csv
from cwcc.analysis.labels import describe, short_name
from cwcc.analysis.references import Pair, pairs
from cwcc.analysis.results import ANSWERS_FILE
from cwcc.analysis.settings import essential, setting_columns
from cwcc.analysis.verdicts import ERROR_RATE, UNSETTLED, Comparison, can_settle, compare
from cwcc.config.request import Request
from cwcc.errors import InputError
from cwcc.search.looks import Looks
from cwcc.search.question import Question, ask
from cwcc.search.rounds import Sweeps, Tables, at_seeds, by_name, metric_for, only, settings_frame
from cwcc.store.files import read_bytes, write_atomically
from cwcc.sweep.launch import Outcome
from cwcc.sweep.text import printable


class Look(Comparison):
    """One look at one question."""

    @property
    def settled(self) -> bool:
        """Whether to stop. More seeds do not help where there is no verdict, as when no run fits."""
        return self.verdict != UNSETTLED


class Comparisons(Question):
    """The questions of a request with `seed=auto`: one for each setting that is no reference.

    They share one error rate equally, so that all the answers hold at once.
    """

    judges = True
    looks: Looks

    def __init__(self, request: Request) -> None:
        assert request.auto
        super().__init__(by_name(request.sweeps), Looks.of(request))
        self.reference = request.auto.reference or "none"
        self.pairs = {
            name: list(pairs(settings_frame(sweep), request.auto.reference))
            for name, sweep in self.plan.items()
        }
        if not all(self.pairs.values()):
            raise InputError("seed=auto has nothing to compare with its reference; try schedule=none,window")
        every = [pair for each in self.pairs.values() for pair in each]
        for pair in every:
            if len(pair.references) < len(pair.runs):
                raise InputError(f"seed=auto has no reference for ({describe(pair.settings)}); add one")
        self.error_rate = ERROR_RATE / len(every)
        # A look that is too small passes its share on. That is sound, as no result has a part in the choice.
        metric = metric_for(request.sweeps[0])
        for seeds in self.looks.counts[:-1]:
            if not can_settle(seeds, metric, self.looks.confidence(self.error_rate)):
                self.looks = replace(self.looks, counts=self.looks.counts[1:])

    def _run_ids(self, pair: Pair, seeds: int) -> list[pd.Series]:
        sides = pair.runs, pair.references
        return [side["run_id"][side["seed"].isin(self.looks.seeds(seeds))] for side in sides]

    def _follow(self, name: str, tables: Tables) -> Iterator[tuple[Pair, Look | None, int | None]]:
        runs, metric = tables[name].set_index("run_id"), metric_for(self.plan[name])

        def look(pair: Pair, seeds: int) -> Look | None:
            ours, theirs = self._run_ids(pair, seeds)
            if not {*ours, *theirs} <= set(runs.index):
                return None
            confidence = self.looks.confidence(self.error_rate)
            return Look(*compare(runs.loc[ours], runs.loc[theirs], metric, confidence))

        for pair in self.pairs[name]:
            yield pair, *self.looks.follow(partial(look, pair))

    def needs(self, tables: Tables) -> Sweeps:
        """Return all the runs of the first look, and those of each later look that a question came to."""
        first = self.looks.seeds(self.looks.counts[0])
        wanted = {name: at_seeds(sweep, first) for name, sweep in self.plan.items()}
        for name, table in tables.items():
            for pair, _, seeds in self._follow(name, tables):
                wanted[name].update(table["run_id"], *self._run_ids(pair, seeds or 0))
        return {name: only(sweep, wanted[name]) for name, sweep in self.plan.items()}

    def answers(self, name: str, tables: Tables) -> pd.DataFrame:
        """Return a row for each question of the sweep `name` that has had a look, as answers.csv has it."""
        metric = metric_for(self.plan[name])
        return pd.DataFrame(
            {
                "arm": pair.runs["arm"].iloc[0],
                **pair.settings,
                "reference": self.reference,
                **dict(zip(["difference", "low", "high", "seeds"], last, strict=False)),
                "answer": last.verdict if last.settled else f"unsettled at {last.seeds} seeds",
                "metric": metric.name,
                "margin": metric.margin,
                "looks": str(list(self.looks.counts)),
                "note": last.note,
            }
            for pair, last, _ in self._follow(name, tables)
            if last
        )

    def conclude(self, tables: Tables) -> list[pd.DataFrame]:
        """Return the answers of each sweep."""
        return [self.answers(name, tables) for name in self.plan]


def _save(path: Path, answers: pd.DataFrame) -> None:
    """Add `answers` to the file. Other references and looks may have ended on the same runs."""
    before, tables = read_bytes(path) or b"", []
    for content in (before, to_csv(answers).encode()):
        with suppress(ValueError):  # it holds no table
            tables.append(pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False))
    both = pd.concat(tables).fillna({"note": "an older answer, whose difference is a median"})
    after = both.fillna("").drop_duplicates().to_csv(index=False).encode()
    if after != before:  # so that a finished sweep needs no write
        write_atomically(path, after)


def _readable(answers: pd.DataFrame) -> Iterator[str]:
    """The table has only the settings that tell its rows apart."""
    settings = essential(answers, ["arm", *setting_columns(answers.columns)])
    table = answers[[*settings, "reference", "difference", "low", "high", "seeds", "answer"]]
    yield to_aligned(table.dropna(axis=1, how="all").rename(columns=short_name))
    for _, row in answers[answers["note"] != ""].iterrows():
        yield ": ".join(filter(None, ["note", describe(row[settings].to_dict()), row["note"]]))
    yield (
        f"The difference is the mean over seeds of a setting's {answers['metric'][0]} less its reference's. "
        f"All the intervals hold at once with {1 - ERROR_RATE:.0%} confidence."
    )


def add_seeds(request: Request) -> tuple[Outcome | None, str]:
    """Train a request with `seed=auto`, and write answers.csv into each sweep's last folder.

    Returns how the training ended, and the answers as text, which is empty if a round did not finish.
    """
    question = Comparisons(request)
    notice = f"seed=auto: of the looks, {list(question.looks.counts)} are used; a smaller one settles nothing"
    if question.looks != Looks.of(request):
        request.notices.append(notice)
    outcome, answers = ask(request, question)
    lines = []
    if outcome and answers:
        for table, directory in zip(answers, outcome.directories, strict=True):
            _save(directory / ANSWERS_FILE, table)
            lines += [*_readable(table), f"Answers: {directory / ANSWERS_FILE}"]
    return outcome, printable("\n".join(lines))
