"""A claim, and short ways to state the three common kinds."""

import math
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from cwcc.paper.claims import rules
from cwcc.paper.claims.evidence import Cell, Cells
from cwcc.paper.claims.measures import Gap, Level, Measure
from cwcc.paper.values import EXPERIMENTS, VALUES, Value

NONE: Cells = [{"schedule.kind": "none"}]
CONSTANT: Cells = [{"schedule.kind": "constant"}]


@dataclass(frozen=True)
class Claim:
    """One statement of the paper. Its `measure` gives an interval from runs, and its `rule` a verdict."""

    name: str
    experiment: str  # the preset
    statement: str
    measure: Measure
    rule: rules.Rule
    paper: float  # NaN where the paper gives no number
    section: str
    primary: bool = False
    calibration: bool = False  # it rests on a value that chose a reading, so it is no independent test
    given: "Claim | None" = None  # a claim that must hold too, or this one would be true but empty


def onsets(*starts: int, gamma: float | None = None) -> list[Cell]:
    """Return a cell for the window at each onset in `starts`, at the initial scale `gamma` if given."""
    return [{"schedule.start": start} | ({} if gamma is None else {"model.gamma": gamma}) for start in starts]


def arms(*names: str, optimizer: str | None = None) -> list[Cell]:
    """Return a cell for each named arm, under `optimizer` if given."""
    return [{"arm": name} | ({"optimizer.kind": optimizer} if optimizer else {}) for name in names]


@dataclass(frozen=True)
class About:
    """Builds claims about the preset `experiment`, and looks up the paper's values for them."""

    experiment: str

    def _values(self, cells: Cells, metric: str) -> list[Value]:
        stated = [value for value in VALUES[self.experiment] if value.metric == metric]
        return [next((value for value in stated if value.where == cell), Value(cell)) for cell in cells]

    def stated(self, cells: Cells, metric: str = "ood_acc") -> float:
        """Return the paper's mean of `metric` over `cells`. Where it gives a range, the middle is used."""
        values = self._values(cells, metric)
        return fmean((each.low + each.high) / 2 if math.isnan(each.value) else each.value for each in values)

    def claim(
        self, name: str, statement: str, measure: Measure, rule: rules.Rule, paper: float, **marks: Any
    ) -> Claim:
        """Return a claim about this experiment. `marks` set its other fields, such as `primary`."""
        about = EXPERIMENTS[self.experiment]
        claim = Claim(
            f"{about.label}.{name}", self.experiment, statement, measure, rule, paper, about.section
        )
        return replace(claim, **marks)

    def beats(self, name: str, statement: str, cells: Cells, baseline: Cells, **marks: Any) -> Claim:
        """Return the claim that `cells` score higher than `baseline`."""
        paper = self.stated(cells) - self.stated(baseline)
        return self.claim(name, statement, Gap(cells, baseline), rules.Direction(), paper, **marks)

    def matches(self, name: str, statement: str, cells: Cells, baseline: Cells, **marks: Any) -> Claim:
        """Return the claim that `cells` score about the same as `baseline`."""
        return replace(self.beats(name, statement, cells, baseline, **marks), rule=rules.equivalent())

    def level(
        self, name: str, subject: str, cells: Cells, paper: float | None = None, sd: float = 0.0, **marks: Any
    ) -> Claim:
        """Return the claim that `cells` score about `paper`, which by default is the paper's mean for them.

        `sd` is the paper's standard deviation, where its table of values lacks it.
        """
        paper = self.stated(cells) if paper is None else paper
        spread = max([sd, *(each.sd for each in self._values(cells, "ood_acc") if not math.isnan(each.sd))])
        rule = rules.accuracy_near(paper, EXPERIMENTS[self.experiment].seeds or 1, spread)
        return self.claim(name, f"{subject} scores {paper:.3g}", Level(cells), rule, paper, **marks)
