"""Any weight-decay schedule, in any mode, on a PyTorch training loop of the user's own."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import update_wrapper
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from cwcc.errors import InputError, choice, number, whole
from cwcc.loop.targets import Targets, select_parameters
from cwcc.spec.decay import MODES, split_strength

# The count lives in the optimizer's first group, as a scheduler's `initial_lr` does, so that a loop
# which saves only its model and optimizer still resumes at the right λ.
_STEP_KEY = "scheduled_decay_step"


class ScheduledDecay:
    """Makes each `optimizer.step()` apply weight decay of strength `schedule(t)`, t counting from 0.

    `mode` is coupled, decoupled or shrink (see `cwcc.spec.decay`). `targets` is "matrices", "all", or a
    function of a parameter's name and value. Embeddings, and weights tied to them, are never decayed.
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        schedule: Callable[[int], float],
        mode: str = "coupled",
        targets: Targets = "matrices",
    ) -> None:
        if not callable(schedule) or isinstance(schedule, type):
            raise InputError(f"schedule must map a step to λ, as Constant(1e-3) does, not be {schedule!r}")
        self._optimizer, self._schedule, self._mode = optimizer, schedule, choice("mode", mode, MODES)
        self._targets = dict(select_parameters(model, targets))
        self._step = 0
        self._attached = True
        self._true_gradients: list[tuple[Tensor, Tensor]] = []
        if not self.names:
            raise InputError("nothing to decay: the optimizer holds none of the model's targeted parameters")
        if own := [group["weight_decay"] for group in optimizer.param_groups if group.get("weight_decay")]:
            warnings.warn(
                f"{type(optimizer).__name__} has weight_decay={own[0]} of its own, which acts at every step "
                "on top of the schedule; pass it weight_decay=0",
                stacklevel=2,
            )
        earlier: list[ScheduledDecay] = getattr(optimizer.step, "_decays", [])
        if any(other._attached and other._targets.keys() & self._targets.keys() for other in earlier):
            warnings.warn(
                "another ScheduledDecay acts on these parameters, and the two add up; call its remove()",
                stacklevel=2,
            )

        # Not a step hook: those fire twice in a subclass that calls super().step(), and cannot clean up
        # after an exception. Learning-rate schedulers wrap `step` too, and need it to be a bound method.
        inner = optimizer.step

        def step(_: torch.optim.Optimizer, *args: Any, **kwargs: Any) -> Any:
            return self._update(inner, args, kwargs) if self._attached else inner(*args, **kwargs)

        update_wrapper(step, inner)
        vars(step).update(__wrapped__=type(optimizer).step, _decays=[*earlier, self])
        optimizer.step = MethodType(step, optimizer)  # type: ignore[method-assign]

    @property
    def step(self) -> int:
        """The updates made so far. Steps that a gradient scaler skipped do not count."""
        return self._optimizer.param_groups[0].get(_STEP_KEY, self._step)

    @property
    def strength(self) -> float:
        """The λ that the next update will use."""
        value = self._schedule(self.step)
        return number(f"λ at step {self.step}", value.item() if isinstance(value, Tensor) else value)

    @property
    def names(self) -> list[str]:
        """The names of the parameters that are decayed."""
        return [self._targets[parameter] for _, parameter in self._parameters()]

    def state_dict(self) -> dict[str, int]:
        return {"step": self.step}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._set_step(whole("the step in a ScheduledDecay's state", state.get("step")))

    def remove(self) -> None:
        """Stop decaying. A ScheduledDecay attached afterwards counts from 0."""
        if self._attached:
            self._attached, self._step = False, self.step
            self._optimizer.param_groups[0].pop(_STEP_KEY, None)

    def _set_step(self, step: int) -> None:
        self._step = self._optimizer.param_groups[0][_STEP_KEY] = step

    def _parameters(self) -> Iterator[tuple[dict[str, Any], Tensor]]:
        # Looked up afresh: loading a checkpoint replaces the groups, and users add more.
        for group in self._optimizer.param_groups:
            yield from ((group, parameter) for parameter in group["params"] if parameter in self._targets)

    def _update(self, inner: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if "grad_scaler" in kwargs:
            raise InputError("ScheduledDecay cannot follow an optimizer whose step() takes the grad_scaler")
        # GradScaler calls a fused optimizer even to skip, and hands it gradients that are still scaled.
        if getattr(self._optimizer, "found_inf", None):
            return inner(*args, **kwargs)
        step, strength = self.step, self.strength
        try:
            if strength and args and callable(args[0]):
                args = (self._decaying(args[0], strength), *args[1:])
            elif strength and kwargs.get("closure") is not None:
                kwargs = kwargs | {"closure": self._decaying(kwargs["closure"], strength)}
            elif strength:
                self._decay(strength)
            result = inner(*args, **kwargs)
        finally:
            self._restore_gradients()
        self._set_step(step + 1)
        return result

    def _decaying(self, closure: Callable[[], Any], strength: float) -> Callable[[], Any]:
        """A closure makes its gradients inside the step, so the decay has to follow it there."""
        searches = isinstance(self._optimizer, torch.optim.LBFGS)
        if searches and self._mode != "coupled":
            self._decay(strength, need_gradient=False)  # weights must not move under a line search
            return closure
        calls = 0

        def decaying() -> Any:
            nonlocal calls
            self._restore_gradients()
            loss = closure()
            calls += 1
            if self._mode == "coupled" or calls == 1:
                self._decay(strength)
            if searches:  # a line search needs the loss that its gradients belong to
                return loss + strength / 2 * sum(p.detach().square().sum() for p, _ in self._true_gradients)
            return loss

        return decaying

    @torch.no_grad()
    def _decay(self, strength: float, need_gradient: bool = True) -> None:
        scale = getattr(self._optimizer, "grad_scale", None)
        for group, parameter in self._parameters():
            gradient = parameter.grad
            if gradient is None and (need_gradient or not parameter.requires_grad):
                continue  # as torch.optim does
            rate = group.get("lr")
            if rate is None and self._mode == "decoupled":
                raise InputError("mode='decoupled' needs an optimizer with a learning rate; use 'shrink'")
            penalty, shrinkage = split_strength(self._mode, strength, float(rate or 0))
            if shrinkage:
                parameter.mul_(1 - shrinkage)
            if penalty and gradient is not None:
                penalty *= (-1 if group.get("maximize") else 1) * (1 if scale is None else float(scale))
                self._true_gradients.append((parameter, gradient))
                parameter.grad = gradient.to_dense().add(parameter, alpha=penalty)

    @torch.no_grad()
    def _restore_gradients(self) -> None:
        """Leave `.grad` as an optimizer's own decay would: free of the penalty, and unscaled."""
        scale = getattr(self._optimizer, "grad_scale", None)
        for parameter, gradient in self._true_gradients:
            if parameter.grad is not None:
                parameter.grad = gradient if scale is None else gradient.div_(float(scale))
        self._true_gradients.clear()
