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
from cwcc.tasks.sequences import sequence_dataset
from cwcc.tasks.tokens import Example, Tokenizer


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
            sets, tokenizer = bind(source, part.node)(), Tokenizer()
            if not isinstance(sets, tuple | list) or len(sets) != 2:
                raise InputError("it must return (train, test)")
            train, test = _examples("train", sets[0], tokenizer), _examples("test", sets[1], tokenizer)
        dataset = sequence_dataset([each.pair for each in train], [each.pair for each in test])
        notices = compare_sets(train, test)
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


def _examples(name: str, pairs: Iterable[Any], tokenizer: Tokenizer) -> list[Example]:
    if isinstance(pairs, str | Mapping | set | frozenset):  # a set's order differs from process to process
        raise InputError("(train, test) must each be a list of pairs")
    examples = []
    for number, pair in enumerate(pairs, start=1):
        try:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError("expected (input, output)")
            examples.append(Example(number, tokenizer.pair(number, [_text(pair[0])], [_text(pair[1])])))
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from error
    if not examples:
        raise InputError(f"{name} has no examples")
    return examples


def _text(side: Any) -> str:
    """Return an input or output as text. It may be text, a list of tokens, or one whole number."""
    side = side.tolist() if hasattr(side, "tolist") else side
    if isinstance(side, str):
        return side
    tokens = list(side) if isinstance(side, Iterable) else [side]
    for token in tokens:
        if not isinstance(token, str | Integral) or len(str(token).split()) != 1:
            raise InputError(f"a token is a word or a whole number, not {token!r:.40}")
    return " ".join(map(str, tokens))
