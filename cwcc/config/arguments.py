"""A training command's flags: Hydra's own, and `--dry-run`. They may stand anywhere among the overrides."""

import argparse
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn

from cwcc import __version__
from cwcc.errors import InputError

PROGRAM = "python -m cwcc.train"
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_SHOWING = ("help", "hydra_help", "cfg", "info", "shell_completion")  # flags that print, and train nothing


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; --help lists the flags, and settings are written as key=value")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of a training command's flags. A mistake makes it raise `InputError`."""
    parser = _Parser(prog=PROGRAM, add_help=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    add = parser.add_argument
    add("overrides", nargs="*", help=argparse.SUPPRESS)
    add("--dry-run", action="store_true", help="print the plan and its cost, and train nothing")
    add("--multirun", "-m", action="store_true", help="optional: several values always make a sweep")
    add("--run", "-r", action="store_true", help=argparse.SUPPRESS)
    add(
        "--config-dir",
        "-cd",
        "--config-path",
        "-cp",
        action="append",
        default=[],
        metavar="DIR",
        help="also read presets and config groups from DIR",
    )
    add("--config-name", "-cn", default="config", metavar="NAME", help="another primary config file")
    add("--cfg", "-c", choices=("job", "hydra", "all"), help="print the config")
    add("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    add("--package", "-p", metavar="KEY", help="with --cfg: print this part only")
    add("--info", "-i", nargs="?", const="all", choices=_INFO, metavar="TOPIC", help=", ".join(_INFO))
    add("--help", "-h", action="store_true", help="print this page")
    add("--hydra-help", action="store_true", help="print Hydra's own groups, the launchers among them")
    add("--shell-completion", "-sc", action="store_true", help=f'eval "$({PROGRAM} -sc install=bash)"')
    add("--version", action="version", version=f"cwcc {__version__}", help="print the version")
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Return the flags and overrides in `argv`, with `shows` true if a flag only asks to print."""
    # `--info seed=1` would otherwise take the override for its topic.
    words = [
        "--info=all" if word in ("--info", "-i") and "=" in following else word
        for word, following in pairwise([*argv, ""])
    ]
    arguments = make_parser().parse_intermixed_args(words)
    if (arguments.resolve or arguments.package) and not (arguments.cfg or arguments.help):
        raise InputError("--resolve and --package go with --cfg")
    arguments.shows = any(getattr(arguments, flag) for flag in _SHOWING)
    return arguments


def command_line(program: str, argv: Sequence[str]) -> str:
    """Return the command, quoted for a shell, with which `program` trains what `argv` describes."""
    return f"{program} {shlex.join(word for word in argv if word != '--dry-run')}".strip()
