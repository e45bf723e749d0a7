"""`cwcc …`: the commands.

A command is a module, imported on use. It has `configure(parser)` and `run(arguments)`, or else
`main(words)`. Either returns the exit status.
"""

import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from cwcc import __version__
from cwcc.errors import InputError, Parser

INTERRUPTED = 130  # the exit status after Ctrl-C

COMMANDS = {
    "train": ("cwcc.train", "train a run or a sweep, as python -m cwcc.train does"),
    "status": ("cwcc.commands.status", "show what is done, running and failed"),
    "clean": ("cwcc.commands.clean", "drop the checkpoints that nothing needs"),
    "report": ("cwcc.commands.report", "write one HTML page about an outputs directory"),
    "data": ("cwcc.commands.data", "write a task's examples as text"),
    "reproduce": ("cwcc.commands.reproduce", "run the paper and judge its claims"),
    "find-window": ("cwcc.commands.find_window", "search for the onsets at which decay brings reasoning"),
    "theory": ("cwcc.commands.theory", "simulate and check the paper's stylized model"),
}


def require_platform() -> None:
    """Raise `InputError` on Windows, which lacks the file locks and signals that a sweep relies on."""
    if sys.platform == "win32":
        raise InputError("cwcc runs on Linux and macOS; on Windows, install it under WSL")


def exit_status(command: Callable[[list[str]], int], argv: Sequence[str] | None) -> int:
    """Call `command` with the words `argv`, by default this process's own, and return the exit status.

    Bad input ends in one line and status 2. Ctrl-C and a closed pipe, as after `| head`, end quietly.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII locale must not cost a finished table
    try:
        try:
            require_platform()
            return command(list(sys.argv[1:] if argv is None else argv))
        except InputError as error:
            print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
            return 2
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # or Python would complain again when it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141


def _dispatch(words: list[str]) -> int:
    module = import_module(COMMANDS[words[0]][0]) if words and words[0] in COMMANDS else None
    # Its flags may stand among the overrides, so it parses them itself.
    if module and hasattr(module, "main"):
        return module.main(words[1:])
    parser = Parser(prog="cwcc")
    parser.add_argument("--version", action="version", version=f"cwcc {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if module and name == words[0]:
            module.configure(command)
    arguments = parser.parse_args(words)
    return import_module(COMMANDS[arguments.command][0]).run(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command whose words are `argv`, by default this process's own, and return its exit status."""
    return exit_status(_dispatch, argv)
