"""Choose the parameters that weight decay acts on, in any PyTorch model.

Each parameter is an embedding, a matrix, or a vector (a bias or a gain). The module that owns it usually
says which. For a bare `nn.Parameter` only its name and shape do.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import Tensor, nn

from cwcc.errors import InputError

Targets = str | Callable[[str, nn.Parameter], bool]

_LAYERS = (nn.Linear, nn.modules.conv._ConvNd, nn.MultiheadAttention, nn.RNNBase)
_TABLE_NAME = re.compile(r"(?:^|[._])(?:emb|embed|embeddings?|pos|positions?|positional|cls)(?:$|[._])")
_TOKEN_NAME = re.compile(r"(?:^|[._])(?:tokens?(?:\.\d+)?|w_e|wte|wpe|pe)$")
_VECTOR_NAME = re.compile(r"_?b_(?:[A-Za-z]|in|out)|gain|gamma|beta")


class _Entry(NamedTuple):
    name: str
    parameter: nn.Parameter
    kind: str  # "embeddings", "matrices" or "vectors"


def select_parameters(
    model: nn.Module, targets: Targets, embeddings: bool = False
) -> Iterator[tuple[Tensor, str]]:
    """Yield `(parameter, name)` for each parameter of `model` that `targets` chooses.

    Args:
        model: Any module.
        targets: "matrices", "all" (biases and gains too), "embeddings", several of these joined by "+", or
            a function of a parameter's name and value.
        embeddings: Whether to take embeddings, and weights tied to them, although `targets` does not say
            "embeddings". Without it, a function that chooses some gets a warning.

    A shared parameter is yielded under each of its names, the first one last, so a `dict` keeps that.
    """
    _require_shapes(model, targets)
    entries = _classify(model)
    if callable(targets):
        chosen = [entry for entry in entries if targets(entry.name, entry.parameter)]
        if not embeddings and (left_out := [entry.name for entry in chosen if entry.kind == "embeddings"]):
            warnings.warn(
                f"targets chooses the embeddings {', '.join(left_out)}, which are not decayed; "
                "pass embeddings=True to decay them, or leave them out of targets",
                stacklevel=3,
            )
            chosen = [entry for entry in chosen if entry.kind != "embeddings"]
    else:
        kinds = _kinds(targets) | ({"embeddings"} if embeddings else set())
        chosen = [entry for entry in entries if entry.kind in kinds]
    yield from ((entry.parameter, entry.name) for entry in reversed(chosen))


def _kinds(targets: str) -> set[str]:
    parts = set(str(targets).split("+"))
    if not parts <= {"matrices", "all", "embeddings"}:
        raise InputError(
            f"targets must be matrices, all or embeddings, or those joined by +, not {targets!r}"
        )
    return parts | {"matrices", "vectors"} if "all" in parts else parts


def _require_shapes(model: nn.Module, targets: Targets) -> None:
    """Refuse a model whose parameters do not have their true shapes."""
    parameters = list(model.parameters())
    if any(map(nn.parameter.is_lazy, parameters)):
        raise InputError("the model has lazy parameters; run it once before attaching ScheduledDecay")
    # With use_orig_params=True the names survive, which is enough for a function of the name.
    flattened = [each for each in parameters if getattr(each, "_fsdp_flattened", False)]
    shapeless = flattened and all(each.ndim == 1 for each in flattened) and not callable(targets)
    if shapeless or any(getattr(each, "_is_flat_param", False) for each in parameters):
        raise InputError(
            "FullyShardedDataParallel has flattened the model's parameters, so its matrices cannot be told "
            "from its biases and embeddings; shard it with torch.distributed.fsdp.fully_shard instead"
        )


def _classify(model: nn.Module) -> list[_Entry]:
    """Return each parameter under each of its names, with its kind."""
    tables = [module for module in model.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)]
    embeddings = {_memory(parameter) for table in tables for parameter in table.parameters()}
    entries = []
    for name, parameter in model.named_parameters(remove_duplicate=False):
        path, _, leaf = name.rpartition(".")
        module, ending = model.get_submodule(path), ".".join(name.lower().split(".")[-2:])
        vector = parameter.ndim < 2 or "Norm" in type(module).__name__ or "bias" in leaf
        if parameter.ndim > 1 and not isinstance(module, _LAYERS):
            if _TABLE_NAME.search(ending) or _TOKEN_NAME.search(ending):
                embeddings.add(_memory(parameter))
            vector = vector or _is_shaped_vector(module, leaf, parameter)
        entries.append(_Entry(name, parameter, "vectors" if vector else "matrices"))
    return [
        entry._replace(kind="embeddings") if _memory(entry.parameter) in embeddings else entry
        for entry in entries
    ]


def _is_shaped_vector(module: nn.Module, name: str, parameter: Tensor) -> bool:
    """Whether this is a bias or gain with extra dimensions: `b_Q`, `b1` beside `w1`, or a [1, 1, d]."""
    siblings = {sibling.lower() for sibling, _ in module.named_parameters(recurse=False)}
    beside_its_weight = name.startswith("b") and f"w{name[1:].lower()}" in siblings
    broadcast = parameter.ndim > 2 and parameter.numel() == max(parameter.shape) and name != "weight"
    return beside_its_weight or broadcast or bool(_VECTOR_NAME.fullmatch(name))


def _memory(parameter: Tensor) -> int:
    """Return a number that tied weights share, whether they are one Parameter or two over the same data."""
    return (parameter.data_ptr() if type(parameter) is nn.Parameter else 0) or id(parameter)
