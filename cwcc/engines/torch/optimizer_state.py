"""The state of any torch optimizer as named arrays, which is what a checkpoint holds.

The optimizer's `moments` are named `moment1.<parameter>` and so on, as on the native engine. Whatever else it
keeps is named `KIND:KEY:OWNER`, where the kind is `tensor` or `number` and the owner a parameter or a group.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from cwcc.engines.torch.exactness import as_array
from cwcc.spec.weights import Arrays


def _owners(optimizers: list[Optimizer], parameters: Mapping[str, Tensor]) -> Iterator[tuple[Any, ...]]:
    """Each optimizer with its `state_dict`, and the dicts of state in that by the name of their owner."""
    names = {parameter: name for name, parameter in parameters.items()}
    for number, optimizer in enumerate(optimizers):
        saved = optimizer.state_dict()
        held = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        saved["state"] = {index: dict(saved["state"].get(index, {})) for index in range(len(held))}
        owners = {names[parameter]: saved["state"][index] for index, parameter in enumerate(held)}
        groups = {f"group {number}.{index}": group for index, group in enumerate(saved["param_groups"])}
        yield optimizer, saved, owners | groups


def save(optimizers: list[Optimizer], parameters: Mapping[str, Tensor], moments: Mapping[str, str]) -> Arrays:
    """Return the state that `optimizers` keep for the named `parameters`. See `Optimizer.moments`."""
    state: Arrays = {}
    aliases = {key: moment for moment, key in moments.items()}
    for _, _, owners in _owners(optimizers, parameters):
        for owner, content in owners.items():
            for key, value in content.items():
                if torch.is_tensor(value):
                    state[f"{aliases[key]}.{owner}" if key in aliases else f"tensor:{key}:{owner}"] = (
                        as_array(value)
                    )
                elif isinstance(value, int | float):
                    state[f"number:{key}:{owner}"] = np.array(value)
    return state


def load(
    optimizers: list[Optimizer],
    parameters: Mapping[str, Tensor],
    moments: Mapping[str, str],
    state: Arrays,
    step: int,
) -> None:
    """Give `optimizers` the `state` that `save` returned after `step` updates."""
    for optimizer, saved, owners in _owners(optimizers, parameters):
        for content in saved["state"].values():
            content.clear()
        for name, array in state.items():
            kind, key, owner = [*name.split(":", 2), "", ""][:3]
            moment, _, parameter = name.partition(".")
            if kind in ("tensor", "number") and owner in owners:
                owners[owner][key] = torch.tensor(array) if kind == "tensor" else array.item()
            elif moment in moments and parameter in owners:
                owners[parameter][moments[moment]] = torch.tensor(array)
        for content in saved["state"].values():
            if "exp_avg" in content:  # checkpoints of the first release hold no count for each parameter
                content.setdefault("step", torch.tensor(float(step)))
        optimizer.load_state_dict(saved)
