"""`cwcc find-window [overrides]`: where the window opens and closes, and the overrides to use."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cwcc.config.arguments import command_line, parse_arguments
from cwcc.config.specs import scalar
from cwcc.errors import InputError, Parser, number
from cwcc.sweep.text import printable

_SETTINGS = {
    "level": ("P", "an edge is where the gain crosses this share of its plateau (0.5)"),
    "confidence": ("P", "the chance that each interval holds (0.95)"),
    "accuracy": ("A", "a run reasons if its held-out accuracy is above A (0.5, or more if guessing is easy)"),
    "recovery": ("STEPS", "steps that every probe trains after its window (25%% of steps)"),
    "resolution": ("STEPS", "the finest spacing of onsets (0.5%% of steps)"),
}
_EXAMPLES = """\
Overrides are those of training, with seed=auto by default.

examples:
  cwcc find-window --dry-run                          the first round, and the most that can follow
  cwcc find-window task=chain --json
  cwcc find-window model.gamma=0.5,0.8,1.1            a window for each, and how they differ
  cwcc find-window intervention=lr                    move that window, and leave the schedule alone
  cwcc find-window schedule.width=2000 seed_start=100 hydra/launcher=submitit_slurm

The same command again resumes."""
_PLAN = (
    "Searching onsets 0 to {range[1]:,}, at least {resolution:,} apart. Each probe has a window of {width:,} "
    "steps, then {recovery:,} to recover. At most {most_steps:,} steps."
)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name, (metavar, text) in _SETTINGS.items():
        add(f"--{name}", metavar=metavar, help=text)
    add("--json", action="store_true", help="print a line of JSON for each setting, and nothing else")
    add("--dry-run", action="store_true", help="print the first round and the most that can follow")
    add("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="more presets and groups")
    add("--config-name", "-cn", metavar="NAME", help="another primary config file")
    add("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments and help to `parser`."""
    parser.usage = "%(prog)s [key=value ...] [options]"
    parser.epilog = _EXAMPLES
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    _add_flags(parser)
    parser.set_defaults(print_help=parser.print_help)


def _search(words: Sequence[str], flags: dict[str, Any], command: str, dry_run: bool, as_json: bool) -> int:
    from cwcc.analysis.outcomes import Thresholds
    from cwcc.search.answer import save
    from cwcc.search.probes import read_probes
    from cwcc.search.question import ask
    from cwcc.search.window import FindWindow

    level = number("--level", flags.get("level", 0.5), positive=True, below=1)
    confidence = number("--confidence", flags.get("confidence", 0.95), below=1)
    if confidence < 0.5:
        raise InputError(f"--confidence must be at least 0.5, not {confidence}")
    thresholds = Thresholds(number("--accuracy", flags["accuracy"], below=1) if "accuracy" in flags else None)
    request, settings = read_probes(words, flags.get("recovery"), flags.get("resolution", "0.5%"), confidence)
    if thresholds.reasoning is not None:
        chance = next(iter(settings[0].specs.values())).task.build().chance
        if thresholds.reasoning < chance:
            raise InputError(f"--accuracy must be at least {chance:.3g}, which guessing scores")
    plans = [probes.to_dict() | {"level": level} for probes in settings]
    if dry_run and as_json:
        print(*map(json.dumps, plans), sep="\n")
        return 0
    print(*map(_PLAN.format_map, plans), sep="\n", file=sys.stdout if dry_run else sys.stderr)

    question = FindWindow(settings, level, thresholds, command)
    outcome, answers = ask(replace(request, dry_run=dry_run), question)
    if outcome is None or answers is None:
        return outcome.status if outcome else 0
    records = [answer.to_dict(words, answers[0]) for answer in answers]
    texts = [answer.text(record) for answer, record in zip(answers, records, strict=True)]
    if as_json:
        for record in records:
            print(json.dumps(record | {"steps_trained": outcome.steps_trained}))
    else:
        print(printable("\n\n".join([*texts, f"Trained {outcome.steps_trained:,} steps."])))
    directory = outcome.directories[0]
    save(directory, answers, [record | {"text": text} for record, text in zip(records, texts, strict=True)])
    print(printable(f"Answer and figure: {directory}/window.json and window.png"), file=sys.stderr)
    return 0


def run(arguments: argparse.Namespace) -> int:
    """Run the search that `arguments` describe, print its answer, and return the exit status."""
    # The remainder begins at the first override, and may hold more of our flags.
    parser = Parser(prog="cwcc find-window", add_help=False, allow_abbrev=False)
    _add_flags(parser)
    _, words = parser.parse_known_args(arguments.words, arguments)
    given = parse_arguments(words)
    if given.help:
        arguments.print_help()
        return 0
    if given.shows:
        raise InputError("--cfg and --info go with training: python -m cwcc.train --cfg job")
    words += [f"--config-dir={path}" for path in arguments.config_dir]
    if arguments.config_name:
        words.append(f"--config-name={arguments.config_name}")
    typed = {name: text for name, text in vars(arguments).items() if name in _SETTINGS and text is not None}
    ours = [f"--{name}={text}" for name, text in typed.items()]
    if arguments.json:
        ours.append("--json")
    command = command_line("cwcc find-window", [*words, *ours])
    flags = {name: scalar(text) for name, text in typed.items()}
    try:
        return _search(words, flags, command, arguments.dry_run, arguments.json)
    except OSError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 1
