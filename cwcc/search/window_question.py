"""A command line, read and checked once, as the question that a search answers."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cwcc.analysis.chance import chance_level
from cwcc.analysis.outcomes import Thresholds
from cwcc.config.arguments import parse_arguments
from cwcc.config.layout import read_layout
from cwcc.config.request import Request, read_request
from cwcc.config.specs import in_steps, scalar
from cwcc.errors import InputError, number
from cwcc.search.edges import Probe
from cwcc.search.held_out import split_held_out
from cwcc.search.onsets import Onsets
from cwcc.search.rule import Rule, fewest_seeds, make_rule
from cwcc.spec import RunSpec
from cwcc.spec.interventions import Intervention, Windowed
from cwcc.spec.schedules import NoDecay, Window

SEEDS, LEVEL, CONFIDENCE = 16, 0.5, 0.95
WIDTH, RECOVERY, RESOLUTION = "25%", "25%", "0.5%"
_NO_WINDOW = "find-window moves a window, so without an intervention, schedule can only be window"
# The advice states these in steps, since a share would move when the advice changes `steps`.
_ADVISED = re.compile(
    r"[+~]*(seed|steps|schedule(\.\w+)?|intervention\.(start|width)|optimizer\.(warmup|lr_steps))(=|$)"
)


@dataclass(frozen=True)
class Question:
    """Everything that a search is asked. It moves `window`, which is the run's `moved` part."""

    request: Request
    words: tuple[str, ...]  # the overrides and config flags, as typed
    specs: dict[int, RunSpec]  # by seed, the confirming ones included
    seeds: tuple[int, ...]
    fresh_seeds: tuple[int, ...]
    steps: int
    moved: str  # "schedule" or "intervention"
    window: Window | Windowed  # at onset 0
    recovery: int
    onsets: Onsets
    level: float
    confidence: float  # as asked for; `rule` has what the seeds allow
    rule: Rule
    thresholds: Thresholds

    def length(self, onset: int) -> int:
        """Return the steps of the probe at `onset`: every probe has as long to recover from its window."""
        return onset + self.window.width + self.recovery

    def spec(self, probe: Probe, baseline_steps: int) -> RunSpec:
        """Return the run of `probe`. If it has no onset, it has no window and lasts `baseline_steps`."""
        if probe.onset is None:
            part: Any = NoDecay() if self.moved == "schedule" else Intervention()
        else:
            part = replace(self.window, start=probe.onset)
        steps = baseline_steps if probe.onset is None else self.length(probe.onset)
        return replace(self.specs[probe.seed], steps=steps, **{self.moved: part})

    @property
    def most_steps_a_seed(self) -> int:
        """The most steps that the search can train for one seed."""
        return self.steps + self.onsets.most_probes * self.length(0) + self.onsets.most_retraced

    @property
    def most_steps_a_fresh_seed(self) -> int:
        """The most steps that the confirmation can train for one seed."""
        return self.length(self.onsets.last) + self.length(0)

    @property
    def most_steps(self) -> int:
        """The most steps that the search and its confirmation can train in all."""
        return len(self.seeds) * self.most_steps_a_seed + len(self.fresh_seeds) * self.most_steps_a_fresh_seed

    def overrides(self, onset: int) -> list[str]:
        """Return the overrides with which `python -m cwcc.train` trains the probe at `onset`."""
        spec = self.spec(Probe(onset, self.seeds[0]), self.steps)
        schedule = spec.schedule.to_dict()
        stated = {"schedule": schedule.pop("kind")} | {f"schedule.{key}": x for key, x in schedule.items()}
        if self.moved == "intervention":
            stated |= {"intervention.start": onset, "intervention.width": self.window.width}
        timing = {"optimizer.warmup": spec.optimizer.warmup, "optimizer.lr_steps": spec.optimizer.lr_steps}
        stated |= {key: value for key, value in timing.items() if value} | {"steps": spec.steps}
        texts = (x if isinstance(x, str) else json.dumps(x, separators=(",", ":")) for x in stated.values())
        kept = (word for word in self.words if not _ADVISED.match(word))
        return [*kept, *map("{}={}".format, stated, texts)]


def _as_window_runs(words: Sequence[str]) -> tuple[str, list[str]]:
    """Return the part to move, and `words` as a window at onset 0. The user's width and seeds are kept."""
    given = read_layout(parse_arguments(words))
    grids = [grid for each in given.grids.values() for grid in each]
    moved = "intervention" if any("intervention.start" in grid.defaults for grid in grids) else "schedule"
    if f"{moved}.start" in given.typed:
        raise InputError(f"{moved}.start is what find-window looks for; leave it out")
    added, defaults = [f"{moved}.start=0"], [("seed", 0, f"range({SEEDS})")]
    if moved == "schedule":
        if given.typed.get("schedule", ("window",)) != ("window",):
            raise InputError(_NO_WINDOW)
        added.append("schedule=window")
        defaults.append(("schedule.width", Window().width, WIDTH))
    for key, built_in, ours in defaults:
        if not any(key in grid.axes or grid.defaults.get(key, built_in) != built_in for grid in grids):
            added.append(f"{key}={ours}")
    return moved, [*words, *added]


def _by_seed(request: Request) -> dict[int, RunSpec]:
    specs = [member.spec for sweep in request.sweeps for member in sweep.members]
    by_seed = {spec.seed: spec for spec in specs}
    configs = {(spec.steps, spec.schedule, spec.intervention) for spec in specs}
    if len(by_seed) < len(specs) or len(configs) > 1:
        raise InputError("find-window searches one config at a time: only seed may take several values")
    return by_seed


def _share(flag: str, text: str | None, default: float) -> float:
    return default if text is None else number(flag, scalar(text), positive=True, below=1)


def read_question(
    words: Sequence[str],
    *,
    level: str | None = None,
    confidence: str | None = None,
    accuracy: str | None = None,
    recovery: str | None = None,
    resolution: str | None = None,
) -> Question:
    """Return the question that the overrides `words` ask. Each keyword is the flag of that name, as typed.

    Raises `InputError` if it cannot be searched. Warnings are added to the notices of its request.
    """
    chance, sure = _share("--level", level, LEVEL), _share("--confidence", confidence, CONFIDENCE)
    if sure < 0.5:
        raise InputError(f"--confidence must be at least 0.5, not {confidence}")
    thresholds = Thresholds(None if accuracy is None else number("--accuracy", scalar(accuracy), below=1))
    moved, argv = _as_window_runs(words)
    request = read_request(argv)
    if request.auto:
        raise InputError(
            "find-window tests each onset on a fixed set of seeds, so give 'seed=range(32)', not auto"
        )
    specs = _by_seed(request)
    seeds = tuple(sorted(specs))
    first = specs[seeds[0]]
    steps, window = first.steps, getattr(first, moved)
    if not isinstance(window, Window | Windowed):
        raise InputError(_NO_WINDOW)
    if window.width >= steps:
        raise InputError(f"{moved}.width={window.width} leaves no onset to choose within steps={steps}")
    if isinstance(window, Window) and not window.strength:
        raise InputError("schedule.strength and schedule.budget must be above 0, or no onset differs")
    cell = in_steps("--resolution", scalar(RESOLUTION if resolution is None else resolution), steps, least=1)
    rest = in_steps("--recovery", scalar(RECOVERY if recovery is None else recovery), steps)
    onsets = Onsets(steps - window.width, cell)

    rule = make_rule(len(seeds), chance, sure, onsets.risky_tests)
    if rule.confidence < sure:
        needed = fewest_seeds(chance, sure, onsets.risky_tests)
        lack = f"{sure * 100:g}% confidence at a level of {chance:g} needs {needed} seeds, not {len(seeds)}"
        if level is not None or confidence is not None:
            raise InputError(f"{lack}: give 'seed=range({needed})' or more")
        request.notices.append(f"warning: {lack}. The intervals will show only where these seeds all agree")
    if (end := first.optimizer.lr_steps) and end < steps + rest:
        request.notices.append(
            f"warning: the learning rate is 0 from step {end:,}, so late probes cannot recover; "
            f"optimizer.lr_steps={steps + rest} covers them all"
        )
    guess = max(map(chance_level, split_held_out(first.task.build())))
    if thresholds.reasoning is not None and thresholds.reasoning < guess:
        request.notices.append(
            f"warning: guessing scores {guess:.2f}, so --accuracy={accuracy} counts it as reasoning"
        )

    # Two tests, as the confirming interval has two tails.
    fresh = range(seeds[-1] + 1, seeds[-1] + 1 + max(len(seeds), fewest_seeds(chance, sure, tests=2)))
    specs |= _by_seed(read_request([*argv, f"seed=range({fresh.start},{fresh.stop})"]))
    return Question(
        request=request,
        words=tuple(words),
        specs=specs,
        seeds=seeds,
        fresh_seeds=tuple(fresh),
        steps=steps,
        moved=moved,
        window=window,
        recovery=rest,
        onsets=onsets,
        level=chance,
        confidence=sure,
        rule=rule,
        thresholds=thresholds,
    )
