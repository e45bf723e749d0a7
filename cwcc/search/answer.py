"""What `cwcc find-window` found for a setting: as JSON, as text, and as files in the sweep's folder."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cwcc.analysis.edges import edge_difference
from cwcc.analysis.export import to_aligned
from cwcc.analysis.intervals import share_interval
from cwcc.analysis.labels import describe
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.verdicts import BETTER, Comparison
from cwcc.analysis.windows import window_sentence
from cwcc.config.arguments import PROGRAM, command_line
from cwcc.search.onsets import Finding
from cwcc.search.probes import Probes
from cwcc.search.rounds import metric_for
from cwcc.store.files import write_atomically

EDGES = ("opens", "closes")


class Confirmation(NamedTuple):
    """The runs at the advised onset on fresh seeds, their references, and how the two compare."""

    runs: pd.DataFrame
    references: pd.DataFrame
    comparison: Comparison


def _numbers(*values: float) -> list[float | None]:
    """JSON has no NaN and no infinity."""
    return [float(value) if math.isfinite(value) else None for value in values]


@dataclass(frozen=True)
class Answer:
    """The end of one setting's search. `runs` and `references` have their onset in the column `probe`."""

    probes: Probes
    finding: Finding
    runs: pd.DataFrame
    references: pd.DataFrame
    confirmation: Confirmation | None
    level: float
    thresholds: Thresholds

    def _reasoned(self, runs: pd.DataFrame) -> int:
        return int((classify(runs, self.thresholds)["outcome"] == "reasoning").sum())

    def _side(self, onset: int) -> str:
        edges = self.finding.edges
        if edges.verdict == "window" and edges.opens_high <= onset <= edges.closes_low:
            return "inside"
        beyond = edges.verdict == "window" and not edges.opens_low < onset < edges.closes_high
        return "outside" if beyond or edges.verdict == "no_window" else "undecided"

    def _probe(self, onset: int) -> dict[str, Any]:
        reasoned = self._reasoned(self.runs[self.runs["probe"] == onset])
        gain = self.finding.gains[onset].mean()
        return {"onset": onset, "gain": gain, "reasoned": reasoned, "side": self._side(onset)}

    def _edge(self, name: str) -> dict[str, Any]:
        edges, last = self.finding.edges, self.probes.search.last
        low, high = getattr(edges, f"{name}_low"), getattr(edges, f"{name}_high")
        ends = in_range = None
        if edges.verdict == "window" and (high <= 0 or low >= last):
            in_range = False
        elif edges.verdict == "window":
            ends = [math.floor(max(low, 0)), math.ceil(min(high, last))]
            in_range = math.isfinite(high - low) or None
        return {name: ends, f"{name}_in_range": in_range}

    def _confirmation(self, check: Confirmation) -> dict[str, Any]:
        sign, result = metric_for(self.probes.sweep).sign, check.comparison
        reasoned, confidence = self._reasoned(check.runs), self.probes.search.confidence
        chance = share_interval(reasoned, len(check.runs), confidence=confidence, method="exact")
        return {
            "seeds": check.runs["seed"].tolist(),
            "reasoned": reasoned,
            "reasoned_without_decay": self._reasoned(check.references),
            "chance": [chance.low, chance.high],
            "gain": sorted([sign * result.low, sign * result.high]),
            "confirmed": result.verdict == BETTER,
        }

    def _warnings(self) -> Iterator[str]:
        name = metric_for(self.probes.sweep).name
        if not self.runs[name].any() and not self.references[name].any():
            yield f"{name} is 0 in every run, so judge another metric"
        if self.finding.edges.verdict == "unfitted":
            outcomes = classify(self.references)["outcome"]
            if (outcomes == "diverged").mean() > 0.5:
                yield "runs with no window diverge too, so lower optimizer.lr"
            elif outcomes.isin(["diverged", "unfitted"]).mean() > 0.5:
                yield "runs with no window do not fit either, so give more steps or a larger model.dim"
            else:
                yield "runs with no window fit, so give a longer --recovery or a weaker window"

    def to_dict(self, words: Sequence[str], first: "Answer") -> dict[str, Any]:
        """Return the object that `--json` prints, for the command's `words` and its `first` setting."""
        (gains, edges), check, search = self.finding, self.confirmation, self.probes.search
        longest = self.references[self.references["probe"] == search.last]
        later = {}
        if first is not self and edges.verdict == first.finding.edges.verdict == "window":
            for name in EDGES:
                gap = edge_difference(gains, first.finding.gains, name, search.confidence, self.level)
                later[name] = _numbers(*gap[:3])
        return self.probes.to_dict() | {
            "level": self.level,
            "seeds": gains.index.tolist(),
            "found": edges.verdict == "window",
            "verdict": edges.verdict,
            "gain": _numbers(edges.gain_low, edges.gain_high),
            **self._edge("opens"),
            **self._edge("closes"),
            "estimates": {name: _numbers(getattr(edges, name))[0] for name in ("gain", *EDGES)},
            "later_than_first": later,
            "overrides": check and self.probes.overrides(words, self.finding.advice()),
            "confirmation": check and self._confirmation(check),
            "reasoned_without_decay": self._reasoned(longest),
            "probes": [self._probe(onset) for onset in gains.columns.tolist()],
            "warnings": list(self._warnings()),
        }

    def text(self, found: dict[str, Any]) -> str:
        """Return `found`, the result of `to_dict`, for people."""
        edges = self.finding.edges._asdict()
        margin = metric_for(self.probes.sweep).margin or math.nan
        scanned = {"first_onset": 0, "last_onset": self.probes.search.last, "margin": margin}
        lines = [describe(found["setting"]), to_aligned(pd.DataFrame(found["probes"]))]
        lines.append(window_sentence(found | edges | scanned))
        lines += [f"warning: {line}" for line in found["warnings"]]
        for name, (gap, *ends) in found["later_than_first"].items():
            if gap is not None:
                low, high = ("out of range" if end is None else f"{end:+,.0f}" for end in ends)
                lines.append(f"It {name} {gap:+,.0f} steps [{low}, {high}] from the first setting's window.")
        check = found["confirmation"]
        if check:
            lines.append(f"Advice: {command_line(PROGRAM, found['overrides'])}")
            result, seeds = "Confirmed" if check["confirmed"] else "NOT confirmed", check["seeds"]
            gain = "{:.2g} to {:.2g}".format(*check["gain"])
            lines.append(f"{result} on seeds {seeds[0]} to {seeds[-1]}, where the gain is {gain}.")
        return "\n".join(filter(None, lines))


def save(directory: Path, answers: Sequence[Answer], records: Sequence[dict[str, Any]]) -> None:
    """Add `records` to window.json in a sweep's folder, and draw `answers` as window.png and window.pdf."""
    from cwcc.analysis.figures.canvas import offscreen
    from cwcc.analysis.figures.window import window_figure
    from cwcc.analysis.style import save_figure

    path = directory / "window.json"
    try:
        earlier = json.loads(path.read_bytes())  # other flags may have ended on the same runs
    except (FileNotFoundError, ValueError):
        earlier = []
    new = [record for record in records if record not in earlier]
    if new or not path.with_suffix(".png").exists():  # so that a finished search needs no write
        write_atomically(path, json.dumps([*earlier, *new], indent=1).encode())
        panels = [(describe(answer.probes.setting), *answer.finding) for answer in answers]
        with offscreen():
            save_figure(window_figure(panels, records[0]["metric"]), directory / "window")
