"""`cwcc find-window [overrides]`: where the window opens and closes, and the overrides to use."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from cwcc.config.arguments import command_line, parse_arguments
from cwcc.config.specs import scalar
from cwcc.errors import InputError, Parser, number
from cwcc.sweep.text import printable

_PLAN = (
    "Searching onsets 0 to {range[1]:,}, at least {resolution:,} apart. Each probe has a window of {width:,} "
    "steps, then {recovery:,} to recover. At most {most_steps:,} steps."
)


def _parser() -> Parser:
    about = "Overrides are those of training, with seed=auto by default. The same command again resumes."
    parser = Parser("cwcc find-window", "%(prog)s [key=value ...] [options]", about, allow_abbrev=False)
    add = parser.add_argument
    add("--level", type=float, default=0.5, help="the share of the plateau that marks an edge (0.5)")
    add("--confidence", type=float, default=0.95, help="the chance that each interval holds (0.95)")
    add("--accuracy", type=float, help="a run reasons above this (0.5, or more if guessing is easy)")
    add("--recovery", help="steps that every probe trains after its window (25%% of steps)")
    add("--resolution", type=scalar, default="0.5%", help="the finest spacing of onsets (0.5%% of steps)")
    add("--json", action="store_true", help="print only a line of JSON for each setting")
    add("--dry-run", action="store_true", help="print the first round and the most that can follow")
    return parser


def _search(words: list[str], flags: Namespace, command: str) -> int:
    from cwcc.analysis.labels import describe
    from cwcc.analysis.outcomes import Thresholds
    from cwcc.search.probes import read_probes
    from cwcc.search.question import ask
    from cwcc.search.window import FindWindow

    request, settings = read_probes(words, flags.resolution, flags.confidence, flags.level)
    task = request.sweeps[0].members[0].spec.task
    if flags.accuracy is not None and not task.build().chance <= flags.accuracy < 1:
        raise InputError(f"--accuracy must lie between what guessing scores and 1, not {flags.accuracy}")
    plans = [probes.to_dict() for probes in settings]
    if flags.dry_run and flags.json:
        print(*map(json.dumps, plans), sep="\n")
        return 0
    for plan in plans:
        text = f"{describe(plan['setting'])}\n{_PLAN.format_map(plan)}".lstrip()
        print(printable(text), file=sys.stdout if flags.dry_run else sys.stderr)
    question = FindWindow(settings, Thresholds(flags.accuracy), command)
    outcome, answers = ask(replace(request, dry_run=flags.dry_run), question)
    if outcome is None or answers is None:
        return outcome.status if outcome else 0

    from cwcc.search.answer import save, to_dict, to_text

    records = [to_dict(answer, answers[0], words) for answer in answers]
    for answer, record in zip(answers, records, strict=True):
        line = json.dumps(record | {"steps_trained": outcome.steps_trained})
        record["text"] = to_text(answer, record)
        print(line if flags.json else printable(record["text"] + "\n"))
    save(outcome.directories[0], answers, records)
    saved = f"Trained {outcome.steps_trained:,} steps. Saved in {outcome.directories[0]}"
    print(printable(saved), file=sys.stderr if flags.json else sys.stdout)
    return 0


def main(argv: Sequence[str]) -> int:
    """Run the search that the words `argv` describe, print its answer, and return the exit status."""
    flags, words = _parser().parse_known_args(argv)
    if parse_arguments(words).shows:
        raise InputError("--cfg and --info go with cwcc train")
    number("--level", flags.level, positive=True, below=1)
    if not 0.5 <= flags.confidence < 1:
        raise InputError(f"--confidence must be at least 0.5 and below 1, not {flags.confidence}")
    if flags.recovery:
        words.append(f"recovery={flags.recovery}")
    try:
        return _search(words, flags, command_line("cwcc find-window", argv))
    except OSError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 1
