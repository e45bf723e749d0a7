"""What the reproduction study trains, in which order, and when it stops. This was fixed before any run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cwcc.paper.claims.catalogue import LATE_CONTROL
from cwcc.paper.claims.training import ExperimentRuns, NextLook
from cwcc.search.looks import Looks
from cwcc.search.rounds import Sweeps, Tables, Wanted, at_seeds
from cwcc.sweep.sweep import Sweep
from experiments.studies.lab import Lab

# Each look has half of a claim's error rate. Twelve seeds would settle few claims about a level.
LOOKS = Looks((24, 48), first_seed=3000)

# E2a, E2b, E7, E8, E11, E3, E10, E4, E6, E1, E9, E5.
ORDER = (
    *("window_scan", "budget", "onset_fine", "basin", "optimizers", "condensation"),
    *("depth", "grokking", "onset_coarse", "phase_diagram", "scan_jump", "gamma_scan"),
)

# No new round of an experiment starts once either is reached. The controls are apart from this cap.
# It is 24 million steps, or 12 hours, more than the first looks had cost before E5's.
MOST_ANCHOR_STEPS, MOST_CPU_HOURS = 67.4e6, 32.2
# What a step costs, in default anchor steps, by the native engine's benchmark when this plan was fixed.
_STEP_COSTS = {"depth": 2.3, "grokking": 5.4, "scan_jump": 4.2}


class Control(NamedTuple):
    """A variant of E2a. Its runs are those of the preset under each list of overrides in `sweeps`."""

    title: str
    sweeps: Sequence[Sequence[str]]


CONTROL_SEEDS = 12
CONTROLS = {
    "causal_mask": Control("E2a with the causal mask", [["model.causal=true"]]),
    "as_printed": Control(
        "E2a under Algorithm 1 as printed", [["decay.mode=decoupled", "decay.targets=all"]]
    ),
    LATE_CONTROL: Control(
        "The late window, continued",
        [
            ["schedule=window", "schedule.start=5000,15000"],
            ["schedule=window", "schedule.start=15000", "schedule.width=5000", "steps=30000"],
        ],
    ),
}
PARTS = (*ORDER, *CONTROLS)


class Cost(NamedTuple):
    """What the experiments have cost, on all the machines that they were trained on."""

    anchor_steps: float
    cpu_hours: float

    @property
    def capped(self) -> bool:
        """Whether the study has reached its cap."""
        return self.anchor_steps >= MOST_ANCHOR_STEPS or self.cpu_hours >= MOST_CPU_HOURS


def spent(tables: Tables) -> Cost:
    """Return the cost of the runs in `tables`. A run that several experiments share counts once."""
    parts = [tables[name].assign(cost=_STEP_COSTS.get(name, 1.0)) for name in ORDER if name in tables]
    if not parts:
        return Cost(0.0, 0.0)
    runs = pd.concat(part[["run_id", "steps_trained", "cpu_seconds", "cost"]] for part in parts)
    runs = runs.drop_duplicates("run_id")
    return Cost((runs["steps_trained"] * runs["cost"]).sum(), runs["cpu_seconds"].sum() / 3600)


def possible_runs(lab: Lab, name: str) -> Sweep:
    """Return every run that the experiment or control `name` may need."""
    control = CONTROLS.get(name)
    seeds = LOOKS.seeds(CONTROL_SEEDS if control else LOOKS.counts[-1])
    words = [f"+experiment={'window_scan' if control else name}", f"seed=range({seeds.start},{seeds.stop})"]
    sweeps = [lab.request(*words, *more).sweeps[0] for more in (control.sweeps if control else [[]])]
    return replace(sweeps[0], members=tuple(member for sweep in sweeps for member in sweep.members))


class Order:
    """Chooses the study's next round among the sweeps in `plan`.

    With `seeds`, every arm gets that many seeds and no more, in place of the study's own rounds.
    """

    def __init__(self, plan: Sweeps, seeds: int | None = None) -> None:
        self._plan, self._seeds = plan, seeds
        self._experiments = {name: ExperimentRuns(plan[name], LOOKS) for name in ORDER if name in plan}
        self._waiting: dict[tuple[str, int], list[NextLook]] = {}  # by experiment and the size of its table

    def _whole(self, name: str) -> set[str]:
        """E4 picks its strength on the seeds that all its arms have, so those stay the paper's."""
        if name in CONTROLS or (self._seeds and name != "grokking"):
            return at_seeds(self._plan[name], LOOKS.seeds(self._seeds or CONTROL_SEEDS))
        return self._experiments[name].first_round()

    def _looks(self, tables: Tables) -> Iterator[tuple[str, set[str]]]:
        """Every first look comes before any second one, and there the primary claims go first."""
        rounds: dict[tuple[int, bool, int], set[str]] = {}
        for name, runs in self._experiments.items():
            if (key := (name, len(tables[name]))) not in self._waiting:
                self._waiting[key] = list(runs.next_looks(tables[name]))
            for look in self._waiting[key]:
                deferred = look.seeds > LOOKS.counts[0] and not look.claim.primary
                rounds.setdefault((look.seeds, deferred, ORDER.index(name)), set()).update(look.run_ids)
        return ((ORDER[key[-1]], rounds[key]) for key in sorted(rounds))

    def _rounds(self, tables: Tables) -> Iterator[tuple[str, set[str]]]:
        if not spent(tables).capped:
            yield from ((name, self._whole(name)) for name in self._experiments)
            yield from () if self._seeds else self._looks(tables)
        yield from ((name, self._whole(name)) for name in CONTROLS if name in self._plan)

    def choose(self, tables: Tables) -> Wanted:
        """Return the first round in the study's order that `tables` do not hold, or nothing at the end."""
        for name, run_ids in self._rounds(tables):
            if name not in tables or not run_ids <= set(tables[name]["run_id"]):
                return {name: run_ids}
        return {}
