"""The search's real runs. Each round is a sweep, and each run is scored on one part of the held-out data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cwcc.analysis.chance import chance_level
from cwcc.analysis.outcomes import classify
from cwcc.analysis.selection import Found
from cwcc.engines.metrics import exact_match
from cwcc.engines.trainer import Trainer
from cwcc.search.edges import Probe
from cwcc.search.held_out import split_held_out
from cwcc.search.rounds import Launch, RoundRunner
from cwcc.search.window_question import Question
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.sweep.sweep import Member, Sweep
from cwcc.tasks import Dataset, Examples


class Probes:
    """Trains the probes of `question`, and says which of them reason.

    `command` is recorded with each round, and `launch` replaces the plain call of `run_sweeps`.
    """

    def __init__(self, question: Question, command: str, launch: Launch | None = None) -> None:
        self._question, self._command = question, command
        self._runner = RoundRunner(question.request, launch)
        self.outcomes: Counter[str] = Counter()  # of the probes that have a window
        self.baseline_outcomes: Counter[str] = Counter()  # of those that have none

    @property
    def steps_trained(self) -> int:
        """The steps that have been trained for all the probes so far."""
        return self._runner.steps_trained

    def search(self, probes: Sequence[Probe]) -> list[bool]:
        """Return whether each probe reasons on the searched part. One with no window lasts `steps`."""
        return self._reasoning(probes, self.search_sweep(probes), confirming=False)

    def confirm(self, probes: Sequence[Probe]) -> list[bool]:
        """Return whether each probe reasons on the other part. One with no window is as long as the rest."""
        steps = self._question.length(max(probe.onset or 0 for probe in probes))
        return self._reasoning(
            probes, self._sweep("find_window_confirmation", probes, steps), confirming=True
        )

    def search_sweep(self, probes: Sequence[Probe]) -> Sweep:
        """Return the sweep that `search` trains for `probes`."""
        return self._sweep("find_window", probes, self._question.steps)

    def _sweep(self, experiment: str, probes: Sequence[Probe], baseline_steps: int) -> Sweep:
        members = tuple(
            Member("none" if probe.onset is None else "window", self._question.spec(probe, baseline_steps))
            for probe in probes
        )
        asked = self._question.request.sweeps[0]  # for its name and tags
        return replace(asked, experiment=experiment, command=self._command, members=members)

    def _reasoning(self, probes: Sequence[Probe], sweep: Sweep, *, confirming: bool) -> list[bool]:
        runs = self.train(sweep, confirming=confirming)
        on_part = runs.assign(ood_acc=runs["part_acc"], chance=runs["part_chance"])
        outcomes = classify(on_part, self._question.thresholds)["outcome"].tolist()
        for probe, outcome in zip(probes, outcomes, strict=True):
            (self.baseline_outcomes if probe.onset is None else self.outcomes)[outcome] += 1
        return [outcome == "reasoning" for outcome in outcomes]

    def train(self, sweep: Sweep, *, confirming: bool) -> pd.DataFrame:
        """Train one round, and return `score` of its runs. Raises `Unfinished` if some did not finish."""
        return self.score(self._runner.train({"": sweep})[""], confirming=confirming)

    def score(self, finished: Sequence[Found], *, confirming: bool) -> pd.DataFrame:
        """Return each run's `status` and `train_acc`, and `part_acc` and `part_chance` on its part."""
        rows, task = {}, None
        # By seed, so that each dataset is built once.
        for index in sorted(range(len(finished)), key=lambda index: finished[index].run.config["seed"]):
            store, run = finished[index][:2]
            spec = store.with_source(run.spec)
            if spec.task != task:
                task, dataset = spec.task, store.dataset(spec)
                parts = split_held_out(dataset)
            part = parts.confirmation if confirming else parts.search
            accuracy = self._accuracy(store, spec, dataset, part) if run.status == "done" else 0.0
            rows[index] = run.status, run.metrics["train_acc"], accuracy, chance_level(part)
        columns = ["status", "train_acc", "part_acc", "part_chance"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).sort_index()

    def _accuracy(self, store: Store, spec: RunSpec, dataset: Dataset, part: Examples) -> float:
        trainer = Trainer(spec, dataset)
        if checkpoint := store.nearest_checkpoint(spec, spec.steps):
            trainer.restore(checkpoint.state, checkpoint.step)
        self._runner.steps_trained += spec.steps - trainer.step  # 0, unless the last checkpoint was deleted
        trainer.advance(spec.steps)
        return float(exact_match(part, trainer.engine.score(part)).mean())
