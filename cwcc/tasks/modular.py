"""Modular arithmetic, the grokking task: `a b =` → a ∘ b mod p, tested on unseen pairs (a, b)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, choice, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task
from cwcc.tasks.limits import MAX_GENERATED_TOKENS

OPERATIONS = ("add", "subtract", "multiply", "divide")
MAX_MODULUS = math.isqrt(MAX_GENERATED_TOKENS // 4)  # p² examples of four tokens


@dataclass(frozen=True)
class Modular(Task):
    """One `operation` modulo `modulus`. `seed` draws the share `train_share` of the pairs to train on."""

    kind: ClassVar[str] = "modular"
    modulus: int = 67
    operation: str = "add"
    train_share: float = 0.4
    seed: int = 0

    def __post_init__(self) -> None:
        self._set(
            modulus=whole("task.modulus", self.modulus, least=2, most=MAX_MODULUS),
            operation=choice("task.operation", self.operation, OPERATIONS),
            train_share=number("task.train_share", self.train_share, positive=True, below=1),
            seed=whole("task.seed", self.seed),
        )
        pairs = self.modulus * len(self._right_operands)
        if not 0 < round(self.train_share * pairs) < pairs:
            raise InputError(f"task.train_share must train on 1 to {pairs - 1} pairs")

    @property
    def _right_operands(self) -> NDArray[np.int32]:
        """Every residue, or for division those that have an inverse."""
        residues = np.arange(self.modulus, dtype=np.int32)
        return residues[np.gcd(residues, self.modulus) == 1] if self.operation == "divide" else residues

    def build(self) -> Dataset:
        """Return an example for every pair of operands."""
        p = self.modulus
        a, b = np.arange(p, dtype=np.int32)[:, None], self._right_operands
        if self.operation == "divide":
            answer = a * np.array([pow(value, -1, p) for value in b.tolist()], np.int32)
        else:
            answer = getattr(np, self.operation)(a, b)
        rows = np.stack(np.broadcast_arrays(a, b, np.int32(p), answer % p), axis=-1).reshape(-1, 4)
        order = generator(self.seed, Stream.TASK).permutation(len(rows))
        trained = order < round(self.train_share * len(rows))
        vocabulary = (*map(str, range(p)), "=")
        return Dataset(vocabulary, Examples.from_rows(rows[trained]), Examples.from_rows(rows[~trained]))
