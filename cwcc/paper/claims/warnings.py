"""Warn before training if the overrides or the seed count make some claims impossible to judge."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cwcc.paper.claims.catalogue import PRIMARY_ERROR_RATE
from cwcc.paper.claims.overrides import departures
from cwcc.paper.claims.text import FEW_SEEDS, FEWEST_SEEDS
from cwcc.paper.claims.verdicts import overridden
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.looks import Looks
from cwcc.search.margins import ERROR_RATE
from cwcc.sweep.sweep import Sweep


def warnings_before_training(sweeps: Sequence[Sweep], looks: Looks | None) -> Iterator[str]:
    """Yield the lines to print about `sweeps`, which are the paper's. `looks` are those of `seed=auto`."""
    by_overrides: dict[str, list[str]] = {}
    few = []
    for sweep in sweeps:
        name = str(sweep.experiment)
        texts = ["; ".join(departures(name, member.arm, member.spec.to_dict())) for member in sweep.members]
        if changed := overridden(pd.DataFrame({"overridden": texts})):
            by_overrides.setdefault(changed, []).append(EXPERIMENTS[name].label)
        if len({member.spec.seed for member in sweep.members}) < FEWEST_SEEDS:
            few.append(EXPERIMENTS[name].label)
    for changed, labels in by_overrides.items():
        yield f"note: verdicts on {', '.join(labels)} will be about {changed}, and not about the paper"
    if few:
        yield f"note: with so few seeds, most claims of {', '.join(few)} will be inconclusive. {FEW_SEEDS}"
    for count in looks.counts if looks else ():
        if looks and not looks.must_agree(count, PRIMARY_ERROR_RATE):
            which = "primary claim" if looks.must_agree(count, ERROR_RATE) else "claim"
            yield f"note: the look at {count} seeds can settle no {which} about a difference in accuracy"
