"""Where the window is, for each scan of onsets in a frame of runs."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwcc.analysis.edges import Edges, find_edges
from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import short_name
from cwcc.analysis.metric import MATCH, Metric, metric_of
from cwcc.analysis.outcomes import Thresholds, classify, ended, fitted, scores
from cwcc.analysis.references import Pair, Reference, pairs, steps_after
from cwcc.analysis.settings import TREATMENTS, codes, groups, varying
from cwcc.analysis.verdicts import NEGLIGIBLE, differences, obstacle, paired_scores
from cwcc.errors import InputError

# Settings that may follow the onset, and what then stays the same in their place.
_STEADY = {"steps": "recovery", "schedule.strength": "budget", "intervention.start": "lag"}
_WITHOUT_EDGES = {
    "no_window": "There is no window",
    "reasons_without_decay": "Most seeds reason without a window",
    "unfitted": "Most runs did not fit the training set, so no window can be judged",
}


class Scan(NamedTuple):
    """Runs that differ in the seed and the onset alone."""

    settings: dict[str, Any]
    onset: str  # the column that is scanned
    gains: pd.DataFrame  # over the reference, by seed and onset; more is better
    runs: pd.DataFrame
    references: pd.DataFrame  # once for each onset that they serve


def _pairs(runs: pd.DataFrame, part: str, reference: Reference) -> list[Pair]:
    """The default reference is the run without this `part`. A scan that has none is still listed."""
    try:
        return list(pairs(runs, {f"{part}.kind": "none"} if reference is None else reference))
    except InputError:
        if reference is not None:
            raise
        return list(pairs(runs, runs[:0]))


def _constant_keys(table: pd.DataFrame, keys: list[str], part: str) -> list[str]:
    """Return the columns that stay the same within a scan: of all choices, that with the fewest scans."""
    choices = [
        [key, _STEADY[key]] if _STEADY.get(key, "") in table else [key]
        for key in keys
        if key not in ("arm", f"{part}.start")
    ]
    return list(min(product(*choices), key=lambda columns: codes(table, columns).nunique()))


def _gains(pair: Pair, metric: Metric) -> pd.Series:
    ours, theirs = paired_scores(pair.runs, pair.references, metric)
    return pd.Series(metric.sign * differences(ours, theirs), ours.index)


def scans(runs: pd.DataFrame, reference: Reference, metric: Metric) -> Iterator[Scan]:
    """Yield each scan of two or more onsets in `runs`, of decay or of an intervention."""
    for part in TREATMENTS:
        onset = f"{part}.start"
        found = _pairs(runs, part, reference) if varying(runs, [onset]) else []
        found = [pair for pair in found if pair.runs[onset].notna().all()]
        if len(found) < 2:
            continue
        table = pd.concat([pair.runs[:1].assign(**pair.settings) for pair in found], ignore_index=True)
        table["recovery"] = steps_after(table, part)
        table["lag"] = table.get("intervention.start", math.nan) - table[onset]
        for settings, rows in groups(table, _constant_keys(table, list(found[0].settings), part)):
            members = {int(start): found[index] for index, start in rows[onset].sort_values().items()}
            if len(members) > 1 and not (part == "intervention" and varying(rows, ["schedule.start"])):
                gains = pd.DataFrame({start: _gains(pair, metric) for start, pair in members.items()})
                _, ours, theirs = zip(*members.values(), strict=True)
                yield Scan(settings, onset, gains, pd.concat(ours), pd.concat(theirs))


def scan_edges(
    scan: Scan,
    metric: Metric,
    confidence: float = 0.95,
    level: float = 0.5,
    thresholds: Thresholds | None = None,
) -> Edges:
    """Return `find_edges` of a scan, with the verdicts that its gains alone cannot give."""
    edges = find_edges(scan.gains.columns, scan.gains, metric, confidence, level)
    if edges.seeds and obstacle([ended(scan.runs), ended(scan.references)], metric):
        edges = edges._replace(verdict="undecided")
    fits = fitted(scan.runs[scores(scan.runs, metric).notna()], metric, thresholds)
    if not edges.seeds or (edges.verdict == "window" and fits.any()):
        return edges
    if metric.name.endswith("acc") and "train_acc" in scan.references:
        reasons = classify(scan.references, thresholds)["outcome"] == "reasoning"
        if reasons.mean() > 0.5 and (edges.seeds >= ENOUGH_SEEDS or edges.gain <= NEGLIGIBLE * MATCH):
            return Edges(edges.seeds, "reasons_without_decay", *edges[2:5])
    if fits.mean() < 0.5:
        return Edges(edges.seeds, "unfitted", *edges[2:5])
    always_zero = not scores(pd.concat([scan.runs, scan.references]), metric).any()
    return edges._replace(verdict="undecided") if always_zero else edges


def window_edges(
    runs: pd.DataFrame,
    reference: Reference = None,
    metric: str | Metric | None = None,
    *,
    margin: float | None = None,
    confidence: float = 0.95,
    level: float = 0.5,
    thresholds: Thresholds | None = None,
) -> pd.DataFrame:
    """Return a row for each scan of onsets in `runs`, with its `verdict`, `gain`, `opens` and `closes`.

    `gain` is the height of the plateau over the `reference`, and the edges are the onsets at which the mean
    gain crosses `level` of that. Each has an interval, as `_low` and `_high`, from six seeds on. An edge
    outside the scanned onsets is NaN, and its infinite bound says on which side. `thresholds` are as for
    `classify`, and the other arguments as for `paired_difference`.
    """
    judged = metric_of(metric, runs, margin=margin)
    found = list(scans(runs, reference, judged))
    settings = pd.DataFrame([scan.settings for scan in found], range(len(found)))
    rows = [
        (scan.onset, *scan.gains.columns[[0, -1]], *scan_edges(scan, judged, confidence, level, thresholds))
        for scan in found
    ]
    table = pd.DataFrame(rows, columns=["onset", "first_onset", "last_onset", *Edges._fields])
    table = table.assign(
        metric=judged.name, sign=judged.sign, margin=judged.margin or math.nan, confidence=confidence
    )
    return settings[varying(settings, settings.columns)].join(table)


def _span(row: Mapping[str, Any], name: str, form: str) -> str:
    """Return an estimate, with its interval if that has two ends."""
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    ends = f" ({low:{form}} to {high:{form}})" if math.isfinite(high - low) else ""
    return f"{row[name]:{form}}{ends}"


def window_sentence(row: Mapping[str, Any]) -> str:
    """Return a row of `window_edges` as one plain sentence."""
    if not row["seeds"]:
        return "To say where the window is, the scan needs finished runs without one: add none to the sweep."
    change = "gain" if row["sign"] > 0 else "fall"
    gain = f"a {change} in {short_name(row['metric'])} of {_span(row, 'gain', '.2g')}"
    basis = f"{row['seeds']} seeds, {100 * row['confidence']:.3g}% intervals"
    if row["seeds"] < ENOUGH_SEEDS:
        basis = f"more seeds are needed for an interval: {ENOUGH_SEEDS}, not {row['seeds']}"
    if row["verdict"] in _WITHOUT_EDGES or row["gain"] <= NEGLIGIBLE * np.nan_to_num(row["margin"]):
        return f"{_WITHOUT_EDGES.get(row['verdict'], 'No window shows yet')}, with {gain}; {basis}."
    opens = f"opens at step {_span(row, 'opens', ',.0f')}"
    closes = f"closes at step {_span(row, 'closes', ',.0f')}"
    if math.isnan(row["opens"]):
        opens = f"is open from the first onset ({row['first_onset']:,})"
    if math.isnan(row["closes"]):
        closes = f"is still open at the last onset ({row['last_onset']:,})"
    subject = "The window" if row["verdict"] == "window" else "A possible window"
    return f"{subject} {opens} and {closes}, with {gain}; {basis}."
