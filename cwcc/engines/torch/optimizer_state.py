"""The state of any torch optimizer as named arrays, which is what a checkpoint holds.

The optimizer's `moments` are named `moment1.<parameter>` and so on, as on the native engine. Whatever else it
keeps is named `KIND:KEY:OWNER`. The owner is a parameter, a group or the optimizer. The kind is `tensor`,
`number` or `tree`: JSON for lists, deques and the like, whose tensors are named `leaf N:KEY:OWNER`.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils._pytree import tree_flatten, tree_unflatten, treespec_dumps, treespec_loads

from cwcc.engines.torch.exactness import as_array
from cwcc.errors import InputError
from cwcc.spec.weights import Arrays

_SIMPLE = Tensor | int | float


def _pack(value: Any) -> dict[str, Any]:
    """Return the arrays that hold `value`, by their kind."""
    if isinstance(value, _SIMPLE):
        return {"tensor": as_array(value)} if isinstance(value, Tensor) else {"number": np.array(value)}
    leaves, structure = tree_flatten(value)
    arrays = {f"leaf {n}": as_array(leaf) for n, leaf in enumerate(leaves) if isinstance(leaf, Tensor)}
    others = [None if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    text = json.dumps([treespec_dumps(structure), others])
    return {"tree": np.frombuffer(text.encode(), np.uint8), **arrays}


def _unpack(arrays: Arrays, kind: str, place: str, like: Tensor, fused: bool) -> Any:
    """Return what `_pack` turned into `KIND:PLACE`, with its tensors where torch keeps those of `like`."""
    array = arrays[f"{kind}:{place}"]
    if kind == "number":
        return array.item()
    if kind == "tree":
        structure, leaves = json.loads(array.tobytes())
        for n in range(len(leaves)):
            if f"leaf {n}:{place}" in arrays:
                leaves[n] = _unpack(arrays, f"leaf {n}", place, like, fused)
        return tree_unflatten(leaves, treespec_loads(structure))
    if not array.ndim and not fused:
        return torch.tensor(array)
    narrow = like.dtype == torch.bfloat16 and array.dtype == np.float32
    return torch.tensor(array, device=like.device, dtype=like.dtype if narrow else None)


def _comes_back(key: Any, value: Any, like: Tensor) -> bool:
    """Return whether `_unpack` gives back an entry's key, and the layout and type of its tensors."""
    tensors = [leaf for leaf in tree_flatten(value)[0] if isinstance(leaf, Tensor) and not leaf.is_sparse]
    laid_out = all(each.is_contiguous() or each.stride() == like.stride() for each in tensors)
    narrowed = like.dtype != torch.bfloat16 and any(each.dtype == torch.bfloat16 for each in tensors)
    return isinstance(key, str) and laid_out and not narrowed


class OptimizerState:
    """What `optimizers` keep for the named `parameters`. See `Optimizer.moments` for `moments`."""

    def __init__(
        self, optimizers: list[Optimizer], parameters: Mapping[str, Tensor], moments: Mapping[str, str]
    ) -> None:
        self._optimizers = optimizers
        self._names = {parameter: name for name, parameter in parameters.items()}
        self._aliases = {
            f"tensor:{key}:{name}": f"{moment}.{name}"
            for moment, key in moments.items()
            for name in parameters
        }

    def save(self) -> Arrays:
        """Return the state. Raises `InputError`, with the key, for a value that cannot be saved."""
        owners: dict[str, Any] = {}
        for number, optimizer in enumerate(self._optimizers):
            state = optimizer.state
            owners |= {self._names[key]: state[key] for key in state if key in self._names}
            owners[f"optimizer {number}"] = {key: state[key] for key in state if isinstance(key, str)}
            for index, group in enumerate(optimizer.param_groups):
                owners[f"group {number}.{index}"] = {k: v for k, v in group.items() if isinstance(v, _SIMPLE)}
        arrays: Arrays = {}
        for owner, content in owners.items():
            for key, value in content.items():
                try:
                    arrays |= {f"{kind}:{key}:{owner}": array for kind, array in _pack(value).items()}
                except (TypeError, NotImplementedError):
                    raise InputError(
                        f"a checkpoint cannot hold the optimizer's state[{key!r}]: "
                        "keep dense tensors, numbers and text, alone or in lists, tuples, deques and dicts"
                    ) from None
        return {self._aliases.get(name, name): array for name, array in arrays.items()}

    def load(self, arrays: Arrays, step: int) -> None:
        """Take back the `arrays` that `save` returned after `step` updates.

        Torch's `load_state_dict` is of no use here, since it casts every tensor and rebuilds every container.
        """
        arrays = arrays | {name: arrays[alias] for name, alias in self._aliases.items() if alias in arrays}

        def content(owner: str, like: Tensor, fused: bool = False) -> dict[Any, Any]:
            found = {}
            for name in arrays:
                kind, _, place = name.partition(":")
                if kind in ("tensor", "number", "tree") and place.endswith(f":{owner}"):
                    found[place.rpartition(":")[0]] = _unpack(arrays, kind, place, like, fused)
            return found

        for number, optimizer in enumerate(self._optimizers):
            optimizer.state.clear()
            optimizer.state.update(content(f"optimizer {number}", optimizer.param_groups[0]["params"][0]))
            for index, group in enumerate(optimizer.param_groups):
                group.update(content(f"group {number}.{index}", group["params"][0]))
                for parameter in self._names.keys() & group["params"]:
                    state = content(self._names[parameter], parameter, bool(group.get("fused")))
                    if self._aliases and "exp_avg" in state:  # the native engine keeps no count
                        state.setdefault("step", torch.tensor(float(step)))
                    if state:
                        optimizer.state[parameter] = state

    def unsaved(self) -> dict[str, Any]:
        """Return, by name, all that the optimizers hold and `save` leaves out."""
        held: dict[str, Any] = {}
        for optimizer in self._optimizers:
            name, state = type(optimizer).__name__, optimizer.state
            held |= {f"{name}.{key}": value for key, value in vars(optimizer).items()}
            held[f"{name}.state"] = [
                state[k] for k in state if not isinstance(k, str) and k not in self._names
            ]
            for parameter in self._names.keys() & state.keys():
                for key, value in state[parameter].items():
                    if not _comes_back(key, value, parameter):
                        held[f"{name}.state[{key!r}]"] = True
            held[f"{name}.param_groups"] = [
                {key: value for key, value in group.items() if not isinstance(value, _SIMPLE)}
                for group in optimizer.param_groups
            ]
        return held
