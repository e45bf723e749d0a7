"""The paper's claims, read from the table in claims.yaml."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from statistics import fmean
from typing import Any

import yaml

from cwcc.analysis.stated import Value
from cwcc.paper.claims.evidence import Cells
from cwcc.paper.claims.measures import MEASURES, Measure
from cwcc.paper.claims.rules import ERROR_RATE, RULES, Rule, accuracy_near
from cwcc.paper.values import EXPERIMENTS, PRESETS, stated


@dataclass(frozen=True)
class Claim:
    """One statement of the paper. `measure` sets `cells` against `baseline`, and `rule` gives the verdict."""

    name: str
    experiment: str  # the preset
    cells: Cells
    baseline: Cells
    statement: str
    measure: Measure
    rule: Rule
    paper: float  # NaN where the paper gives no number
    section: str
    primary: bool = False
    calibration: bool = True  # it rests on a value that chose a reading, so it is no independent test
    given: "Claim | None" = None  # a claim that must hold too


def _cells(grid: Mapping[str, list[Any]]) -> Cells:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())] if grid else []


def _stated(experiment: str, cells: Cells) -> tuple[float, float]:
    """Return the paper's mean accuracy over `cells`, and the largest deviation that it states for them."""
    values = [stated(experiment, cell) or Value(cell) for cell in cells]
    means = [(each.low + each.high) / 2 if math.isnan(each.value) else each.value for each in values]
    return fmean(means or [0]), max((each.sd for each in values if each.sd > 0), default=0)


def _read_claims() -> tuple[Claim, ...]:
    claims: dict[str, Claim] = {}
    for name, row in yaml.safe_load(files(__package__).joinpath("claims.yaml").read_bytes()).items():
        experiment = PRESETS[name.partition(".")[0]]
        about = EXPERIMENTS[experiment]
        cells, baseline = _cells(row.pop("cells")), _cells(row.pop("baseline", {}))
        mean, sd = _stated(experiment, cells)
        row.setdefault("paper", mean - _stated(experiment, baseline)[0])
        row.setdefault("section", about.section)
        row["measure"] = MEASURES[row.get("measure", "gap" if baseline else "level")]
        if "rule" in row or baseline:
            kind, *arguments = row.get("rule", ["above"])
            row["rule"] = RULES[kind](*arguments)
        else:
            row["rule"] = accuracy_near(row["paper"], about.seeds or 1, row.pop("sd", sd))
        if "given" in row:
            row["given"] = claims[row["given"]]
        claims[name] = Claim(name, experiment, cells, baseline, **row)
    return tuple(claims.values())


CLAIMS = _read_claims()
"""The paper's 71 claims. Each has a `name`, a `section`, the `paper`'s value, a `measure` and a `rule`."""

# Each secondary claim has the whole error rate. The primary ones share it, however few of them were run.
PRIMARY_ERROR_RATE = ERROR_RATE / sum(claim.primary for claim in CLAIMS)
