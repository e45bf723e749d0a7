"""The runs of `cwcc find-window`. A probe has one window, and ends a fixed time after that closes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cwcc.config.arguments import parse_arguments
from cwcc.config.layout import Layout, read_layout
from cwcc.config.mappings import words_of
from cwcc.config.request import Request, read_request
from cwcc.config.specs import in_steps
from cwcc.errors import InputError
from cwcc.search.looks import Looks
from cwcc.search.onsets import Search
from cwcc.search.rounds import metric_for
from cwcc.spec import RunSpec
from cwcc.spec.budget import weight
from cwcc.spec.interventions import Intervention
from cwcc.spec.schedules import NoDecay, Window
from cwcc.sweep.sweep import Member, Sweep

FRESH_SEEDS = 12  # at least; with fewer, even a large gain is seldom shown to be above 0
# The advice leaves these out, or states them in steps, since a share would move when it changes `steps`.
_ADVISED = re.compile(r"seed(_start)?|looks|recovery|schedule(\.\w+)?")


@dataclass(frozen=True)
class Probes:
    """The runs of the search for one setting, which moves the window of the part `moved`."""

    sweep: Sweep  # as asked for, with the name, tags and metric
    setting: dict[str, Any]  # what tells it from the other settings
    specs: dict[int, RunSpec]  # by seed, the fresh ones included, with the window at onset 0
    moved: str  # "schedule" or "intervention"
    recovery: int
    equal_budgets: bool
    search: Search

    @property
    def window(self) -> Any:
        """The schedule or the intervention, at onset 0."""
        return getattr(self.specs[self.search.seeds[0]], self.moved)

    def length(self, onset: int) -> int:
        """Return the steps of the probe at `onset`."""
        return onset + self.window.width + self.recovery

    def fresh_seeds(self, searched: int) -> list[int]:
        """Return the seeds that confirm a search on so many seeds."""
        return sorted(set(self.specs) - set(self.search.seeds))[: max(searched, FRESH_SEEDS)]

    def pair(self, seed: int, onset: int) -> tuple[Member, Member]:
        """Return the probe at `onset`, and its reference, which is as long and has no window."""
        spec, window = replace(self.specs[seed], steps=self.length(onset)), replace(self.window, start=onset)
        if self.equal_budgets:
            ratio = weight(spec, 0, window.width) / weight(spec, onset, onset + window.width)
            window = replace(window, strength=window.strength * ratio)
        nothing: Any = NoDecay() if self.moved == "schedule" else Intervention()
        probe, reference = replace(spec, **{self.moved: window}), replace(spec, **{self.moved: nothing})
        return Member("window", probe), Member("none", reference)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings of the search, as `--json` has them."""
        search, seeds = self.search, len(self.search.seeds)
        fresh_steps = len(self.fresh_seeds(seeds)) * (self.length(search.last) + self.length(0))
        return {
            "setting": self.setting,
            "metric": metric_for(self.sweep).name,
            "confidence": search.confidence,
            "seeds": list(search.seeds),
            "range": [0, search.last],
            "resolution": search.resolution,
            "width": self.window.width,
            "strength": getattr(self.window, "strength", None),
            "recovery": self.recovery,
            "most_steps": search.most_steps(self.length(0)) + fresh_steps,
        }

    def overrides(self, words: Sequence[str], onset: int) -> list[str]:
        """Return the command's `words`, changed so that they train the probe at `onset`."""
        spec = self.pair(self.search.seeds[0], onset)[0].spec
        stated = self.setting | {f"schedule.{key}": value for key, value in spec.schedule.to_dict().items()}
        if self.moved == "intervention":
            stated |= {"intervention.start": onset, "intervention.width": self.window.width}
        timing = {"optimizer.warmup": spec.optimizer.warmup, "optimizer.lr_steps": spec.optimizer.lr_steps}
        stated |= {key: value for key, value in timing.items() if value} | {"steps": spec.steps}
        stated = {key.removesuffix(".kind"): value for key, value in stated.items() if key != "recovery"}
        kept = []
        for word in words:
            key = word.partition("=")[0].lstrip("+~")
            if key not in stated and not _ADVISED.fullmatch(key):
                kept.append(word)
        return [*kept, *words_of([stated])]


def _given(layout: Layout, key: str, built_in: object = None) -> list[Any]:
    """Return the values that the user's words, presets or config files give `key`."""
    values = []
    for grid in layout.all_grids:
        if key in grid.axes or grid.defaults.get(key, built_in) != built_in:
            values += grid.axes.get(key, [grid.defaults.get(key)])
    return list(dict.fromkeys(values))


def _moved(layout: Layout) -> str:
    intervenes = any("intervention.start" in grid.defaults for grid in layout.all_grids)
    moved = "intervention" if intervenes else "schedule"
    if f"{moved}.start" in layout.typed:
        raise InputError(f"{moved}.start is what find-window looks for; leave it out")
    if not intervenes and list(layout.typed.get("schedule", ["window"])) != ["window"]:
        raise InputError("find-window moves a window, so with no intervention, schedule must be window")
    return moved


def _settings(requests: Sequence[Request]) -> list[tuple[Sweep, dict[int, RunSpec]]]:
    """Return each setting's runs by seed. Every seed lists the settings in the same order."""
    settings = []
    for sweeps in zip(*(request.sweeps for request in requests), strict=True):
        by_seed: dict[int, dict[str, RunSpec]] = defaultdict(dict)
        for member in (member for sweep in sweeps for member in sweep.members):
            by_seed[member.spec.seed][member.spec.run_id] = member.spec
        if len(set(map(len, by_seed.values()))) > 1:
            raise InputError("find-window needs the same settings on every seed; give them all one seed=")
        for specs in zip(*(each.values() for each in by_seed.values()), strict=True):
            settings.append((sweeps[0], dict(zip(by_seed, specs, strict=True))))
    return settings


def _flat(spec: RunSpec, recovery: object) -> dict[str, Any]:
    flat = {"recovery": recovery}
    for name, value in spec.to_dict().items():
        flat |= {f"{name}.{key}": x for key, x in value.items()} if isinstance(value, dict) else {name: value}
    return {key: value for key, value in flat.items() if not key.endswith(("digest", "revised", "engine"))}


def _last_onset(spec: RunSpec, moved: str, recovery: int) -> int:
    window = getattr(spec, moved)
    if not hasattr(window, "width"):
        raise InputError(f"find-window moves a window, and {moved}={window.kind} has none; leave it out")
    if isinstance(window, Window) and not window.strength:
        raise InputError("schedule.strength and schedule.budget must be above 0, or no onset differs")
    end, limit = spec.steps, f"steps={spec.steps}"
    lr_steps = spec.optimizer.lr_steps
    if lr_steps and lr_steps - recovery < end:  # no probe can recover once the rate has fallen to nothing
        end, limit = lr_steps - recovery, f"optimizer.lr_steps={lr_steps} less recovery={recovery}"
    if window.width >= end:
        raise InputError(f"{moved}.width={window.width} leaves no onset to choose within {limit}")
    return end - window.width


def read_probes(
    words: Sequence[str], recovery: object, resolution: object, confidence: float
) -> tuple[Request, list[Probes]]:
    """Return the request that the overrides `words` make, and the probes of each of its settings."""
    # Those two keys are refused until `seed=auto` has been added.
    layout = read_layout(parse_arguments([w for w in words if not re.match("(looks|seed_start)=", w)]))
    moved = _moved(layout)
    argv = [*words, f"{moved}.start=0"]
    if moved == "schedule":
        argv.append("schedule=window")
    if not _given(layout, "seed", 0):
        argv.append("seed=auto")
    recoveries = _given(layout, "recovery")
    if recoveries:
        argv.append("recovery=null")
    if recovery is not None or not recoveries:
        recoveries = ["25%" if recovery is None else recovery]
    request = read_request(argv)
    if request.auto and request.auto.reference:
        raise InputError("find-window compares with the same run without its window; leave reference out")

    seeds = sorted({member.spec.seed for sweep in request.sweeps for member in sweep.members})
    looks = Looks.of(request) or Looks((len(seeds),))
    fresh = ["seed=auto", f"seed_start={seeds[-1] + 1}", f"looks=[{max(len(seeds), FRESH_SEEDS)}]"]
    confirming = read_request([*argv, *fresh])
    equal_budgets = moved == "schedule" and bool(_given(layout, "schedule.budget"))
    every = []
    for sweep, specs in _settings([request, confirming]):
        first = specs[seeds[0]]
        cell = in_steps("--resolution", resolution, first.steps, least=1)
        for rest in (in_steps("recovery", each, first.steps) for each in recoveries):
            search = Search(_last_onset(first, moved, rest), cell, tuple(seeds), looks.counts, confidence)
            setting = _flat(first, rest if len(recoveries) > 1 else None)
            every.append(Probes(sweep, setting, specs, moved, rest, equal_budgets, search))
    swept = {key for each in every for key, x in each.setting.items() if x != every[0].setting.get(key)}
    return request, [replace(p, setting={k: x for k, x in p.setting.items() if k in swept}) for p in every]
