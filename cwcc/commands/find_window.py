"""`cwcc find-window [overrides]`: where the window opens and closes, and the overrides to use."""

import argparse
import json
import sys
from dataclasses import replace
from typing import Any

from cwcc.config.arguments import command_line, parse_arguments
from cwcc.config.specs import scalar
from cwcc.errors import InputError, Parser, number
from cwcc.sweep.text import printable

_SETTINGS = {
    "level": "the share of the plateau that marks an edge (0.5)",
    "confidence": "the chance that each interval holds (0.95)",
    "accuracy": "a run reasons if its held-out accuracy is above this (0.5, or more if guessing is easy)",
    "recovery": "steps that every probe trains after its window (25%% of steps)",
    "resolution": "the finest spacing of onsets (0.5%% of steps)",
}
_EXAMPLES = """\
Overrides are those of training, with seed=auto by default. The same command again resumes.

  cwcc find-window task=chain --json
  cwcc find-window model.gamma=0.5,0.8,1.1
  cwcc find-window intervention=lr"""
_PLAN = (
    "Searching onsets 0 to {range[1]:,}, at least {resolution:,} apart. Each probe has a window of {width:,} "
    "steps, then {recovery:,} to recover. At most {most_steps:,} steps."
)


def configure(parser: argparse.ArgumentParser, remainder: bool = True) -> None:
    """Add this command's flags and help to `parser`, and with `remainder` a place for the overrides."""
    parser.usage = "%(prog)s [key=value ...] [options]"
    parser.epilog = _EXAMPLES
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    for name, text in _SETTINGS.items():
        add(f"--{name}", help=text)
    add("--json", action="store_true", help="print only a line of JSON for each setting")
    add("--dry-run", action="store_true", help="print the first round and the most that can follow")
    add("--config-dir", "-cd", action="append", default=[], help="more presets and groups")
    add("--config-name", "-cn", help="another primary config file")
    add("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    if remainder:
        add("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _search(words: list[str], flags: dict[str, Any], arguments: argparse.Namespace, command: str) -> int:
    from cwcc.analysis.outcomes import Thresholds
    from cwcc.search import answer
    from cwcc.search.probes import read_probes
    from cwcc.search.question import ask
    from cwcc.search.window import FindWindow

    level = number("--level", flags.get("level", 0.5), positive=True, below=1)
    confidence = number("--confidence", flags.get("confidence", 0.95), below=1)
    if confidence < 0.5:
        raise InputError(f"--confidence must be at least 0.5, not {confidence}")
    request, settings = read_probes(words, flags.get("resolution", "0.5%"), confidence, level)
    accuracy, task = flags.get("accuracy"), request.sweeps[0].members[0].spec.task
    if accuracy is not None and number("--accuracy", accuracy, below=1) < task.build().chance:
        raise InputError(f"--accuracy={accuracy} is less than guessing scores; raise it")
    plans = [probes.to_dict() for probes in settings]
    if arguments.dry_run and arguments.json:
        print(*map(json.dumps, plans), sep="\n")
        return 0
    print(*map(_PLAN.format_map, plans), sep="\n", file=sys.stdout if arguments.dry_run else sys.stderr)

    question = FindWindow(settings, Thresholds(accuracy), command)
    outcome, answers = ask(replace(request, dry_run=arguments.dry_run), question)
    if outcome is None or answers is None:
        return outcome.status if outcome else 0
    records = []
    for each in answers:
        record = answer.to_dict(each, answers[0], words)
        text = answer.to_text(each, record)
        records.append(record | {"text": text})
        record["steps_trained"] = outcome.steps_trained
        print(json.dumps(record) if arguments.json else printable(text + "\n"))
    answer.save(outcome.directories[0], answers, records)
    saved = f"Trained {outcome.steps_trained:,} steps. Saved in {outcome.directories[0]}"
    print(printable(saved), file=sys.stderr if arguments.json else sys.stdout)
    return 0


def run(arguments: argparse.Namespace) -> int:
    """Run the search that `arguments` describe, print its answer, and return the exit status."""
    # The remainder begins at the first override, and may hold more of our flags.
    parser = Parser(prog="cwcc find-window", allow_abbrev=False)
    configure(parser, remainder=False)
    _, words = parser.parse_known_args(arguments.words, arguments)
    if parse_arguments(words).shows:
        raise InputError("--cfg and --info go with training: python -m cwcc.train --cfg job")
    words += [f"--config-dir={path}" for path in arguments.config_dir]
    if arguments.config_name:
        words.append(f"--config-name={arguments.config_name}")
    typed = {name: text for name, text in vars(arguments).items() if name in _SETTINGS and text is not None}
    ours = [f"--{name}={text}" for name, text in typed.items()]
    command = command_line(parser.prog, [*words, *ours, "--json"] if arguments.json else words + ours)
    if "recovery" in typed:
        words.append(f"recovery={typed['recovery']}")
    try:
        return _search(words, {name: scalar(text) for name, text in typed.items()}, arguments, command)
    except OSError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 1
