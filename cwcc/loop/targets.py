"""Which parameters weight decay reaches in a model that we did not write."""

import re
from collections.abc import Callable, Iterator

from torch import Tensor, nn

from cwcc.errors import InputError, choice

Targets = str | Callable[[str, nn.Parameter], bool]

_EMBEDDING_NAME = re.compile(r"(?:^|[._])(?:emb|embed|embeddings?|pos|positions?|positional|cls)(?:$|[._])")
_LAYERS = (nn.Linear, nn.modules.conv._ConvNd, nn.MultiheadAttention, nn.RNNBase)


def select_parameters(model: nn.Module, targets: Targets) -> Iterator[tuple[Tensor, str]]:
    """The targeted parameters with their names. Embeddings, and weights tied to them, never are."""
    if not callable(targets):
        choice("targets", targets, ("matrices", "all"))
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InputError("the model has lazy parameters; run it once before attaching ScheduledDecay")
    owned = [
        (name, model.get_submodule(name.rpartition(".")[0]), parameter)
        for name, parameter in model.named_parameters(remove_duplicate=False)
    ]
    tables = [module for module in model.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)]
    embeddings = {_memory(parameter) for table in tables for parameter in table.parameters()}
    # Positions and class tokens are often bare parameters, which only their names give away.
    embeddings |= {
        _memory(parameter)
        for name, module, parameter in owned
        if parameter.ndim > 1
        and not isinstance(module, _LAYERS)
        and _EMBEDDING_NAME.search(".".join(name.lower().split(".")[-2:]))
    }
    for name, module, parameter in reversed(owned):  # a shared parameter keeps its first name
        is_gain_or_bias = "Norm" in type(module).__name__ or "bias" in name.rpartition(".")[2]
        if callable(targets):
            wanted = targets(name, parameter)
        else:
            wanted = targets == "all" or (parameter.ndim > 1 and not is_gain_or_bias)
        if wanted and _memory(parameter) not in embeddings:
            yield parameter, name


def _memory(parameter: Tensor) -> int:
    """Equal for tied weights, whether they are one Parameter or two over the same data."""
    return (parameter.data_ptr() if type(parameter) is nn.Parameter else 0) or id(parameter)
