"""SCAN (Lake and Baroni, 2018): commands to actions, generated from the grammar."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

from cwcc.errors import choice
from cwcc.tasks.base import Dataset, Task
from cwcc.tasks.sequences import Pair, sequence_dataset

SPLITS = ("add_prim_jump", "add_prim_turn_left", "length")
_LONGEST_TRAINED_ANSWER = 22


def commands() -> list[Pair]:
    """Return all 20,910 commands, each with its actions."""
    verbs = {verb: (f"I_{verb.upper()}",) for verb in ("walk", "look", "run", "jump")}
    phrases: list[Pair] = [((verb,), action) for verb, action in verbs.items()]
    for (verb, action), side in product([*verbs.items(), ("turn", ())], ("left", "right")):
        turn = (f"I_TURN_{side.upper()}",)
        phrases += [
            ((verb, side), turn + action),
            ((verb, "opposite", side), turn + turn + action),
            ((verb, "around", side), (turn + action) * 4),
        ]
    repeats = (((), 1), (("twice",), 2), (("thrice",), 3))
    clauses = [(words + adverb, actions * times) for words, actions in phrases for adverb, times in repeats]
    result = list(clauses)
    for (first, first_actions), (second, second_actions) in product(clauses, clauses):
        result.append(((*first, "and", *second), first_actions + second_actions))
        result.append(((*first, "after", *second), second_actions + first_actions))
    return result


@dataclass(frozen=True)
class Scan(Task):
    """One of SCAN's published splits. `split` is a name in `SPLITS`."""

    kind: ClassVar[str] = "scan"
    split: str = "add_prim_jump"

    def __post_init__(self) -> None:
        choice("task.split", self.split, SPLITS)

    def build(self) -> Dataset:
        """Return the training and test commands of the split."""
        pairs = commands()
        if self.split == "length":
            train = [pair for pair in pairs if len(pair[1]) <= _LONGEST_TRAINED_ANSWER]
            return sequence_dataset(train, [pair for pair in pairs if len(pair[1]) > _LONGEST_TRAINED_ANSWER])
        primitive = self.split.removeprefix("add_prim_")
        train = [pair for pair in pairs if primitive not in "_".join(pair[0])]
        # The first command that has the primitive is the primitive alone.
        bare, *test = (pair for pair in pairs if primitive in "_".join(pair[0]))
        # As published, that is repeated until it is a tenth of the training set.
        return sequence_dataset(train + [bare] * (len(train) // 9), test)
