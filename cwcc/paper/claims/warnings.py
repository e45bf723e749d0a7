"""What a request will not be able to say about the paper, told before any time is spent on it."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from cwcc.paper.claims.overrides import departures
from cwcc.paper.claims.text import FEW_SEEDS, FEWEST_SEEDS
from cwcc.paper.claims.verdicts import overridden
from cwcc.paper.values import EXPERIMENTS
from cwcc.spec import RunSpec


def forewarn(asked: Mapping[str, Sequence[tuple[str | None, RunSpec]]]) -> Iterator[str]:
    """`asked` has each experiment's runs, with their arms."""
    by_overrides: dict[str, list[str]] = {}
    few = []
    for experiment, members in asked.items():
        label = EXPERIMENTS[experiment].label
        texts = ["; ".join(departures(experiment, arm, spec.to_dict())) for arm, spec in members]
        if changed := overridden(pd.DataFrame({"overridden": texts})):
            by_overrides.setdefault(changed, []).append(label)
        if len({spec.seed for _, spec in members}) < FEWEST_SEEDS:
            few.append(label)
    for changed, labels in by_overrides.items():
        yield f"note: verdicts on {', '.join(labels)} will be about {changed}, and not about the paper"
    if few:
        yield f"note: with so few seeds, most claims of {', '.join(few)} will be inconclusive. {FEW_SEEDS}"
