"""A sequence task whose examples come from the user's function. They are stored as a file's are."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from cwcc.custom.parts import SOURCE, CustomPart, call_of, freeze
from cwcc.custom.source import Source
from cwcc.errors import InputError
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import StoredTask
from cwcc.tasks.files import compare_sets
from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.sequences import sequence_dataset


@dataclass(frozen=True)
class CustomTask(CustomPart, StoredTask):
    """The examples that `task._target_` returned. Make one with `CustomTask.read`."""

    @classmethod
    def read(cls, node: Mapping[str, Any], directories: Sequence[Path]) -> "CustomTask":
        """Call the function that the config `node` names, looking for its module in `directories` first."""
        from cwcc.custom.execution import bind, blamed, seeded

        text, source = freeze("task", node, directories, reserved=("digest",))
        part = CustomPart(text, source.digest)
        seed = node["seed"] if isinstance(node.get("seed"), int) else 0
        with blamed("task", part.target, source), seeded(seed), _torch_seeded(source, seed):
            train, test = _sets(bind(source, part.node)())
        dataset = sequence_dataset(train.pairs, test.pairs)
        lines = [*train.warnings(), *test.warnings(), *compare_sets(train, test)]
        notices = tuple(f"warning: {part.target}: {line}" for line in lines)
        return cls(text, source.digest, digest=dataset_digest(dataset), _dataset=dataset, _notices=notices)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "CustomTask":
        """Return the task that `to_dict` gave as `content`, without its examples."""
        return cls(call_of(content, "digest"), content[SOURCE], digest=content["digest"])

    def to_dict(self) -> dict[str, Any]:
        """Return what a run's saved config holds of the task."""
        return super().to_dict() | {"digest": self.digest}


def _torch_seeded(source: Source, seed: int) -> ExitStack:
    """Return a context in which torch is seeded. Torch is slow to import, so only if the code names it."""
    stack = ExitStack()
    if "torch" in sys.modules or any("torch" in text for text in source.files.values()):
        import torch

        stack.enter_context(torch.random.fork_rng(devices=[]))
        torch.default_generator.manual_seed(seed % 2**32)
    return stack


def _sets(result: Any) -> list[ExampleFile]:
    if isinstance(result, Mapping) and result.keys() == {"train", "test"}:
        result = result["train"], result["test"]
    if not isinstance(result, Sequence) or len(result) != 2 or not all(map(_is_collection, result)):
        raise InputError(f"it must return (train, test), each a list of pairs, not {excerpt(repr(result))}")
    vocabulary: dict[str, str] = {}
    sets = [ExampleFile(name, vocabulary) for name in ("train", "test")]
    for examples, pairs in zip(sets, result, strict=True):
        for number, pair in enumerate(pairs, start=1):
            if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != 2:
                raise examples.error(number, f"expected (input, output), not {excerpt(repr(pair))}")
            examples.add(number, *(_text(examples, number, side) for side in pair))
        if not examples.pairs:
            raise InputError(f"{examples.name} has no examples")
        if isinstance(pairs, set | frozenset):  # its order differs from one process to the next
            examples.pairs.sort()
    return sets


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _text(examples: ExampleFile, number: int, side: Any) -> str:
    """Return an input or output as text. It may be text, a list of tokens, or one whole number."""
    side = side.tolist() if hasattr(side, "tolist") else side
    if isinstance(side, str):
        return side
    tokens = list(side) if _is_collection(side) else [side]
    for token in tokens:
        if not isinstance(token, str | Integral) or len(str(token).split()) != 1:
            raise examples.error(number, f"a token is a word or a whole number, not {excerpt(repr(token))}")
    return " ".join(map(str, tokens))
