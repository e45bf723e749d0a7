"""`cwcc data DIR [overrides]`: write a task's examples as text that `task=files` reads back."""

import os
import re
import sys
from pathlib import Path

from cwcc.errors import InputError, Parser
from cwcc.store.files import write_atomically
from cwcc.tasks.formats.marked_lines import marked_line
from cwcc.tasks.sequences import as_words


def main(argv: list[str]) -> int:
    """Write `train.txt` and `test.txt` as the words `argv` ask, and return the exit status."""
    about = "Write a task's examples as text. Overrides are as for training: task=scan task.split=length"
    parser = Parser("cwcc data", "%(prog)s DIR [key=value ...] [--force]", about)
    parser.add_argument("directory", type=Path, metavar="DIR", help="where train.txt and test.txt go")
    parser.add_argument("--force", action="store_true", help="replace files that hold something else")
    flags, overrides = parser.parse_known_args(argv)  # Hydra's own flags, such as --config-dir, pass through
    first = next(word for word in argv if word != "--force")
    if re.match(r"-|\+*[\w.]+=", first) and not os.path.isdir(first):  # noqa: PTH112  (never raises)
        raise InputError(f"the directory comes before the overrides: cwcc data DIR {first}")
    directory = flags.directory.expanduser()

    from cwcc.config.request import read_spec  # Hydra is slow to import, and --help does not need it

    task = read_spec(overrides).task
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
    try:
        for path, content in contents.items():
            if path.exists() and not (path.is_file() and (flags.force or path.read_bytes() == content)):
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
