"""What the reproduction study trains, in which order, and when it stops. It is committed before its runs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cwcc.paper.claims.catalogue import CLAIMS
from cwcc.paper.claims.training import Claims, NextLook
from cwcc.paper.claims.verdicts import confidence_of, find, find_at_looks
from cwcc.search.looks import Looks
from cwcc.search.rounds import Sweeps, Tables, at_seeds, only, run_ids
from cwcc.sweep.sweep import Sweep
from experiments.studies.lab import Lab

# Each look has half of a claim's error rate. Twelve seeds would settle few claims about a level.
LOOKS = Looks((24, 48), first_seed=3000)

# E2a, E2b, E7, E8, E11, E3, E10, E6, E1, E9, E5, E4.
ORDER = """window_scan budget onset_fine basin optimizers condensation depth onset_coarse phase_diagram
scan_jump gamma_scan grokking""".split()  # noqa: SIM905

# 48 seeds cannot settle the abstract's headline. It has one new test in place of its second look.
HEADLINE = "E2a.window_matches_constant"
# It has all of a 5% risk. Its premise was settled at the first look.
(RETEST,) = (replace(claim, primary=False, given=None) for claim in CLAIMS if claim.name == HEADLINE)
# These come before the other second looks, in this order, and that after them. None of them is skipped.
FIRST = ["E8.basin_shrinks", HEADLINE, "E2a.early_matches_none", "E10.early_matches_none"]
LAST = "E4.constant_matches_window"
LEAST_CHANCE = 0.2  # of settling anything, for any other second look

# No round of an experiment starts once either is reached. The controls are apart from this cap.
MOST_ANCHOR_STEPS, MOST_CPU_HOURS = 67.4e6, 32.2
_STEP_COSTS = {"depth": 2.3, "grokking": 5.4, "scan_jump": 4.2}  # in default anchor steps

# Variants of E2a with one fixed count of seeds. Each has the preset's runs under each of these overrides.
CONTROLS = {
    "causal_mask": ["model.causal=true"],
    "as_printed": ["decay.mode=decoupled decay.targets=all"],
    "late_continued": [
        "schedule=window schedule.start=5000,15000",
        "schedule=window schedule.start=15000 schedule.width=5000 steps=30000",
    ],
}
VARIANTS = CONTROLS | {"headline": ["schedule=constant,window schedule.start=25% seed=range(5000,5096)"]}
PARTS = [*ORDER, *VARIANTS]


def possible_runs(lab: Lab, name: str) -> Sweep:
    """Return every run that the part `name` may need."""
    if name in ORDER:
        return lab.sweep(f"+experiment={name} seed=range(3000,{3000 + LOOKS.counts[-1]})")
    seeds = "seed=range(3000,3012)" if name in CONTROLS else ""
    sweeps = [lab.sweep(f"+experiment=window_scan {seeds} {words}") for words in VARIANTS[name]]
    return replace(sweeps[0], members=tuple(member for sweep in sweeps for member in sweep.members))


def spent(tables: Tables) -> tuple[float, float]:
    """Return the anchor steps and CPU-hours of the runs in `tables`. A shared run counts once."""
    steps, hours = {}, {}
    for name in tables.keys() - CONTROLS.keys():
        runs = tables[name].set_index("run_id")
        steps.update(runs["steps_trained"] * _STEP_COSTS.get(name, 1))
        hours.update(runs["cpu_seconds"] / 3600)
    return sum(steps.values()), sum(hours.values())


def capped(tables: Tables) -> bool:
    """Return whether the study has reached its cap."""
    steps, hours = spent(tables)
    return steps >= MOST_ANCHOR_STEPS or hours >= MOST_CPU_HOURS


def second_look_chances(experiment: str, table: pd.DataFrame, trials: int = 200) -> dict[str, float]:
    """Return, for each claim that waits for its second look, the chance that those runs settle any claim.

    A trial keeps the seeds of the first look, and draws the others from them with replacement.
    """
    first, last = LOOKS.counts
    waiting, cells = [], {}
    for claim in CLAIMS:
        if claim.experiment == experiment and claim.name not in (*FIRST, LAST):
            finding = find_at_looks(claim, table, LOOKS)
            if finding.next_look == last:
                waiting.append(claim)
                cells[claim.name] = {str(cell) for cell, _ in finding.needs}
    if not waiting:
        return {}
    seeds, random, rows = LOOKS.seeds(first), np.random.default_rng(0), []
    for _ in range(trials):
        drawn = pd.DataFrame({"seed": [*seeds, *random.choice(seeds, last - first)]})
        runs = drawn.reset_index().merge(table)
        runs["seed"] = runs["index"]
        rows.append([find(claim, runs, confidence_of(claim, LOOKS)).settled for claim in waiting])
    settled, chances = np.array(rows), {}
    for name, read in cells.items():
        served = [others <= read for others in cells.values()]
        chances[name] = settled[:, served].any(axis=1).mean()
    return chances


def _rank(look: NextLook) -> tuple[int, int]:
    return look.seeds, FIRST.index(look.claim.name) if look.claim.name in FIRST else len(FIRST)


class Plan(Claims):
    """The study's question, whose rounds come one at a time. `chances` does what `second_look_chances` does.

    With `seeds`, every arm gets that many seeds and no more, in place of the looks.
    """

    def __init__(
        self,
        plan: Sweeps,
        chances: Callable[[str, pd.DataFrame], Mapping[str, float]],
        seeds: int | None = None,
    ) -> None:
        super().__init__(plan, LOOKS)
        self._chances, self._seeds = chances, seeds

    def _is_taken(self, look: NextLook, table: pd.DataFrame) -> bool:
        if look.seeds == LOOKS.counts[0]:
            return True
        chance = self._chances(look.claim.experiment, table).get(look.claim.name, 1)
        return look.claim.name != HEADLINE and chance >= LEAST_CHANCE

    def _rounds(self, tables: Tables) -> Iterator[tuple[str, set[str]]]:
        experiments = [name for name in ORDER if name in self.plan]
        if not capped(tables):
            for name in experiments:
                # E4 picks its strength on the seeds that all its arms have, so those stay the paper's.
                if self._seeds and name != "grokking":
                    yield name, at_seeds(self.plan[name], LOOKS.seeds(self._seeds))
                else:
                    yield name, self.first_round(name)
        if not capped(tables) and not self._seeds:
            looks = []
            for name in experiments:
                looks += [
                    look for look in self.next_looks(name, tables[name]) if self._is_taken(look, tables[name])
                ]
            if "headline" in self.plan:
                looks.append(NextLook(RETEST, LOOKS.counts[-1], set(run_ids(self.plan["headline"]))))
            for claim, _, ids in sorted(looks, key=_rank):
                yield "headline" if claim is RETEST else claim.experiment, ids
        for name in CONTROLS:
            if name in self.plan:
                yield name, at_seeds(self.plan[name], LOOKS.seeds(self._seeds or 12))

    def needs(self, tables: Tables) -> Sweeps:
        """Return the first round in the study's order that `tables` do not hold, or nothing at the end."""
        for name, ids in self._rounds(tables):
            held = set(tables[name]["run_id"]) if name in tables else set()
            if ids - held:
                return {name: only(self.plan[name], ids | held)}
        return {}
