"""From tables of runs to a verdict on each claim."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from cwcc.paper.claims.catalogue import CLAIMS, PRIMARY_CONFIDENCE
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.evidence import Evidence, Unanswerable
from cwcc.paper.claims.rules import ERROR_RATE, INCONCLUSIVE, VERDICTS
from cwcc.paper.values import EXPERIMENTS

NOT_RUN = "not run"
# These presets place their windows by shares of a run, so a shorter version has the same arms.
_SCALED = ("window_scan", "gamma_scan", "depth")


@dataclass
class _Finding:
    ours: float = math.nan
    low: float = math.nan
    high: float = math.nan
    seeds: int = 0
    verdict: str = ""
    notes: list[str] = field(default_factory=list)


def _find(claim: Claim, table: pd.DataFrame, confidence: float) -> _Finding:
    evidence = Evidence(table, EXPERIMENTS[claim.experiment].steps if claim.experiment in _SCALED else None)
    try:
        ours, low, high, *_ = claim.measure(evidence, confidence)
    except Unanswerable as reason:
        return _Finding(notes=[str(reason), *evidence.notes()])
    finding = _Finding(ours, low, high, evidence.seeds, claim.rule.verdict(low, high), evidence.notes())
    if evidence.seeds == 1:
        finding.verdict = INCONCLUSIVE
        finding.notes.append("one seed decides nothing")
    if evidence.mostly_diverged:
        finding.verdict = INCONCLUSIVE
        finding.notes.append("too many diverged to judge")
    if claim.given:
        premise = _find(claim.given, table, confidence).verdict or INCONCLUSIVE
        if VERDICTS.index(premise) > VERDICTS.index(finding.verdict):
            finding.verdict = premise
            finding.notes.append(f"rests on {claim.given.name}, which is {premise} at this confidence")
    return finding


def overridden(table: pd.DataFrame) -> str:
    """Every setting in which some run of the table departs from the paper, as `key=value,value`."""
    values: dict[str, dict[str, None]] = {}
    for text in table["overridden"].dropna().unique() if "overridden" in table else ():
        for setting in filter(None, text.split("; ")):
            key, _, value = setting.partition("=")
            values.setdefault(key, {})[value] = None
    return " ".join(f"{key}={','.join(each)}" for key, each in values.items())


def judge(tables: Mapping[str, pd.DataFrame], claims: Iterable[Claim] = CLAIMS) -> pd.DataFrame:
    """A row for each claim, from a table of runs for each experiment (by preset) that was run.

    `verdict` is empty where the runs are missing, and `note` says which. Where `overridden` is not empty, the
    verdict is about those settings and not about the paper.
    """
    rows = []
    for claim in claims:
        table = tables.get(claim.experiment, pd.DataFrame())
        confidence = PRIMARY_CONFIDENCE if claim.primary else 1 - ERROR_RATE
        finding = _Finding(notes=[NOT_RUN]) if table.empty else _find(claim, table, confidence)
        about = EXPERIMENTS.get(claim.experiment)
        rows.append(
            {
                "claim": claim.name,
                "experiment": about.label if about else claim.experiment,
                "paper": claim.paper,
                **{name: getattr(finding, name) for name in ("ours", "low", "high", "seeds", "verdict")},
                "overridden": overridden(table),
                "kind": claim.rule.kind,
                "primary": claim.primary,
                "calibration": claim.calibration,
                "confidence": confidence,
                "section": claim.section,
                "statement": claim.statement,
                "statistic": claim.measure.statistic,
                "rule": str(claim.rule),
                "note": "; ".join(finding.notes),
            }
        )
    return pd.DataFrame(rows)
