"""Two-hop facts (Wang et al., 2024): `e3 r1` → `e7` is memorized, and `e3 r1 r4` needs two such facts."""

from dataclasses import dataclass
from typing import ClassVar

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task

MAX_CHAINS = 10**6


@dataclass(frozen=True)
class Facts(Task):
    """Each entity and relation leads to a random entity. `seed` draws these facts and the split.

    Training has every fact, and `ratio` times as many chains of two. The other chains are the test set.
    """

    kind: ClassVar[str] = "facts"
    entities: int = 32
    relations: int = 12
    ratio: float = 5.0
    seed: int = 0

    def __post_init__(self) -> None:
        self._set(
            entities=whole("task.entities", self.entities, least=2, most=10_000),
            relations=whole("task.relations", self.relations, least=2),
            ratio=number("task.ratio", self.ratio),
            seed=whole("task.seed", self.seed),
        )
        if self.entities * self.relations**2 > MAX_CHAINS:
            raise InputError(f"task.entities × task.relations² passes the limit of {MAX_CHAINS:,} chains")
        if self.ratio >= self.relations:
            raise InputError(f"task.ratio must be below task.relations={self.relations}, to hold chains out")

    def build(self) -> Dataset:
        """Return the facts and the chains, each labelled as one or the other."""
        random = generator(self.seed, Stream.TASK)
        entities, relations = range(self.entities), range(self.entities, self.entities + self.relations)
        known = {(e, r): int(random.integers(self.entities)) for e in entities for r in relations}
        facts = [(prompt, [answer]) for prompt, answer in known.items()]
        chains = [((*prompt, r), [known[bridge, r]]) for prompt, bridge in known.items() for r in relations]
        random.shuffle(chains)
        trained = int(self.ratio * len(facts))
        return Dataset(
            (*(f"e{i}" for i in entities), *(f"r{i}" for i in range(self.relations))),
            Examples.from_pairs(facts + chains[:trained]),
            Examples.from_pairs(chains[trained:]),
            groups=("fact",) * len(facts) + ("chain",) * len(chains),
        )
