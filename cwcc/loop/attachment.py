"""Run code just before and just after the call that really updates the weights.

The `step` that a user calls is often not that call. Wrappers such as accelerate's and Fabric's may skip the
update, or unscale or rewrite the gradients first, and so may a subclass that ends in `super().step()`. So we
attach to the innermost step. We never replace `optimizer.step`: accelerate and the learning-rate schedulers
keep their own references to it, and would pass a replacement by.
"""

import inspect
import sys
import traceback
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils._pytree import tree_leaves

from cwcc.errors import InputError

Closure = Callable[[], Any]
Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_ATTRIBUTE = "_cwcc_attachment"


def parameters_of(optimizer: Optimizer) -> set[Tensor]:
    """Return the parameters in all groups of `optimizer`."""
    return {parameter for group in optimizer.param_groups for parameter in group["params"]}


def unwrap(optimizer: Optimizer, wanted: set[Tensor], known: Collection[Tensor]) -> list[list[Optimizer]]:
    """Return each optimizer that really updates some of `wanted`, after the wrappers that serve it alone.

    `known` are the model's parameters. An inner optimizer that holds none of them is refused.
    """
    layers = [optimizer]
    for layer in layers:
        inside = [inner for inner in _optimizers_in(layer) if inner not in layers]
        whole = [inner for inner in inside if wanted <= parameters_of(inner)]
        if len(whole) > 1 and not set(whole[1:]) <= set(_optimizers_in(whole[0])):
            raise InputError(
                f"{type(layer).__name__} has several optimizers for the same parameters; "
                "attach a ScheduledDecay to each of those"
            )
        layers += whole[:1]
    shares = {inner: parameters_of(inner) for inner in inside}
    if any(held and held.isdisjoint(known) for held in shares.values()):
        raise InputError(
            f"{type(layers[-1]).__name__} updates copies of the model's parameters, which ScheduledDecay "
            "cannot follow; use an optimizer that holds the parameters themselves"
        )
    if not wanted <= set().union(*shares.values()):
        return [layers]
    sharing = [inner for inner, held in shares.items() if held & wanted]
    return [each for inner in sharing for each in unwrap(inner, shares[inner] & wanted, known)]


def copy_of_weights(optimizer: Optimizer, parameters: Collection[Tensor]) -> str | None:
    """Return the key under which the state of `optimizer` holds a copy of most `parameters`, if any."""
    if type(optimizer).__module__.startswith("torch.optim."):  # ASGD has one, but never reads it back
        return None
    copies: Counter[str] = Counter()
    for parameter in parameters:
        for key, value in getattr(optimizer, "state", {}).get(parameter, {}).items():
            # SAM takes its `old_p` anew at each step. A schedule-free optimizer's `z` may be far away.
            if isinstance(value, Tensor) and value.shape == parameter.shape and key != "old_p":
                near = (value.to(parameter) - parameter).norm() < parameter.norm() / 4
                if near or (key == "z" and hasattr(optimizer, "eval")):
                    copies[key] += 1
    return next((key for key, count in copies.items() if 2 * count > len(parameters)), None)


def restored_without_us(optimizer: Optimizer) -> bool:
    """Return whether `optimizer` was loaded by torch.distributed.checkpoint before anything was attached.

    torch keeps no record of a load, so we go by its traces. Hyperparameters that were read from a file equal
    the optimizer's defaults but are other objects. And `state_dict` puts "params" last in a group, where
    a distributed checkpoint leaves it first, unless the optimizer has no state.
    """
    group = optimizer.param_groups[0]
    ordinary_load = next(iter(group)) != "params" and getattr(optimizer, "state", None)
    if _ATTRIBUTE in vars(optimizer) or ordinary_load or "torch.distributed.checkpoint" not in sys.modules:
        return False
    pairs = [
        (default, group[key])
        for key, default in getattr(optimizer, "defaults", {}).items()
        if isinstance(default, float | tuple) and f"initial_{key}" not in group and group.get(key) == default
    ]
    return bool(pairs) and all(default is not value for default, value in pairs)


def listeners(optimizer: Optimizer) -> list[Any]:
    """Return the list of listeners that `optimizer` tells about its updates. Add to it to attach one.

    A listener has two methods. `_before_update(closure)` returns the closure to use, or None if it was given
    none. `_after_update()` follows, unless the step raises an error.
    """
    if _ATTRIBUTE not in vars(optimizer):
        attachment = _Attachment(_class_to_wrap(optimizer))
        if attachment.wrapped_class is None:
            optimizer.register_step_pre_hook(_before_step)
            optimizer.register_step_post_hook(_after_step)
        vars(optimizer).update({_ATTRIBUTE: attachment, "__getstate__": partial(_state_to_copy, optimizer)})
    return vars(optimizer)[_ATTRIBUTE].listeners


class _Attachment:
    """An optimizer's listeners, and the class whose `step` calls them if torch's step hooks do not."""

    def __init__(self, wrapped_class: type | None) -> None:
        self.__setstate__({"wrapped_class": wrapped_class, "listeners": []})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.wrapped_class, self.listeners = state["wrapped_class"], state["listeners"]
        if self.wrapped_class:  # a pickle may be opened in a process where the class is not wrapped yet
            _wrap_step(self.wrapped_class)


def _optimizers_in(wrapper: Optimizer) -> list[Optimizer]:
    """Return the optimizers that `wrapper` keeps as attributes, alone or in lists or dicts."""
    return list(dict.fromkeys(each for each in tree_leaves(vars(wrapper)) if hasattr(each, "param_groups")))


def _class_to_wrap(optimizer: Optimizer) -> type | None:
    """Return the class whose `step` makes the update, or None if torch's step hooks surround that step."""
    classes = [cls for cls in type(optimizer).__mro__ if "step" in vars(cls) and cls is not Optimizer]
    depth = 0
    while depth + 1 < len(classes) and _calls_base_step(classes[depth]):
        depth += 1
    if depth == 0 and "_optimizer_step_pre_hooks" in vars(optimizer):
        return None
    if depth == 0 and "step" in vars(optimizer):
        raise InputError(
            f"{type(optimizer).__name__} has no step hooks and its step() was replaced, as a learning-rate "
            "scheduler does; attach ScheduledDecay first"
        )
    return classes[depth]


def _calls_base_step(cls: type) -> bool:
    """Whether the `step` of this class contains `super().step` or `Base.step`."""
    code = getattr(inspect.unwrap(vars(cls)["step"]), "__code__", None)
    names = set(code.co_names if code else ())
    return "step" in names and not names.isdisjoint({"super", *(base.__name__ for base in cls.__mro__[1:])})


def _wrap_step(cls: Any) -> None:
    """Make `cls.step` tell the listeners. Optimizers that have none are not affected."""
    original = cls.step
    if getattr(original, "wrapped_class", None) is cls:
        return

    @wraps(original)
    def step(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if getattr(vars(optimizer).get(_ATTRIBUTE), "wrapped_class", None) is not cls:
            return original(optimizer, *args, **kwargs)
        args, kwargs = _before_step(optimizer, (optimizer, *args), kwargs)
        result = original(*args, **kwargs)
        _after_step(optimizer, args, kwargs)
        return result

    vars(step)["wrapped_class"] = cls
    cls.step = step


def _state_to_copy(optimizer: Optimizer) -> dict[str, Any]:
    """Return the state for `pickle` and `deepcopy`. torch's own leaves out hooks and attributes."""
    state: Any = type(optimizer).__getstate__(optimizer)
    state = state | {name: vars(optimizer)[name] for name in (_ATTRIBUTE, "__getstate__")}
    if state[_ATTRIBUTE].wrapped_class is None:
        state.setdefault("_optimizer_step_pre_hooks", OrderedDict(cwcc=_before_step))
        state.setdefault("_optimizer_step_post_hooks", OrderedDict(cwcc=_after_step))
    return state


def _is_real_update(optimizer: Optimizer) -> bool:
    # A gradient scaler calls a fused optimizer even to skip a step.
    if getattr(optimizer, "found_inf", None):
        return False
    # torch.distributed.checkpoint takes a step at rate 0 to create the optimizer's state. Only the caller
    # tells that step from the first one of a warm-up.
    return any(group.get("lr") for group in optimizer.param_groups) or not any(
        frame.f_code.co_name == "_init_optim_state" for frame, _ in traceback.walk_stack(None)
    )


@torch.compiler.disable
def _before_step(optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    attached = listeners(optimizer)
    if not attached or not _is_real_update(optimizer):
        return args, kwargs
    if "grad_scaler" in kwargs:
        raise InputError("ScheduledDecay cannot follow an optimizer whose step() takes the grad_scaler")
    positional = len(args) > 1 and callable(args[1])  # args[0] is the optimizer
    closure = args[1] if positional else kwargs.get("closure")
    for listener in attached:
        closure = listener._before_update(closure)
    if positional:
        return (args[0], closure, *args[2:]), kwargs
    return args, kwargs if closure is None else kwargs | {"closure": closure}


@torch.compiler.disable
def _after_step(optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if _is_real_update(optimizer):
        for listener in reversed(listeners(optimizer)):
            listener._after_update()
