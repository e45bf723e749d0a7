"""The runs of `cwcc find-window`. A probe has one window, and ends a fixed time after that closes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cwcc.config.request import Request, read_request
from cwcc.config.specs import in_steps, scalar
from cwcc.errors import InputError
from cwcc.search.looks import Looks
from cwcc.search.onsets import FRESH_SEEDS, Search
from cwcc.spec import RunSpec
from cwcc.spec.budget import weight
from cwcc.spec.interventions import Intervention
from cwcc.spec.schedules import NoDecay
from cwcc.sweep.sweep import Member, Sweep

_DEFAULTS = {"seed": "auto", "recovery": "25%"}


def _moved(spec: RunSpec) -> str:
    return "intervention" if hasattr(spec.intervention, "start") else "schedule"


@dataclass(frozen=True)
class Probes:
    """The runs of the search for one setting."""

    sweep: Sweep  # as asked for, with the name, tags and metric
    setting: dict[str, Any]  # what tells it from the other settings
    specs: dict[int, RunSpec]  # by seed, the fresh ones included
    moved: str  # the part whose window moves
    window: Any  # that part
    recovery: int
    equal_budgets: bool
    search: Search

    def fresh_seeds(self, searched: int) -> list[int]:
        """Return the seeds that confirm a search on so many seeds."""
        return sorted(self.specs.keys() - self.search.seeds)[: max(searched, FRESH_SEEDS)]

    def pair(self, seed: int, onset: int) -> tuple[Member, Member]:
        """Return the probe at `onset`, and its reference, which is as long and has no window."""
        window, end = replace(self.window, start=onset), onset + self.window.width
        spec = replace(self.specs[seed], steps=end + self.recovery)
        if self.equal_budgets:
            asked = weight(spec, self.window.start, self.window.start + window.width)
            window = replace(window, strength=window.strength * (asked / weight(spec, onset, end)))
        nothing: Any = NoDecay() if self.moved == "schedule" else Intervention()
        stated = self.setting | {"seed": seed, "steps": spec.steps}
        return (
            Member("window", replace(spec, **{self.moved: window}), stated | {f"{self.moved}.start": onset}),
            Member("none", replace(spec, **{self.moved: nothing}), stated | {self.moved: "none"}),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the settings of the search, as `--json` has them."""
        return {
            "setting": self.setting,
            "metric": self.sweep.metric,
            "level": self.search.level,
            "confidence": self.search.confidence,
            "seeds": self.search.seeds,
            "range": [0, self.search.last],
            "resolution": self.search.resolution,
            "width": self.window.width,
            "strength": getattr(self.window, "strength", None),
            "recovery": self.recovery,
            "most_steps": self.search.most_steps(self.window.width + self.recovery),
        }


def _settings(sweeps: Sequence[Sweep]) -> Iterator[Sequence[Member]]:
    """Yield each setting's runs, one for each seed. Every seed lists the settings in the same order."""
    by_seed: dict[int, dict[str, Member]] = defaultdict(dict)
    for member in (member for sweep in sweeps for member in sweep.members):
        moved = _moved(member.spec)
        if hasattr(getattr(member.spec, moved), "start"):
            but_onset = repr({**member.settings, f"{moved}.start": 0})
            by_seed[member.spec.seed][but_onset] = member
        elif not sweeps[0].experiment:  # a preset's baselines are passed over
            raise InputError(
                "find-window moves a window; leave out each schedule or intervention without one"
            )
    if not by_seed:
        raise InputError(f"find-window moves a window, and {sweeps[0].experiment} has none")
    if len(set(map(len, by_seed.values()))) > 1:
        raise InputError("find-window needs the same settings on every seed; give them all one seed=")
    yield from zip(*(members.values() for members in by_seed.values()), strict=True)


def _probes(request: Request, sweep: Sweep, members: Sequence[Member], search: Search) -> Probes:
    spec, stated = members[0].spec, dict(members[0].settings)
    if stated.get("recovery") is None:
        raise InputError("recovery has no value: find-window needs the steps that follow each window")
    moved, steps = _moved(spec), in_steps("steps", scalar(stated["steps"]), 0)
    window, recovery = getattr(spec, moved), in_steps("recovery", scalar(stated["recovery"]), steps)
    resolution = in_steps("--resolution", search.resolution, steps, least=1)
    if spec.optimizer.lr_steps:  # no probe can recover once the rate has fallen to nothing
        steps = min(steps, spec.optimizer.lr_steps - recovery)
    if window.width >= steps:
        raise InputError(f"{moved}.width={window.width} leaves no onset to choose; lower it, or raise steps")
    if moved == "schedule" and not window.strength:
        raise InputError("schedule.strength and schedule.budget must be above 0, or no onset differs")
    search = replace(search, last=steps - window.width, resolution=resolution)
    budget = moved == "schedule" and stated.get("schedule.budget", request.config.schedule.get("budget"))
    specs = {member.spec.seed: member.spec for member in members}
    return Probes(sweep, stated, specs, moved, window, recovery, bool(budget), search)


def read_probes(
    words: Sequence[str], resolution: Any, confidence: float, level: float
) -> tuple[Request, list[Probes]]:
    """Return the request that the overrides `words` make, and the probes of each of its settings."""
    request = read_request(words, defaults=_DEFAULTS)
    seeds = sorted({member.spec.seed for sweep in request.sweeps for member in sweep.members})
    looks = Looks.of(request) or Looks((len(seeds),))
    fresh = ["seed=auto", f"seed_start={seeds[-1] + 1}", f"looks=[{max(len(seeds), FRESH_SEEDS)}]"]
    confirming = read_request([*words, *fresh], defaults=_DEFAULTS)
    search = Search(0, resolution, tuple(seeds), looks.counts, confidence, level)
    every = [
        _probes(request, sweeps[0], members, search)
        for sweeps in zip(request.sweeps, confirming.sweeps, strict=True)
        for members in _settings(sweeps)
    ]
    for word in words:
        if re.match(rf"\+*({every[0].moved}\.start|reference)=", word):
            raise InputError(f"find-window chooses the onsets and their references itself; leave out {word}")
    swept = {key for each in every for key, x in each.setting.items() if x != every[0].setting.get(key)}
    return request, [replace(p, setting={k: x for k, x in p.setting.items() if k in swept}) for p in every]
