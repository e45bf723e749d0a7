"""`cwcc data DIR [overrides]`: write a task's examples as text that `task=files` reads back."""

import argparse
import os
import re
import sys
from pathlib import Path

from cwcc.errors import InputError
from cwcc.store.files import write_atomically
from cwcc.tasks.formats.marked_lines import marked_line
from cwcc.tasks.sequences import as_words


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", type=Path, metavar="DIR", help="where train.txt and test.txt go")
    # The remainder, so that Hydra's own flags, such as --config-dir, pass through.
    parser.add_argument(
        "overrides", nargs=argparse.REMAINDER, help="as for training: task=scan task.split=length"
    )
    parser.add_argument("--force", action="store_true", help="replace files that hold something else")
    parser.set_defaults(print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    """Write `train.txt` and `test.txt` as the parsed `arguments` ask, and return the exit status."""
    if not {"-h", "--help"}.isdisjoint(arguments.overrides):
        arguments.print_help()
        return 0
    directory: Path = arguments.directory.expanduser()
    if re.match(r"\+*[\w.]+=", str(directory)) and not os.path.isdir(directory):  # noqa: PTH112  (never raises)
        raise InputError(f"the directory comes before the overrides: cwcc data DIR {directory}")

    from cwcc.config.request import read_spec  # Hydra is slow to import, and --help does not need it

    task = read_spec([word for word in arguments.overrides if word != "--force"]).task
    for notice in getattr(task, "notices", list)():
        print(notice, file=sys.stderr)
    dataset = task.build()
    if dataset.text:
        raise InputError("task=text has no inputs and outputs to write: its files are its text")
    named = {"train": dataset.train, "test": dataset.test, **dataset.tests}
    contents = {
        directory / f"{name}.txt": "".join(map(marked_line, as_words(dataset, examples))).encode()
        for name, examples in named.items()
    }
    force = arguments.force or "--force" in arguments.overrides
    try:
        for path, content in contents.items():
            if path.exists() and not (path.is_file() and (force or path.read_bytes() == content)):
                raise InputError(
                    f"{path} exists and holds something else; give another directory, or --force"
                )
        directory.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            write_atomically(path, content)
            print(f"{path}: {len(named[path.stem]):,} examples")
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from error
    return 0
