"""A command line, read and checked once, as the question that a search answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from cwcc.spec.schedules import NoDecay, Window

SEEDS, LEVEL, CONFIDENCE = 16, 0.5, 0.95
WIDTH, RECOVERY, RESOLUTION = "25%", "25%", "0.5%"
_ADVISED = re.compile(r"[+~]*(seed|steps|schedule(\.\w+)?)(=|$)")


@dataclass(frozen=True)
class Question:
    request: Request
    words: tuple[str, ...]  # the overrides and config flags, as typed
    specs: dict[int, RunSpec]  # by seed, the confirming ones included
    seeds: tuple[int, ...]
    fresh_seeds: tuple[int, ...]
    steps: int
    window: Window  # at onset 0
    recovery: int
    onsets: Onsets
    level: float
    confidence: float  # as asked for; `rule` has what the seeds allow
    rule: Rule
    thresholds: Thresholds

    def length(self, onset: int) -> int:
        return onset + self.window.width + self.recovery

    def spec(self, probe: Probe, undecayed_steps: int) -> RunSpec:
        base = self.specs[probe.seed]
        if probe.onset is None:
            return replace(base, schedule=NoDecay(), steps=undecayed_steps)
        return replace(base, schedule=replace(self.window, start=probe.onset), steps=self.length(probe.onset))

    @property
    def most_steps_a_seed(self) -> int:
        return self.steps + self.onsets.most_probes * self.length(0) + self.onsets.most_retraced

    @property
    def most_steps_a_fresh_seed(self) -> int:
        return self.length(self.onsets.last) + self.length(0)

    @property
    def most_steps(self) -> int:
        return len(self.seeds) * self.most_steps_a_seed + len(self.fresh_seeds) * self.most_steps_a_fresh_seed

    def overrides(self, onset: int) -> list[str]:
        """For `python -m cwcc.train`: the probe at `onset`."""
        return [
            *(word for word in self.words if not _ADVISED.match(word)),
            "schedule=window",
            f"schedule.start={onset}",
            f"schedule.width={self.window.width}",
            f"schedule.strength={self.window.strength!r}",
            f"steps={self.length(onset)}",
        ]


def _as_window_runs(words: Sequence[str]) -> list[str]:
    """`words`, as one window at onset 0 for each seed. The user's width and seeds win over the defaults."""
    given = read_layout(parse_arguments(words))
    if given.typed.get("schedule", ("window",)) != ("window",):
        raise InputError("find-window moves a window, so schedule can only be window")
    if "schedule.start" in given.typed:
        raise InputError("schedule.start is what find-window looks for; leave it out")
    grids = [grid for each in given.grids.values() for grid in each]
    added = ["schedule=window", "schedule.start=0"]
    for key, built_in, ours in (("schedule.width", Window().width, WIDTH), ("seed", 0, f"range({SEEDS})")):
        if not any(key in grid.axes or grid.defaults.get(key, built_in) != built_in for grid in grids):
            added.append(f"{key}={ours}")
    return [*words, *added]


def _by_seed(request: Request) -> dict[int, RunSpec]:
    specs = [member.spec for sweep in request.sweeps for member in sweep.members]
    by_seed = {spec.seed: spec for spec in specs}
    if len(by_seed) < len(specs) or len({(spec.steps, spec.schedule) for spec in specs}) > 1:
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
    """The keywords are the flags of those names, as typed."""
    chance, sure = _share("--level", level, LEVEL), _share("--confidence", confidence, CONFIDENCE)
    if sure < 0.5:
        raise InputError(f"--confidence must be at least 0.5, not {confidence}")
    thresholds = Thresholds(None if accuracy is None else number("--accuracy", scalar(accuracy), below=1))
    argv = _as_window_runs(words)
    request = read_request(argv)
    if request.auto:
        raise InputError(
            "find-window tests each onset on a fixed set of seeds, so give 'seed=range(32)', not auto"
        )
    specs = _by_seed(request)
    seeds = tuple(sorted(specs))
    first = specs[seeds[0]]
    steps, window = first.steps, first.schedule
    if not isinstance(window, Window):
        raise InputError("find-window moves a window, so schedule can only be window")
    if window.width >= steps:
        raise InputError(f"schedule.width={window.width} leaves no onset to choose within steps={steps}")
    if not window.strength:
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
        window=window,
        recovery=rest,
        onsets=onsets,
        level=chance,
        confidence=sure,
        rule=rule,
        thresholds=thresholds,
    )
