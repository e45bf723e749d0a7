"""Real probes. Each round is a sweep, so it forks from the seeds' trunks, resumes, and takes any launcher."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from cwcc.analysis.outcomes import classify
from cwcc.engines.trainer import Trainer, exact_match
from cwcc.search.edges import Probe
from cwcc.search.held_out import split_held_out
from cwcc.search.question import Question
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.sweep.launch import run_sweeps
from cwcc.sweep.sweep import Member, Sweep
from cwcc.tasks import Dataset, Examples


class Unfinished(Exception):
    """A round failed or was interrupted, and has said so. A missing outcome is never counted as a no."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Probes:
    def __init__(self, question: Question, command: str) -> None:
        self._question, self._command = question, command
        self.steps_trained = 0
        self.outcomes: Counter[str] = Counter()  # of the runs with decay

    def search(self, probes: Sequence[Probe]) -> list[bool]:
        """Without decay, a run lasts `steps`."""
        return self._reasoning(self.search_sweep(probes), confirming=False)

    def confirm(self, probes: Sequence[Probe]) -> list[bool]:
        """Without decay, a run lasts as long as the advised one."""
        steps = self._question.length(max(probe.onset or 0 for probe in probes))
        return self._reasoning(self._sweep("find_window_confirmation", probes, steps), confirming=True)

    def search_sweep(self, probes: Sequence[Probe]) -> Sweep:
        return self._sweep("find_window", probes, self._question.steps)

    def _sweep(self, experiment: str, probes: Sequence[Probe], undecayed_steps: int) -> Sweep:
        specs = (self._question.spec(probe, undecayed_steps) for probe in probes)
        return Sweep(experiment, self._command, tuple(Member(spec.schedule.kind, spec) for spec in specs))

    def _reasoning(self, sweep: Sweep, *, confirming: bool) -> list[bool]:
        request = self._question.request
        outcome = run_sweeps([sweep], request.output_dir, request.launcher)
        self.steps_trained += outcome.steps_trained
        if outcome.status:
            raise Unfinished(outcome.status)

        store, rows, task = Store(request.output_dir), {}, None
        # By seed, so that each dataset is built once.
        for index, member in sorted(enumerate(sweep.members), key=lambda pair: pair[1].spec.seed):
            spec = member.spec
            if spec.task != task:
                task, dataset = spec.task, store.dataset(spec)
                parts = split_held_out(dataset)
            if (run := store.run(spec.run_id)) is None:
                raise OSError(f"run {spec.run_id} can no longer be read in {store.root}")
            part = parts.confirmation if confirming else parts.search
            accuracy = self._accuracy(store, spec, dataset, part) if run.status == "done" else 0.0
            rows[index] = run.status, run.metrics["train_acc"], accuracy, dataset.chance
        columns = ["status", "train_acc", "ood_acc", "chance"]
        runs = pd.DataFrame.from_dict(rows, orient="index", columns=columns).sort_index()
        outcomes = classify(runs, self._question.thresholds)["outcome"].tolist()
        self.outcomes.update(
            name for name, member in zip(outcomes, sweep.members, strict=True) if member.arm == "window"
        )
        return [name == "reasoning" for name in outcomes]

    def _accuracy(self, store: Store, spec: RunSpec, dataset: Dataset, part: Examples) -> float:
        trainer = Trainer(spec, dataset)
        if checkpoint := store.nearest_checkpoint(spec, spec.steps):
            trainer.restore(checkpoint.state, checkpoint.step)
        self.steps_trained += spec.steps - trainer.step  # none, unless the last checkpoint has been deleted
        trainer.advance(spec.steps)
        return float(exact_match(part, trainer.engine.score(part)).mean())
