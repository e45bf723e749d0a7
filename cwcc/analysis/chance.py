"""The accuracy that a model can reach without reading its input."""

import json
import math
from collections import Counter

from cwcc.errors import InputError
from cwcc.store import Run, Store
from cwcc.tasks import Examples

_levels: dict[str, float] = {}  # by a task's settings, which fix its examples


def chance_level(examples: Examples) -> float:
    """Return the accuracy on `examples` of always giving their most common answer."""
    starts, ends = (examples.offsets[:-1] + examples.prompts).tolist(), examples.offsets[1:].tolist()
    answers = Counter(examples.tokens[start:end].tobytes() for start, end in zip(starts, ends, strict=True))
    return max(answers.values()) / len(examples)


def run_chance(store: Store, run: Run) -> float:
    """Return `chance_level` of the run's test set, or NaN for a run that has no result yet.

    The run's own record holds the accuracy of a uniform guess, which is too low where answers are unequally
    common. It is used only if the examples cannot be had, and then `store.skipped` says so.
    """
    if math.isnan(run.chance):
        return math.nan
    task = json.dumps(run.config.get("task"))
    if task not in _levels:
        try:
            _levels[task] = chance_level(store.dataset(run.spec).test)
        except (InputError, KeyError, TypeError) as error:  # the last two: a config from a later version
            store.skipped.append(f"the test examples, so `chance` is that of a uniform guess: {error}")
            return run.chance
    return _levels[task]
