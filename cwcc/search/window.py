"""The question of `cwcc find-window`: for each setting, search for the edges and then confirm the advice."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import pandas as pd

from cwcc.analysis.load import runs_frame
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.verdicts import compare, paired_scores
from cwcc.analysis.windows import Scan, scan_edges
from cwcc.search.answer import Answer, Confirmation
from cwcc.search.onsets import CONFIRMATION, SCAN, Finding
from cwcc.search.probes import Probes
from cwcc.search.question import Question, finished
from cwcc.search.rounds import Sweeps, Tables, metric_for
from cwcc.store import Store
from cwcc.sweep.sweep import Member, Sweep


class _Untrained(Exception):
    """The search has come to runs that are not in the tables yet."""


class FindWindow(Question):
    """Each round replays the searches on the finished runs, until they come to some that are missing.

    `level` is the share of the plateau that marks an edge, and `thresholds` say which runs reason.
    """

    def __init__(self, settings: list[Probes], level: float, thresholds: Thresholds, command: str) -> None:
        super().__init__({})
        self._settings, self._level, self._thresholds, self._command = settings, level, thresholds, command
        self._pair = cache(lambda index, seed, onset: settings[index].pair(seed, onset))

    def _answer(self, index: int, tables: Tables, wanted: dict[str, dict[str, Member]]) -> Answer:
        """Search for one setting, and add the runs that it reads to `wanted`. Raises `_Untrained`."""
        probes = self._settings[index]
        metric, search = metric_for(probes.sweep), probes.search

        def runs(experiment: str, seeds: Sequence[int], onsets: Sequence[int]) -> list[pd.DataFrame]:
            """Return the probes and their references, each with the probe's onset in the column `probe`."""
            pairs = [self._pair(index, seed, onset) for onset in onsets for seed in seeds]
            members = {member.spec.run_id: member for pair in pairs for member in pair}
            wanted[experiment].update(members)
            if experiment not in tables or not set(tables[experiment]["run_id"]) >= members.keys():
                raise _Untrained
            table = tables[experiment].set_index("run_id")
            column = [onset for onset in onsets for _ in seeds]
            sides = ([member.spec.run_id for member in side] for side in zip(*pairs, strict=True))
            return [table.loc[side].reset_index().assign(probe=column) for side in sides]

        def scan(experiment: str, seeds: Sequence[int], onsets: Sequence[int], confidence: float) -> Finding:
            ours, theirs = runs(experiment, seeds, onsets)
            gains = pd.DataFrame()
            for onset in onsets:
                here = ours["probe"] == onset
                scores, without = paired_scores(ours[here], theirs[here], metric)
                gains[onset] = metric.sign * (scores - without)
            whole = Scan({}, f"{probes.moved}.start", gains, ours, theirs)
            return Finding(gains, scan_edges(whole, metric, confidence, self._level, self._thresholds))

        finding, check = search.run(scan), None
        if finding.edges.verdict == "window":
            seeds = probes.fresh_seeds(len(finding.gains))
            ours, theirs = runs(CONFIRMATION, seeds, [finding.advice()])
            check = Confirmation(ours, theirs, compare(ours, theirs, metric, search.confidence))
        ours, theirs = runs(SCAN, list(finding.gains.index), list(finding.gains.columns))
        return Answer(probes, finding, ours, theirs, check, self._level, self._thresholds)

    def needs(self, tables: Tables) -> Sweeps:
        """Return the runs that the searches have read so far, and those that they want next."""
        wanted: dict[str, dict[str, Member]] = defaultdict(dict)
        for index in range(len(self._settings)):
            with suppress(_Untrained):
                self._answer(index, tables, wanted)
        asked = replace(self._settings[0].sweep, command=self._command)
        return {
            name: replace(asked, experiment=name, members=tuple(members.values()))
            for name, members in wanted.items()
        }

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        """Return the frame of `load_runs` for `sweep`."""
        return runs_frame(finished(store, sweep))

    def conclude(self, tables: Tables) -> list[Answer]:
        """Return the answer for each setting."""
        return [self._answer(index, tables, defaultdict(dict)) for index in range(len(self._settings))]

    def costs(self) -> dict[str, Sweeps]:
        """Return the first round, since the others are not known yet."""
        return {"The first round, which decides the others:": self.needs({})}
