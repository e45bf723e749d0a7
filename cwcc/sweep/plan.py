"""Runs as a tree, so that what they share is trained once. A pure function, linear in the number of runs.

Every job is one run. Of the runs on a trunk, the one that stays longest trains it and leaves a checkpoint
wherever another branches off. The plan only orders the work: a job always starts from the best checkpoint
that really exists, so one whose parent has failed trains the trunk itself.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments, waiting_segments
from cwcc.store.trunks import Source

_TYPICAL_TRAINING_SET = 1000  # stands in for a full batch, so that planning builds no dataset


@dataclass
class Job:
    """One run in a plan, and where it forks from."""

    run_id: str
    config: dict[str, Any]
    begin: int  # the step that it starts from
    parent: str | None = None  # the job that must reach `begin` first, if no checkpoint is there yet
    trunk: str = ""  # where that checkpoint will be
    work: float = 0  # its own and that of all the jobs that wait for it, in arbitrary units

    @property
    def steps(self) -> int:
        """The steps that it has to train itself."""
        return self.config["steps"] - self.begin


@dataclass
class Plan:
    """The jobs of a launch, and the checkpoints that they must leave for each other."""

    jobs: list[Job]  # parents before their children
    # By trunk, in order: (a step to keep a checkpoint of, each eval_every whose rows it must hold).
    forks: dict[str, list[tuple[int, list[int]]]]
    trunks: list[str]  # all that its runs may pass through, which `cwcc clean` leaves alone
    metric: str = ""  # the one that workers report
    checkpoint_seconds: float = 0
    report_seconds: float = 0

    @property
    def steps(self) -> int:
        """The steps that all the jobs have to train."""
        return sum(job.steps for job in self.jobs)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Plan":
        """Return the plan whose fields are in `content`, with each job as a dict."""
        del content["format"]
        return cls([Job(**job) for job in content.pop("jobs")], **content)

    def forks_on(self, path: list[Segment], after: int) -> dict[int, list[int]]:
        """Return the forks along a run's segments `path`, later than the step `after`, by step."""
        return {
            step: intervals
            for trunk, start, end, _ in path
            for step, intervals in self.forks.get(trunk, [])
            if max(after, start) < step <= end
        }


def model_size(spec: RunSpec) -> float:
    """Return a number that is roughly proportional to the count of the model's weights."""
    return float(getattr(spec.model, "depth", 1) * getattr(spec.model, "dim", 64) ** 2)


def step_work(spec: RunSpec) -> float:
    """Return a number that is roughly proportional to the time of a step, within one task and engine."""
    return spec.examples_per_step(_TYPICAL_TRAINING_SET) * model_size(spec)


def make_plan(specs: Iterable[RunSpec], nearest: Callable[[RunSpec], Source | None] = lambda _: None) -> Plan:
    """Return the plan that trains `specs`. `nearest` gives the best stored checkpoint for a run, if any."""
    paths = [(spec, segments(spec)) for spec in specs]
    paths.sort(key=lambda pair: [-segment.end for segment in pair[1]])
    jobs: dict[str, Job] = {}
    trainers: dict[tuple[object, str], str] = {}  # the run that trains each trunk, for each origin
    forks: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for spec, path in paths:
        # Runs that start from different checkpoints, or measure different things, share nothing: one may lack
        # rows that the other needs.
        source = nearest(spec)
        origin = source, frozenset(spec.extra_metrics.items())
        job = jobs[spec.run_id] = Job(spec.run_id, spec.to_dict(), source.step if source else 0)
        for trunk, _, end, _ in path:
            if end > job.begin and trainers.setdefault((origin, trunk), job.run_id) != job.run_id:
                job.begin, job.parent, job.trunk = end, trainers[origin, trunk], trunk
        job.work = job.steps * step_work(spec)
        # The step where a window opens is kept even if no run forks there today: the next onset will.
        if len(path) > 1 and path[0].end > job.begin and path[0].plain:
            forks[path[0].trunk][path[0].end].add(spec.eval_every)

    grids = {run_id: {job.config["eval_every"]} for run_id, job in jobs.items()}
    for job in reversed(jobs.values()):
        if job.parent:
            jobs[job.parent].work += job.work
            grids[job.parent] |= grids[job.run_id]
            forks[job.trunk][job.begin] |= grids[job.run_id]
    # No plan can say when a schedule will react. Its run goes first, and the others find what it has left.
    behind: dict[str, float] = defaultdict(float)
    for spec, path in paths:
        behind[path[0].trunk] = max(behind[path[0].trunk], jobs[spec.run_id].work)
    trunks = {segment.trunk for _, path in paths for segment in path}
    for spec, _ in paths:
        if waiting := waiting_segments(spec):
            jobs[spec.run_id].work += behind[waiting[0].trunk]
            trunks.update(segment.trunk for segment in waiting)
    ordered = {trunk: [(step, sorted(at[step])) for step in sorted(at)] for trunk, at in forks.items()}
    return Plan(list(jobs.values()), ordered, list(trunks))
