"""`cwcc find-window [overrides]`: where the window opens and closes, and the overrides to use."""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from cwcc.config.arguments import command_line, parse_arguments
from cwcc.errors import InputError
from cwcc.sweep.text import printable

if TYPE_CHECKING:
    from cwcc.search.probes import Probes
    from cwcc.search.window_question import Question

_SETTINGS = {
    "level": ("P", "an edge is where the chance of reasoning crosses P (0.5)"),
    "confidence": ("P", "the chance that everything reported holds at once (0.95)"),
    "accuracy": ("A", "a run reasons if its held-out accuracy is above A (0.5, or more if guessing is easy)"),
    "recovery": ("STEPS", "steps that every probe trains after its window (25%% of steps)"),
    "resolution": ("STEPS", "the spacing of onsets (0.5%% of steps)"),
}
_EXAMPLES = """\
Overrides are those of training. By default the seeds are 0 to 15 and schedule.width is 25%.

examples:
  cwcc find-window --dry-run                          the most that it will train
  cwcc find-window task=chain --json
  cwcc find-window intervention=lr                    move that window, and leave the schedule alone
  cwcc find-window schedule.width=2000 'seed=range(32)' hydra/launcher=submitit_slurm

The same command again resumes."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name, (metavar, text) in _SETTINGS.items():
        add(f"--{name}", metavar=metavar, help=text)
    add("--json", action="store_true", help="print the result as JSON, and nothing else, on standard output")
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


def _say(lines: Sequence[str]) -> None:
    print(printable("\n".join(lines)), file=sys.stderr, flush=True)


def _plan(question: "Question", probes: "Probes", *, as_json: bool) -> str:
    from cwcc.search.answer import describe, settings
    from cwcc.search.edges import Probe
    from cwcc.sweep.estimate import dry_run

    if as_json:
        return json.dumps(settings(question))
    first = [Probe(onset, seed) for onset in (None, *question.onsets.survey) for seed in question.seeds]
    cost = dry_run([probes.search_sweep(first)], question.request.output_dir, question.request.launcher)
    return f"{describe(question)}\n\nThe first round, which decides the others:\n\n{cost}"


def run(arguments: argparse.Namespace) -> int:
    """Run the search that `arguments` describe, print its answer, and return the exit status."""
    # The remainder begins at the first override, and may hold more of our flags.
    flags = _Parser(add_help=False, allow_abbrev=False)
    _add_flags(flags)
    _, words = flags.parse_known_args(arguments.words, arguments)
    given = parse_arguments(words)
    if given.help:
        arguments.print_help()
        return 0
    if given.shows:
        raise InputError("--cfg and --info go with training: python -m cwcc.train --cfg job")
    words += [f"--config-dir={path}" for path in arguments.config_dir]
    words += [f"--config-name={arguments.config_name}"] if arguments.config_name else []
    typed = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    ours = [*(f"--{name}={value}" for name, value in typed.items()), *["--json"] * arguments.json]

    from cwcc.search.find_window import find_window
    from cwcc.search.probes import Probes
    from cwcc.search.rounds import Unfinished
    from cwcc.search.window_question import read_question

    question = read_question(words, **typed)
    probes = Probes(question, command_line("cwcc find-window", [*words, *ours]))
    if question.request.notices:
        _say(question.request.notices)
    if arguments.dry_run:
        print(_plan(question, probes, as_json=arguments.json))
        return 0
    try:
        answer = find_window(question, probes)
    except Unfinished as stop:
        return stop.status
    except OSError as error:
        _say([f"error: {error}"])
        return 1
    print(json.dumps(answer.to_dict()) if arguments.json else printable(str(answer)))
    return 0
