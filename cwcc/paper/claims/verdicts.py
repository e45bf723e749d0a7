"""From tables of runs to a verdict on each claim."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from cwcc.analysis.intervals import Vector, interval
from cwcc.analysis.outcomes import Thresholds
from cwcc.paper.claims.catalogue import CLAIMS, PRIMARY_ERROR_RATE, Claim
from cwcc.paper.claims.evidence import Cell, Evidence, MissingSetting, Unanswerable
from cwcc.paper.claims.measures import MEASURES, tuned_strength
from cwcc.paper.claims.overrides import overridden
from cwcc.paper.claims.rules import ERROR_RATE, INCONCLUSIVE, REPRODUCED, VERDICTS, Direction
from cwcc.paper.claims.text import NOT_RUN, with_interval
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.looks import Looks


@dataclass
class Finding:
    """What a table of runs says about one claim. `verdict` is empty if the table says nothing."""

    notes: list[str]
    needs: list[tuple[Cell, int]] = field(default_factory=list)  # as in `Evidence`, with its premise's
    ours: float = math.nan
    low: float = math.nan
    high: float = math.nan
    seeds: int = 0
    verdict: str = ""
    agrees: bool = False  # whether the estimate alone meets the rule
    next_look: int | None = None  # the seed count of the look that it waits for

    @property
    def settled(self) -> bool:
        """Whether no more seeds are needed: it has a firm verdict, or the sweep lacks one of its settings."""
        return self.verdict not in ("", INCONCLUSIVE) or not self.needs

    def limit(self, ceiling: str) -> None:
        """Make the verdict no better than `ceiling`."""
        self.verdict = max(self.verdict, ceiling, key=VERDICTS.index)


def _scores(claim: Claim, evidence: Evidence) -> Vector:
    tuned = {"schedule.strength": tuned_strength(evidence)} if claim.experiment == "grokking" else {}
    scores = claim.measure.score(evidence, [{**cell, **tuned} for cell in claim.cells])
    if claim.baseline:
        scores -= claim.measure.score(evidence, [{**cell, **tuned} for cell in claim.baseline])
    return scores.dropna().to_numpy(float)


def _unfit_to_judge(runs: pd.DataFrame, seeds: int) -> str:
    """Return why no verdict can rest on these runs, whatever their interval, or nothing."""
    done = runs[runs["status"] == "done"]
    if seeds == 1:
        return "one seed decides nothing"
    if runs["status"].eq("diverged").sum() >= len(done):
        return "too many diverged to judge"
    if "train_acc" in done and done["train_acc"].max() < Thresholds.fitted:
        return "none of its runs fitted the training set"
    return ""


def find(claim: Claim, table: pd.DataFrame, confidence: float) -> Finding:
    """Return what all the runs in `table` say about `claim`."""
    evidence = Evidence(claim.experiment, table)
    premise = find(claim.given, table, confidence) if claim.given else Finding([])
    try:
        scores = _scores(claim, evidence)
        if not len(scores):
            raise Unanswerable("no seed has every value that the claim needs")
        ours, low, high, *_ = claim.measure.interval(scores, confidence=confidence)
        if math.isnan(ours):
            raise Unanswerable("the runs all have one value")
    except Unanswerable as reason:
        needs = [] if isinstance(reason, MissingSetting) else evidence.needs + premise.needs
        return Finding([str(reason), *evidence.notes()], needs)

    finding = Finding(
        evidence.notes(len(scores)), evidence.needs + premise.needs, ours, low, high, len(scores)
    )
    finding.verdict = claim.rule.verdict(round(low, 9), round(high, 9))  # 0.05 - 0.2 is a gap of 0.15
    finding.agrees = claim.rule.verdict(ours, ours) == REPRODUCED
    if claim.rule.kind == "equivalence" and claim.measure is MEASURES["gap"]:
        # A median overlooks a change in a minority of seeds.
        mean = interval(scores, confidence=confidence, bounds=(-1, 1))
        finding.notes.append(f"the mean must hold too, and is {with_interval(*mean[:3])}")
        finding.agrees &= claim.rule.verdict(mean.estimate, mean.estimate) == REPRODUCED
        finding.limit(claim.rule.verdict(mean.low, mean.high))
    obstacle = _unfit_to_judge(evidence.runs, len(scores))
    if obstacle:
        finding.verdict = INCONCLUSIVE
        finding.notes.append(obstacle)
    if claim.given and premise.verdict != REPRODUCED:
        finding.agrees &= premise.agrees
        finding.limit(premise.verdict or INCONCLUSIVE)
        finding.notes.append(f"rests on {claim.given.name}, which is {premise.verdict or 'not judged'} here")
    return finding


def confidence_of(claim: Claim, looks: Looks | None) -> float:
    """Return the confidence of the claim's interval. Its looks share its error rate."""
    rate = PRIMARY_ERROR_RATE if claim.primary else ERROR_RATE
    return looks.confidence(rate) if looks else 1 - rate


def find_at_looks(claim: Claim, table: pd.DataFrame, looks: Looks | None) -> Finding:
    """Return the finding at the look that settled `claim`, or else at the last look that `table` completes.

    Before the first look there is an estimate but no firm verdict, since that would be one more look.
    """
    confidence = confidence_of(claim, looks)
    if looks is None:
        return find(claim, table, confidence)

    def look(count: int) -> Finding | None:
        finding = find(claim, table[table["seed"].isin(looks.seeds(count))], confidence)
        return finding if all(ended == count for _, ended in finding.needs) else None

    finding, next_look = looks.follow(look)
    if finding is None:
        finding = find(claim, table, confidence)
        finding.verdict = finding.verdict and INCONCLUSIVE
    finding.next_look = next_look
    return finding


def _why_open(claim: Claim, finding: Finding) -> str:
    if finding.next_look:
        return f"it waits for its look at {finding.next_look} seeds"
    if finding.verdict != INCONCLUSIVE:
        return ""
    cause = "a value at the edge of its margin"
    if claim.rule.verdict(finding.low, finding.high) != INCONCLUSIVE:
        cause = "what its note says"
    elif isinstance(claim.rule, Direction) and claim.rule.zero in (finding.low, finding.high):
        cause = "ties"
    return f"it is open after the last look because of {cause}"


def _row(claim: Claim, table: pd.DataFrame, looks: Looks | None) -> dict[str, object]:
    finding = Finding([NOT_RUN]) if table.empty else find_at_looks(claim, table, looks)
    leans = "for" if finding.agrees else "against"
    return {
        "claim": claim.name,
        "experiment": EXPERIMENTS[claim.experiment].label,
        "paper": claim.paper,
        **{name: getattr(finding, name) for name in ("ours", "low", "high", "seeds", "verdict")},
        "overridden": overridden(table),
        "kind": claim.rule.kind,
        "primary": claim.primary,
        "calibration": claim.calibration,
        "confidence": confidence_of(claim, looks),
        "section": claim.section,
        "statement": claim.statement,
        "statistic": claim.measure.statistic,
        "rule": str(claim.rule),
        "note": "; ".join(finding.notes),
        "why_open": _why_open(claim, finding) if looks else "",
        "leans": leans if finding.verdict == INCONCLUSIVE else "",
    }


def judge(
    tables: Mapping[str, pd.DataFrame],
    claims: Iterable[Claim] = CLAIMS,
    looks: Mapping[str, Looks | None] | None = None,
) -> pd.DataFrame:
    """Return a row for each of `claims`, with our estimate, its interval and the verdict.

    `tables` has a table of runs for each experiment that was run, by the name of its preset. `looks` has the
    looks of those that were run with `seed=auto`, and `why_open` then says why a claim is not settled.

    `verdict` is empty where the runs are missing, and `note` says which. Where `overridden` is not empty, the
    verdict is about those settings and not about the paper.
    """
    looks, nothing = looks or {}, pd.DataFrame()
    return pd.DataFrame(
        _row(claim, tables.get(claim.experiment, nothing), looks.get(claim.experiment)) for claim in claims
    )
