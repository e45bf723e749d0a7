"""The state of any torch module as named arrays. Buffers are named `buffer.<name>`."""

from typing import Any

import torch
from torch import nn

from cwcc.engines.torch.exactness import as_array
from cwcc.spec.weights import Arrays

_BUFFER = "buffer."


def buffers(module: nn.Module) -> Arrays:
    """Return a copy of the buffers of `module`."""
    return {_BUFFER + name: as_array(value) for name, value in module.named_buffers()}


@torch.no_grad()
def load(module: nn.Module, state: Arrays) -> None:
    """Copy the parameters and buffers of a checkpoint's `state` into `module`."""
    for name, parameter in module.named_parameters():
        parameter.copy_(torch.tensor(state[name]).reshape(parameter.shape))
    load_buffers(module, state)


@torch.no_grad()
def load_buffers(module: nn.Module, state: Arrays) -> None:
    """Give `module` the buffers of `state`. One may have been made, dropped or resized, as a cache is."""
    present, device = dict(module.named_buffers()), next(module.parameters()).device
    saved = {key.removeprefix(_BUFFER): value for key, value in state.items() if key.startswith(_BUFFER)}
    for name in present.keys() | saved.keys():
        old = present.get(name)
        new = torch.tensor(saved[name], device=device) if name in saved else None
        if old is None or new is None or old.shape != new.shape:
            owner, _, leaf = name.rpartition(".")
            module.get_submodule(owner).register_buffer(leaf, new)
        elif not torch.equal(old, new.to(old.dtype)):  # an expanded constant cannot be written to
            old.copy_(new)


def unsaved(model: nn.Module) -> dict[str, Any]:
    """Return, by name, all that `model` holds beside the values of its parameters and buffers."""
    held: dict[str, Any] = {}
    for path, module in model.named_modules(prefix="model"):
        held[path] = type(module)
        held |= {f"{path}.{key}": value for key, value in vars(module).items() if "_buffers" not in key}
    for name, each in model.named_parameters(prefix="model"):
        hooks = each._backward_hooks or None, each._post_accumulate_grad_hooks or None
        held[name] = each.requires_grad, str(each.dtype), hooks, vars(each)
    held["the memory that weights share"] = len({each.data_ptr() for each in model.parameters()})
    return held
