"""What `cwcc find-window` found for a setting: as JSON, as text, and as files in the sweep's folder."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from cwcc.analysis.edges import Edges, edge_difference
from cwcc.analysis.export import to_aligned
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.window import window_figure
from cwcc.analysis.intervals import share_interval
from cwcc.analysis.labels import describe
from cwcc.analysis.style import save_figure
from cwcc.analysis.verdicts import BETTER, compare
from cwcc.analysis.windows import window_sentence
from cwcc.config.arguments import PROGRAM, command_line
from cwcc.config.mappings import words_of
from cwcc.search.probes import Probes
from cwcc.search.rounds import metric_for
from cwcc.search.window import Answer, Sides
from cwcc.store.files import write_atomically

# The advice leaves these out, or states them in steps, since a share would move when it changes `steps`.
_ADVISED = re.compile(r"[+~]*(seed|seed_start|looks|recovery|schedule\.\w+)=")


def _number(value: float) -> float | None:
    """JSON has no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def _reasoned(runs: pd.DataFrame) -> int:
    return int(sum(runs["outcome"] == "reasoning"))


def _side(edges: Edges, onset: int) -> str:
    if edges.verdict != "window":
        return "outside" if edges.verdict == "no_window" else "undecided"
    if edges.opens_high <= onset <= edges.closes_low:
        return "inside"
    return "undecided" if edges.opens_low < onset < edges.closes_high else "outside"


def _overrides(probes: Probes, words: Sequence[str], onset: int) -> list[str]:
    """Return the command's `words`, changed so that they train the probe at `onset`."""
    spec = probes.pair(probes.search.seeds[0], onset)[0].spec
    schedule = spec.schedule.to_dict()
    stated = {key: value for key, value in probes.setting.items() if not _ADVISED.match(f"{key}=")}
    stated["schedule"] = schedule.pop("kind")
    stated |= {f"schedule.{key}": value for key, value in schedule.items()}
    stated |= {f"{probes.moved}.start": onset, f"{probes.moved}.width": probes.window.width}
    timing = {"optimizer.warmup": spec.optimizer.warmup, "optimizer.lr_steps": spec.optimizer.lr_steps}
    stated |= {key: value for key, value in timing.items() if value} | {"steps": spec.steps}
    kept = [word for word in words if not _ADVISED.match(word) and word.partition("=")[0] not in stated]
    return [*kept, *words_of([stated])]


def _confirmation(probes: Probes, fresh: Sides) -> dict[str, Any]:
    metric, confidence = metric_for(probes.sweep), probes.search.confidence
    result, reasoned = compare(*fresh, metric, confidence), _reasoned(fresh.runs)
    return {
        "seeds": fresh.runs["seed"].tolist(),
        "reasoned": reasoned,
        "reasoned_without_decay": _reasoned(fresh.references),
        "chance": share_interval(reasoned, len(fresh.runs), confidence=confidence, method="exact")[1:3],
        "gain": sorted([metric.sign * result.low, metric.sign * result.high]),
        "confirmed": result.verdict == BETTER,
    }


def _warnings(answer: Answer) -> Iterator[str]:
    name, (runs, references) = metric_for(answer.probes.sweep).name, answer.scan
    if not runs[name].any() and not references[name].any():
        yield f"{name} is 0 in every run, so judge another metric"
    if answer.finding.edges.verdict == "unfitted":
        yield {
            "diverged": "runs with no window diverge too, so lower optimizer.lr",
            "unfitted": "runs with no window do not fit either, so give more steps or a larger model.dim",
        }.get(references["outcome"].mode()[0], "give a longer recovery, or a weaker window")


def to_dict(answer: Answer, first: Answer, words: Sequence[str]) -> dict[str, Any]:
    """Return the object that `--json` prints, given the `first` answer and the command's `words`."""
    probes, (gains, edges), (runs, references), fresh = answer
    search, found = probes.search, edges.verdict == "window"
    record: dict[str, Any] = probes.to_dict() | {
        "seeds": gains.index.tolist(),
        "found": found,
        "verdict": edges.verdict,
        "gain": [_number(edges.gain_low), _number(edges.gain_high)],
        "estimates": {name: _number(getattr(edges, name)) for name in ("gain", "opens", "closes")},
        "later_than_first": {},
        "overrides": fresh and _overrides(probes, words, answer.finding.advice()),
        "confirmation": fresh and _confirmation(probes, fresh),
        "reasoned_without_decay": _reasoned(references[references["probe"] == search.last]),
        "probes": [
            {"onset": at, "gain": gains[at].mean(), "reasoned": _reasoned(rows), "side": _side(edges, at)}
            for at, rows in runs.groupby("probe")
        ],
        "warnings": list(_warnings(answer)),
    }
    for name in ("opens", "closes"):
        low, high = getattr(edges, f"{name}_low"), getattr(edges, f"{name}_high")
        ends = in_range = None
        if found and (high <= 0 or low >= search.last):
            in_range = False
        elif found:
            ends = [math.floor(max(low, 0)), math.ceil(min(high, search.last))]
            in_range = math.isfinite(high - low) or None
        record |= {name: ends, f"{name}_in_range": in_range}
        if found and first.fresh and first is not answer:
            gap = edge_difference(gains, first.finding.gains, name, search.confidence, search.level)
            record["later_than_first"][name] = list(map(_number, gap[:3]))
    return record


def to_text(answer: Answer, record: dict[str, Any]) -> str:
    """Return `record`, the result of `to_dict`, for people."""
    metric = metric_for(answer.probes.sweep)
    row = record | answer.finding.edges._asdict()
    row |= {"metric": metric.name, "sign": metric.sign, "margin": metric.margin or 0}
    lines = [
        describe(record["setting"]),
        to_aligned(pd.DataFrame(record["probes"])),
        window_sentence(row | {"first_onset": 0, "last_onset": answer.probes.search.last}),
        *(f"warning: {line}" for line in record["warnings"]),
    ]
    for name, steps in record["later_than_first"].items():
        if steps[0] is not None:
            texts = ("out of range" if each is None else f"{each:+,.0f}" for each in steps)
            lines.append("It {} {} steps ({} to {}) after the first setting's window.".format(name, *texts))
    check = record["confirmation"]
    if check:
        result, seeds = "Confirmed" if check["confirmed"] else "NOT confirmed", check["seeds"]
        gain = "{:.2g} to {:.2g}".format(*check["gain"])
        lines.append(f"Advice: {command_line(PROGRAM, record['overrides'])}")
        lines.append(f"{result} on seeds {seeds[0]} to {seeds[-1]}, where the gain is {gain}.")
    return "\n".join(lines).lstrip("\n")


def save(directory: Path, answers: Sequence[Answer], records: Sequence[dict[str, Any]]) -> None:
    """Add `records` to window.json in a sweep's folder, and draw `answers` as window.png and window.pdf."""
    path, earlier = directory / "window.json", []
    with suppress(FileNotFoundError, ValueError):
        earlier = json.loads(path.read_bytes())  # other flags may have ended on the same runs
    new = [record for record in json.loads(json.dumps(records)) if record not in earlier]
    if new:  # so that a finished search needs no write
        panels = [(describe(answer.probes.setting), *answer.finding) for answer in answers]
        with offscreen():
            save_figure(window_figure(panels, records[0]["metric"]), directory / "window")
        write_atomically(path, json.dumps(earlier + new, indent=1).encode())
