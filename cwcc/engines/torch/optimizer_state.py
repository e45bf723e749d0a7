"""The state of any torch optimizer as named arrays, which is what a checkpoint holds.

The optimizer's `moments` are named `moment1.<parameter>` and so on, as on the native engine. Whatever else it
keeps is named `KIND:KEY:OWNER`. The owner is a parameter, a group or the optimizer. The kind is `tensor`,
`number` or `tree`: JSON for lists, deques and the like, whose arrays are named `leaf N:KEY:OWNER`.
"""

import json
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from cwcc.engines.torch.exactness import as_array
from cwcc.errors import InputError
from cwcc.spec.weights import Arrays

_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, torch.Size)}
_SIMPLE = Tensor | int | float


def _encode(value: Any, leaves: list[Any]) -> Any:
    """Return `value` as JSON, and append its arrays to `leaves`. Raises `TypeError` for other objects."""
    if isinstance(value, Tensor | np.ndarray):
        leaves.append(as_array(value) if isinstance(value, Tensor) else value.copy())
        return ["tensor" if isinstance(value, Tensor) else "array", len(leaves) - 1]
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) is dict:
        return ["dict", [_encode(item, leaves) for item in value.items()]]
    if type(value) is deque:
        return ["deque", [_encode(item, leaves) for item in value], value.maxlen]
    if type(value) in _SEQUENCES.values():
        return [type(value).__name__, [_encode(item, leaves) for item in value]]
    raise TypeError(type(value).__name__)


def _decode(node: Any, leaf: Callable[[int], Any], as_tensor: Callable[[Any], Tensor]) -> Any:
    if not isinstance(node, list):
        return node
    kind, content, *more = node
    if kind in ("tensor", "array"):
        return as_tensor(leaf(content)) if kind == "tensor" else leaf(content).copy()
    items = [_decode(item, leaf, as_tensor) for item in content]
    return (_SEQUENCES | {"dict": dict, "deque": deque})[kind](items, *more)


class OptimizerState:
    """What `optimizers` keep for the named `parameters`. See `Optimizer.moments` for `moments`."""

    def __init__(
        self, optimizers: list[Optimizer], parameters: Mapping[str, Tensor], moments: Mapping[str, str]
    ) -> None:
        self._optimizers, self._moments = optimizers, moments
        self._names = {parameter: name for name, parameter in parameters.items()}

    def save(self) -> Arrays:
        """Return the state. Raises `InputError`, with the key, for a value that cannot be saved."""
        arrays: Arrays = {}
        for number, optimizer in enumerate(self._optimizers):
            for index, group in enumerate(optimizer.param_groups):
                for key, value in group.items():
                    if isinstance(value, _SIMPLE):
                        arrays |= self._arrays(key, f"group {number}.{index}", value)
            for holder, content in optimizer.state.items():
                if isinstance(holder, str):
                    arrays |= self._arrays(holder, f"optimizer {number}", content)
                elif holder in self._names:
                    for key, value in content.items():
                        arrays |= self._arrays(key, self._names[holder], value)
        return arrays

    def _arrays(self, key: str, owner: str, value: Any) -> Arrays:
        for moment, torch_name in self._moments.items():
            if key == torch_name:
                return {} if value is None else {f"{moment}.{owner}": as_array(value)}
        try:
            if not isinstance(key, str):
                raise TypeError(f"{type(key).__name__} as a key")
            if isinstance(value, Tensor):
                return {f"tensor:{key}:{owner}": as_array(value)}
            if isinstance(value, _SIMPLE):
                return {f"number:{key}:{owner}": np.array(value)}
            leaves: list[Any] = []
            tree = np.frombuffer(json.dumps(_encode(value, leaves)).encode(), np.uint8)
        except TypeError as error:
            raise InputError(
                f"a checkpoint cannot hold the optimizer's state[{key!r}] ({error}): "
                "keep dense tensors, numbers and text, alone or in lists, tuples, deques and dicts"
            ) from None
        named: dict[str, Any] = {f"leaf {index}": leaf for index, leaf in enumerate(leaves)} | {"tree": tree}
        return {f"{kind}:{key}:{owner}": array for kind, array in named.items()}

    def load(self, arrays: Arrays, step: int) -> None:
        """Take back the `arrays` that `save` returned after `step` updates.

        Torch's `load_state_dict` is of no use here, since it casts every tensor and rebuilds every container.
        """
        for number, optimizer in enumerate(self._optimizers):
            optimizer.state.clear()
            for index, group in enumerate(optimizer.param_groups):
                first = group["params"][0]
                group.update(self._content(arrays, f"group {number}.{index}", first, group))
                for parameter in self._names.keys() & group["params"]:
                    content = self._content(arrays, self._names[parameter], parameter, group)
                    if self._moments and "exp_avg" in content:  # the native engine keeps no count
                        content.setdefault("step", torch.tensor(float(step)))
                    if content:
                        optimizer.state[parameter] = content
            shared: dict[Any, Any] = self._content(arrays, f"optimizer {number}", first, group)
            optimizer.state.update(shared)

    def _content(self, arrays: Arrays, owner: str, like: Tensor, group: Mapping[str, Any]) -> dict[str, Any]:
        """Return what `arrays` hold for `owner`, with its tensors where torch keeps those of `like`."""

        def as_tensor(array: Any) -> Tensor:
            if not array.ndim and not (group.get("fused") or group.get("capturable")):
                return torch.tensor(array)
            narrow = like.dtype == torch.bfloat16 and array.dtype == np.float32
            return torch.tensor(array, device=like.device, dtype=like.dtype if narrow else None)

        content: dict[str, Any] = {}
        for moment, key in self._moments.items():
            if f"{moment}.{owner}" in arrays:
                content[key] = as_tensor(arrays[f"{moment}.{owner}"])
        for name in [name for name in arrays if name.endswith(f":{owner}")]:
            kind, _, place = name.partition(":")
            key = place.rpartition(":")[0]
            if kind == "tensor":
                content[key] = as_tensor(arrays[name])
            elif kind == "number":
                content[key] = arrays[name].item()
            elif kind == "tree":
                tree = json.loads(arrays[name].tobytes())
                content[key] = _decode(tree, lambda n: arrays[f"leaf {n}:{place}"], as_tensor)  # noqa: B023
        return content

    def unsaved(self) -> dict[str, Any]:
        """Return, by name, all that the optimizers hold and `save` leaves out."""
        held: dict[str, Any] = {}
        for optimizer in self._optimizers:
            name, state = type(optimizer).__name__, optimizer.state
            held |= {f"{name}.{key}": value for key, value in vars(optimizer).items()}
            held[f"{name}.state"] = [
                state[k] for k in state if not isinstance(k, str) and k not in self._names
            ]
            held[f"{name}.param_groups"] = [
                {key: value for key, value in group.items() if not isinstance(value, _SIMPLE)}
                for group in optimizer.param_groups
            ]
        return held
