"""The question of `cwcc find-window`: for each setting, search for the edges and then confirm the advice."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.verdicts import paired_scores
from cwcc.analysis.windows import Scan, scan_edges
from cwcc.search.onsets import CONFIRMATION, SCAN, Finding
from cwcc.search.probes import Probes
from cwcc.search.question import Question
from cwcc.search.rounds import Sweeps, Tables, metric_for
from cwcc.sweep.sweep import Member


class Sides(NamedTuple):
    """Probes and their references, row for row. Both have the probe's onset in the column `probe`."""

    runs: pd.DataFrame
    references: pd.DataFrame


class Answer(NamedTuple):
    """The end of one setting's search: its finding, the runs of its scan, and those on fresh seeds."""

    probes: Probes
    finding: Finding
    scan: Sides
    fresh: Sides | None


class _Untrained(Exception):
    """The search has come to runs that are not in the tables yet."""


class FindWindow(Question):
    """Each round replays the searches on the finished runs, until they come to some that are missing."""

    judges = True

    def __init__(self, settings: list[Probes], thresholds: Thresholds, command: str) -> None:
        super().__init__({})
        self._settings, self._thresholds = settings, thresholds
        self._sweep = replace(settings[0].sweep, command=command)
        self._pair = cache(lambda index, seed, onset: settings[index].pair(seed, onset))
        self._wanted: dict[str, dict[str, Member]] = defaultdict(dict)  # by experiment

    def _answer(self, index: int, tables: Tables) -> Answer:
        """Search for one setting, and note the runs that it reads as wanted. Raises `_Untrained`."""
        probes = self._settings[index]
        metric = metric_for(probes.sweep)

        def sides(experiment: str, seeds: Sequence[int], onsets: Sequence[int]) -> Sides:
            table, frames = tables.get(experiment, pd.DataFrame({"run_id": []})).set_index("run_id"), []
            pairs = [self._pair(index, seed, onset) for onset in onsets for seed in seeds]
            self._wanted[experiment].update({member.spec.run_id: member for pair in pairs for member in pair})
            for side in zip(*pairs, strict=True):
                ids = [member.spec.run_id for member in side]
                if not set(ids) <= set(table.index):
                    raise _Untrained
                runs = classify(table.loc[ids].reset_index(), self._thresholds)
                frames.append(runs.assign(probe=[onset for onset in onsets for _ in seeds]))
            return Sides(*frames)

        def scan(experiment: str, seeds: Sequence[int], onsets: Sequence[int], confidence: float) -> Finding:
            ours, theirs = sides(experiment, seeds, onsets)
            gains = pd.DataFrame()
            for onset, runs in ours.groupby("probe"):
                scores, without = paired_scores(runs, theirs.loc[runs.index], metric)
                gains[onset] = metric.sign * (scores - without)
            whole = Scan({}, f"{probes.moved}.start", gains, ours, theirs)
            return Finding(
                gains, scan_edges(whole, metric, confidence, probes.search.level, self._thresholds)
            )

        finding, fresh = probes.search.run(scan), None
        seeds, onsets = map(list, finding.gains.axes)
        if finding.edges.verdict == "window":
            fresh = sides(CONFIRMATION, probes.fresh_seeds(len(seeds)), [finding.advice()])
        return Answer(probes, finding, sides(SCAN, seeds, onsets), fresh)

    def needs(self, tables: Tables) -> Sweeps:
        """Return the runs that the searches have read so far, and those that they want next."""
        for index in range(len(self._settings)):
            with suppress(_Untrained):
                self._answer(index, tables)
        wanted = self._wanted.items()
        return {
            name: replace(self._sweep, experiment=name, members=(*runs.values(),)) for name, runs in wanted
        }

    def conclude(self, tables: Tables) -> list[Answer]:
        """Return the answer for each setting."""
        return [self._answer(index, tables) for index in range(len(self._settings))]

    def costs(self) -> dict[str, Sweeps]:
        """Return the first round, since the others are not known yet."""
        return {"The first round, which decides the others:": self.needs({})}
