"""`cwcc.run`, and the path from a request to stored runs that it shares with `python -m cwcc.train`.

Each stage is imported when it is reached, so that a mistake in the input is reported quickly.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cwcc.cli import INTERRUPTED, require_platform
from cwcc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cwcc.config.request import Request
    from cwcc.sweep.launch import Outcome


def run(*overrides: str | Mapping[str, Any]) -> "pd.DataFrame":
    """Train a run or a sweep, or resume it, and return its runs as `cwcc.analysis.load_runs` gives them.

        runs = cwcc.run("+experiment=window_scan", {"seed": [0, 1, 2], "model.gamma": 1.1})

    Args:
        *overrides: Each string is one override or flag of `python -m cwcc.train`. A dict maps keys to
            values. As in a preset, a list is a sweep, unless the key itself takes a list.

    Returns:
        A frame with a row for each run. A run that failed has the `status` "failed". With "--dry-run", the
        plan is printed and the frame is empty.

    Raises:
        InputError: The input is not valid. Nothing has been trained.
        KeyboardInterrupt: Training was interrupted and has saved its checkpoints. Call again to go on.
    """
    require_platform()
    import pandas as pd

    from cwcc.analysis.load import load_runs
    from cwcc.config.arguments import parse_arguments
    from cwcc.config.mappings import words_of
    from cwcc.config.request import read_request

    words = list(words_of(overrides))
    if "--version" in words or parse_arguments(words).shows:
        raise InputError("cwcc.run trains; for --help, --cfg and the like, use python -m cwcc.train")
    outcome, answers = carry_out(read_request(words))
    if outcome is None:
        return pd.DataFrame()
    if outcome.status == INTERRUPTED:
        raise KeyboardInterrupt
    if answers:
        print(answers)
    return load_runs(*outcome.directories)


def carry_out(request: "Request") -> tuple["Outcome | None", str]:
    """Train what `request` asks for, and tell its callbacks and its logger.

    Returns how the training ended, and the table of answers if the request has `seed=auto`. A dry run
    prints its plan, and has no outcome.
    """
    if request.auto:
        from cwcc.search.auto import add_seeds

        return add_seeds(request)
    from cwcc.search.question import Question, ask
    from cwcc.search.rounds import by_name

    outcome, _ = ask(request, Question(by_name(request.sweeps)))
    return outcome, ""
