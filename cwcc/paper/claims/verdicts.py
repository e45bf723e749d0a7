"""From tables of runs to a verdict on each claim."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from cwcc.paper.claims.catalogue import CLAIMS, PRIMARY_ERROR_RATE
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.evidence import Cell, Evidence, MissingSetting, Unanswerable
from cwcc.paper.claims.rules import INCONCLUSIVE, VERDICTS, Direction
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.looks import Looks
from cwcc.search.margins import ERROR_RATE

NOT_RUN = "not run"
WAITING = "it waits for its look"  # how `why_open` begins for a claim that has a look left
# These presets place their windows by shares of a run, so a shorter version has the same arms.
_SCALED = ("window_scan", "gamma_scan", "depth")


@dataclass
class Finding:
    """What a table of runs says about one claim. `verdict` is empty if the table says nothing."""

    ours: float = math.nan
    low: float = math.nan
    high: float = math.nan
    seeds: int = 0
    verdict: str = ""
    notes: list[str] = field(default_factory=list)
    needs: list[tuple[Cell, int]] = field(default_factory=list)  # as in `Evidence`, with its premise's
    obstacle: str = ""  # what keeps it inconclusive, if that is not its own interval
    next_look: int | None = None  # the seed count of the look that it waits for

    @property
    def settled(self) -> bool:
        """Whether no more seeds are needed: it has a firm verdict, or the sweep lacks one of its settings."""
        return self.verdict not in ("", INCONCLUSIVE) or not self.needs


def error_rate(claim: Claim) -> float:
    """Return the chance that the claim's interval may miss, over all of its looks."""
    return PRIMARY_ERROR_RATE if claim.primary else ERROR_RATE


def evidence_for(claim: Claim, table: pd.DataFrame) -> Evidence:
    """Return `table`, ready to be read by the cells of `claim`."""
    return Evidence(table, EXPERIMENTS[claim.experiment].steps if claim.experiment in _SCALED else None)


def _find(claim: Claim, table: pd.DataFrame, confidence: float) -> Finding:
    evidence = evidence_for(claim, table)
    premise = _find(claim.given, table, confidence) if claim.given else Finding()
    try:
        ours, low, high, *_ = claim.measure(evidence, confidence)
    except Unanswerable as reason:
        needs = [] if isinstance(reason, MissingSetting) else evidence.needs + premise.needs
        return Finding(notes=[str(reason), *evidence.notes()], needs=needs)
    verdict, needs = claim.rule.verdict(low, high), evidence.needs + premise.needs
    finding = Finding(ours, low, high, evidence.seeds, verdict, evidence.notes(), needs)
    if evidence.seeds == 1:
        finding.verdict = INCONCLUSIVE
        finding.notes.append("one seed decides nothing")
    if evidence.mostly_diverged:
        finding.verdict, finding.obstacle = INCONCLUSIVE, "diverged runs"
        finding.notes.append("too many diverged to judge")
    if claim.given:
        ceiling = premise.verdict or INCONCLUSIVE
        if VERDICTS.index(ceiling) > VERDICTS.index(finding.verdict):
            finding.verdict, finding.obstacle = ceiling, "the claim that it rests on"
            finding.notes.append(f"rests on {claim.given.name}, which is {ceiling} at this confidence")
    return finding


def find_at_looks(claim: Claim, table: pd.DataFrame, looks: Looks) -> Finding:
    """Return the finding at the look that settled `claim`, or else at the last look that `table` completes.

    Before the first look there is an estimate but no firm verdict, since that would be one more look.
    """
    confidence = looks.confidence(error_rate(claim))

    def look(count: int) -> Finding | None:
        finding = _find(claim, table[table["seed"].isin(looks.seeds(count))], confidence)
        return finding if all(ended == count for _, ended in finding.needs) else None

    finding, next_look = looks.follow(look)
    if finding is None:
        finding = _find(claim, table, confidence)
        finding.verdict = finding.verdict and INCONCLUSIVE
    finding.next_look = next_look
    return finding


def _why_open(claim: Claim, finding: Finding) -> str:
    if finding.next_look:
        return f"{WAITING} at {finding.next_look} seeds"
    if finding.verdict != INCONCLUSIVE:
        return ""
    tied = isinstance(claim.rule, Direction) and claim.rule.zero in (finding.low, finding.high)
    cause = finding.obstacle or ("ties" if tied else "a value at the edge of its margin")
    return f"it is open after the last look because of {cause}"


def overridden(table: pd.DataFrame) -> str:
    """Return every setting in which some run of `table` departs from the paper, as `key=value,value`."""
    values: dict[str, dict[str, None]] = {}
    for text in table["overridden"].dropna().unique() if "overridden" in table else ():
        for setting in filter(None, text.split("; ")):
            key, _, value = setting.partition("=")
            values.setdefault(key, {})[value] = None
    return " ".join(f"{key}={','.join(each)}" for key, each in values.items())


def judge(
    tables: Mapping[str, pd.DataFrame],
    claims: Iterable[Claim] = CLAIMS,
    looks: Mapping[str, Looks] | None = None,
) -> pd.DataFrame:
    """Return a row for each of `claims`, with our estimate, its interval and the verdict.

    `tables` has a table of runs for each experiment that was run, by the name of its preset. `looks` has the
    looks of those that were run with `seed=auto`, and `why_open` then says why a claim is not settled.

    `verdict` is empty where the runs are missing, and `note` says which. Where `overridden` is not empty, the
    verdict is about those settings and not about the paper.
    """
    rows = []
    for claim in claims:
        table, its_looks = tables.get(claim.experiment, pd.DataFrame()), (looks or {}).get(claim.experiment)
        confidence = its_looks.confidence(error_rate(claim)) if its_looks else 1 - error_rate(claim)
        if table.empty:
            finding = Finding(notes=[NOT_RUN])
        else:
            finding = find_at_looks(claim, table, its_looks) if its_looks else _find(claim, table, confidence)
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
                "why_open": _why_open(claim, finding) if its_looks else "",
            }
        )
    return pd.DataFrame(rows)
