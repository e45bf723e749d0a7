"""Where the window is, for each scan of onsets in a frame of runs."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cwcc.analysis.edges import Edges, find_edges
from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import count, short_name
from cwcc.analysis.metric import MATCH, Metric, metric_of
from cwcc.analysis.outcomes import Thresholds, classify, fitted, scores, statuses
from cwcc.analysis.references import Pair, Reference, pairs, steps_after
from cwcc.analysis.settings import TREATMENTS, codes, groups, varying
from cwcc.analysis.verdicts import NEGLIGIBLE, differences, paired_scores
from cwcc.errors import InputError

# Settings that may follow the onset, and what then stays the same in their place.
_STEADY = {"steps": "recovery", "schedule.strength": "budget", "intervention.start": "lag"}


class Scan(NamedTuple):
    """Runs that differ in the seed and the onset alone."""

    settings: dict[str, Any]
    onset: str  # the column that is scanned
    gains: pd.DataFrame  # over the reference, by seed and onset; more is better
    runs: pd.DataFrame
    references: pd.DataFrame


def _pairs(runs: pd.DataFrame, part: str, reference: Reference) -> list[Pair]:
    """The default reference lacks this `part`, or else both treatments. A frame may have neither."""
    if reference is not None:
        return list(pairs(runs, reference))
    for default in ({f"{part}.kind": "none"}, None):
        try:
            found = list(pairs(runs, default))
        except InputError:
            continue
        if any(len(pair.references) for pair in found):
            return found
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


def scans(
    runs: pd.DataFrame, reference: Reference = None, metric: str | Metric | None = None
) -> Iterator[Scan]:
    """Yield each scan of two or more onsets in `runs`, of decay or of an intervention."""
    metric = metric_of(metric, runs)
    for part in TREATMENTS:
        onset = f"{part}.start"
        if onset not in runs or runs[onset].nunique() < 2:
            continue
        found = [pair for pair in _pairs(runs, part, reference) if pair.runs[onset].notna().all()]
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
                references = pd.concat(theirs)
                yield Scan(
                    settings, onset, gains, pd.concat(ours), references[~references.index.duplicated()]
                )


def scan_edges(
    scan: Scan,
    metric: Metric,
    confidence: float = 0.95,
    level: float = 0.5,
    thresholds: Thresholds | None = None,
) -> Edges:
    """Return `find_edges` of a scan, with the verdicts that its gains alone cannot give."""
    edges = find_edges(scan.gains.columns, scan.gains, metric, confidence, level)
    if not edges.seeds:
        return edges
    ended = scan.runs[statuses(scan.runs).isin(["done", "diverged"])]
    fits = fitted(ended, thresholds) | metric.name.startswith("train_")
    if edges.verdict == "window" and fits.any():
        return edges
    without_edges = Edges(*edges[:5])
    if metric.name.endswith("acc") and "train_acc" in scan.references:
        reasons = classify(scan.references, thresholds)["outcome"] == "reasoning"
        if reasons.mean() > 0.5 and (edges.seeds >= ENOUGH_SEEDS or edges.gain <= NEGLIGIBLE * MATCH):
            return without_edges._replace(verdict="reasons_without_decay")
    if fits.mean() < 0.5:
        return without_edges._replace(verdict="unfitted")
    # A metric that is 0 in every run shows nothing.
    if not scores(pd.concat([ended, scan.references]), metric).any():
        return without_edges._replace(verdict="undecided")
    return edges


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
    table = table.assign(metric=judged.name, margin=judged.margin or math.nan, confidence=confidence)
    return settings[varying(settings, settings.columns)].join(table)


def _span(low: float, high: float, form: str) -> str:
    if math.isfinite(low) and math.isfinite(high):
        return f" ({low:{form}} to {high:{form}})"
    if math.isfinite(low):
        return f" ({low:{form}} or later)"
    return f" ({high:{form}} or earlier)" if math.isfinite(high) else ""


def window_sentence(row: Mapping[str, Any]) -> str:
    """Return a row of `window_edges` as one plain sentence."""
    seeds, name = count(int(row["seeds"]), "seed"), short_name(row["metric"])
    gain = f"{row['gain']:.2g}{_span(row['gain_low'], row['gain_high'], '.2g')}"
    if not row["seeds"]:
        part = row["onset"].removesuffix(".start")
        return (
            f"To say where the window is, the scan needs finished runs to compare with: add none to {part}=."
        )
    if row["verdict"] == "unfitted":
        return "No window can be judged: most runs did not fit the training set."
    if row["verdict"] == "reasons_without_decay":
        return f"No window is needed: most of the {seeds} reason without one."
    if row["verdict"] == "no_window":
        return f"There is no window: over {seeds}, the gain in {name} is at most {row['gain_high']:.2g}."
    if row["gain"] <= NEGLIGIBLE * np.nan_to_num(row["margin"]):
        return f"No window shows yet: over {seeds}, the gain in {name} is {gain}; more seeds may settle it."
    opens = f"is open from the first onset, {row['first_onset']:,},"
    closes = f"is still open at the last onset, {row['last_onset']:,}"
    if not math.isnan(row["opens"]):
        opens = f"opens at step {row['opens']:,.0f}{_span(row['opens_low'], row['opens_high'], ',.0f')}"
    if not math.isnan(row["closes"]):
        closes = f"closes at step {row['closes']:,.0f}{_span(row['closes_low'], row['closes_high'], ',.0f')}"
    text = f"{opens} and {closes}, with a gain in {name} of {gain}"
    if row["seeds"] < ENOUGH_SEEDS:
        return f"On {seeds}, the window {text}; an interval needs more seeds ({ENOUGH_SEEDS} or more)."
    basis = f"{seeds}, {100 * row['confidence']:.3g}% intervals"
    if row["verdict"] == "window":
        return f"The window {text} ({basis})."
    return f"No window is shown yet ({basis}); if there is one, it {text}."
