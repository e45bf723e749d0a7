"""Choose the parameters that weight decay acts on, in any PyTorch model.

Each parameter is an embedding, a matrix, or a vector (a bias or a gain). The module that owns it usually
says which. For a bare `nn.Parameter` only its name and shape do.
"""

import re
import warnings
from collections.abc import Callable

from torch import Tensor, nn

from cwcc.errors import InputError

Targets = str | Callable[[str, nn.Parameter], bool]

_LAYERS = (nn.Linear, nn.modules.conv._ConvNd, nn.MultiheadAttention, nn.RNNBase)
_TABLE_NAME = re.compile(r"(?:^|[._])(?:emb|embed|embeddings?|pos|positions?|positional|cls)(?:$|[._])")
_TOKEN_NAME = re.compile(r"(?:^|[._])(?:tokens?(?:\.\d+)?|w_e|wte|wpe|pe)$")
_VECTOR_NAME = re.compile(r"_?b_(?:[A-Za-z]|in|out)|gain|gamma|beta")


def select_parameters(model: nn.Module, targets: Targets, embeddings: bool = False) -> dict[Tensor, str]:
    """Return each parameter of `model` that `targets` chooses, with its name.

    Args:
        model: Any module.
        targets: "matrices", "all" (biases and gains too), "embeddings", several of these joined by "+", or
            a function of a parameter's name and value.
        embeddings: Whether to take embeddings, and weights tied to them, although `targets` does not say
            "embeddings". Without it, a function that chooses some gets a warning.

    A shared parameter may be chosen by any of its names, and gets the first that was chosen.
    """
    _require_shapes(model, targets)
    parameters = dict(model.named_parameters(remove_duplicate=False))
    kinds = _classify(model, parameters)
    if callable(targets):
        chosen = [name for name, parameter in parameters.items() if targets(name, parameter)]
        left_out = [name for name in chosen if kinds[name] == "embeddings" and not embeddings]
        if left_out:
            warnings.warn(
                f"targets chooses the embeddings {', '.join(left_out)}, which are not decayed; "
                "pass embeddings=True to decay them, or leave them out of targets",
                stacklevel=3,
            )
            chosen = [name for name in chosen if name not in left_out]
    else:
        wanted = _kinds(targets) | ({"embeddings"} if embeddings else set())
        chosen = [name for name in kinds if kinds[name] in wanted]
    return {parameters[name]: name for name in reversed(chosen)}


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


def _classify(model: nn.Module, parameters: dict[str, nn.Parameter]) -> dict[str, str]:
    """Return the kind of each of the model's `parameters`: "embeddings", "matrices" or "vectors"."""
    tables = [module for module in model.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)]
    embeddings = {_memory(parameter) for table in tables for parameter in table.parameters()}
    kinds = {}
    for name, parameter in parameters.items():
        path, _, leaf = name.rpartition(".")
        module, ending = model.get_submodule(path), ".".join(name.lower().split(".")[-2:])
        vector = parameter.ndim < 2 or "Norm" in type(module).__name__ or "bias" in leaf
        if parameter.ndim > 1 and not isinstance(module, _LAYERS):
            if _TABLE_NAME.search(ending) or _TOKEN_NAME.search(ending):
                embeddings.add(_memory(parameter))
            vector = vector or _is_shaped_vector(module, leaf, parameter)
        kinds[name] = "vectors" if vector else "matrices"
    return kinds | {name: "embeddings" for name in kinds if _memory(parameters[name]) in embeddings}


def _is_shaped_vector(module: nn.Module, name: str, parameter: Tensor) -> bool:
    """Whether this is a bias or gain with extra dimensions: `b_Q`, `b1` beside `w1`, or a [1, 1, d]."""
    siblings = {sibling.lower() for sibling, _ in module.named_parameters(recurse=False)}
    beside_its_weight = name.startswith("b") and f"w{name[1:].lower()}" in siblings
    broadcast = parameter.ndim > 2 and parameter.numel() == max(parameter.shape) and name != "weight"
    return beside_its_weight or broadcast or bool(_VECTOR_NAME.fullmatch(name))


def _memory(parameter: Tensor) -> int:
    """Return a number that tied weights share, whether they are one Parameter or two over the same data."""
    return (parameter.data_ptr() if type(parameter) is nn.Parameter else 0) or id(parameter)
