"""`python -m cwcc.train …`: a run or a sweep. Each stage is imported when it is reached, to start quickly."""

import sys
from collections.abc import Sequence

from cwcc.api import carry_out
from cwcc.cli import INTERRUPTED, exit_status
from cwcc.config.arguments import parse_arguments
from cwcc.errors import InputError


def _train(words: Sequence[str]) -> int:
    arguments = parse_arguments(words)
    if arguments.shows:
        from cwcc.config.display import show

        show(arguments)
        return 0
    from cwcc.config.request import read_request

    request = read_request(words)
    outcome, answers = carry_out(request)
    if outcome is None or outcome.status == INTERRUPTED:
        return outcome.status if outcome else 0
    from cwcc.paper.report import summarise

    for sweep, directory in zip(request.sweeps, outcome.directories, strict=True):
        if len(request.sweeps) > 1:
            print(f"\n{sweep.experiment}")
        try:
            summary = summarise(
                request.output_dir, directory, command=None if request.auto else sweep.command
            )
        except (InputError, OSError) as error:
            # The input was good and the runs are stored, so this is not status 2.
            print(f"error: no summary of {directory}: {error}", file=sys.stderr)
            return 1
        print(summary)
    if answers:
        print(f"\n{answers}")
    return outcome.status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command whose words are `argv`, by default this process's own, and return its exit status."""
    return exit_status(_train, argv)


if __name__ == "__main__":
    sys.exit(main())
