"""`python -m cwcc.train …`: a run or a sweep. Each stage is imported when it is reached, to start quickly."""

import io
import os
import sys
from collections.abc import Sequence

from cwcc.config.arguments import parse_arguments
from cwcc.errors import InputError


def _train(argv: Sequence[str]) -> int:
    from cwcc.config.request import read_request

    request = read_request(argv)
    for notice in request.notices:
        print(notice, file=sys.stderr)
    if request.dry_run:
        from cwcc.sweep.estimate import dry_run

        print(dry_run(request.sweeps, request.output_dir, request.launcher))
        return 0

    from cwcc.sweep.launch import run_sweeps

    outcome = run_sweeps(request.sweeps, request.output_dir, request.launcher)
    if outcome.status != 130:
        from cwcc.paper.report import summarise

        for sweep, directory in zip(request.sweeps, outcome.directories, strict=True):
            if len(request.sweeps) > 1:
                print(f"\n{sweep.experiment}")
            try:
                print(summarise(request.output_dir, directory, command=sweep.command))
            except (InputError, OSError) as error:
                # The input was good and the runs are stored, so this is not status 2.
                print(f"error: no summary of {directory}: {error}", file=sys.stderr)
                return 1
    return outcome.status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an ASCII locale must not cost a finished table
    try:
        arguments = parse_arguments(words)
        if arguments.shows:
            from cwcc.config.display import show

            show(arguments)
        status = 0 if arguments.shows else _train(words)
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`; without this, Python complains again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


if __name__ == "__main__":
    sys.exit(main())
