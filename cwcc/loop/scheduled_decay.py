"""Apply a weight-decay schedule in a PyTorch training loop of your own."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cwcc.errors import InputError, choice, flag, number, whole
from cwcc.loop.attachment import (
    Closure,
    copy_of_weights,
    listeners,
    parameters_of,
    restored_without_us,
    unwrap,
)
from cwcc.loop.cautious import shrinks
from cwcc.loop.targets import Targets, select_parameters
from cwcc.spec.decay import MODES, split_strength

# The count lives in the optimizer's first group, as a scheduler's `initial_lr` does, so that a loop
# which saves only its model and optimizer still resumes at the right λ.
_STEP_KEY = "scheduled_decay_step"


class ScheduledDecay:
    """Make update t of an optimizer apply weight decay of strength λ = `schedule(t)`, with t from 0.

    Creating the object is enough: the training loop needs no other change. The decay acts once for each
    real update, also through wrappers such as accelerate's, and it is copied and pickled with the optimizer.

    Args:
        model: The module whose parameters are decayed.
        optimizer: Its optimizer, which should have `weight_decay=0`.
        schedule: A `Window`, `Constant`, `NoDecay` or `Piecewise`, or any function from t to λ.
        mode: How λ acts on a weight θ, at learning rate η. "coupled" adds λθ to the gradient. "decoupled"
            subtracts ηλθ, as AdamW does. "cautious" subtracts ηλθ except from entries that the optimizer's
            own step moves away from zero. "shrink" subtracts λθ.
        targets: "matrices", "all" (biases and gains too), "embeddings", several of these joined by "+", or
            a function of a parameter's name and value that returns whether to decay it.
        embeddings: Whether to decay embeddings, and weights tied to them, although `targets` does not say
            "embeddings".

    Raises:
        InputError: If an argument is wrong, or the decay could not be applied exactly.
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        schedule: Callable[[int], float],
        mode: str = "coupled",
        targets: Targets = "matrices",
        *,
        embeddings: bool = False,
    ) -> None:
        if not callable(schedule) or isinstance(schedule, type):
            raise InputError(f"schedule must map a step to λ, as Constant(1e-3) does, not be {schedule!r}")
        self._schedule, self._mode = schedule, choice("mode", mode, MODES)
        self._targets = select_parameters(model, targets, flag("embeddings", embeddings))
        held = parameters_of(optimizer) & self._targets.keys()
        if not held:
            raise InputError("nothing to decay: the optimizer holds none of the model's targeted parameters")
        self._layers, *others = unwrap(optimizer, held, set(model.parameters()))
        self._optimizer = self._layers[-1]
        self._require_precision()
        # A wrapper may divide the targets among several optimizers. Each gets a decay of its own.
        self._siblings = [
            ScheduledDecay(model, layers[0], schedule, mode, targets, embeddings=embeddings)
            for layers in others
        ]
        self._step, self._updates_seen, self._is_copy = 0, 0, False
        counted = any(_STEP_KEY in layer.param_groups[0] for layer in self._layers)
        self._count_lost = not counted and restored_without_us(self._optimizer)
        # What the update in progress has to finish or undo.
        self._updating: int | None = None
        self._gradients: dict[Tensor, tuple[Tensor, Tensor]] = {}  # without the penalty, and with it
        self._shrunk: dict[Tensor, int] = {}  # torch's count of changes to the tensor, just afterwards
        self._cautious: dict[Tensor, tuple[Tensor, float]] = {}  # θ before the update, and ηλ
        self._attach()

    @property
    def step(self) -> int:
        """The number of updates made so far. Steps that a gradient scaler skipped do not count."""
        # A count that differs from ours has been loaded from a checkpoint, into a wrapper or its optimizer.
        counts = (layer.param_groups[0].get(_STEP_KEY, self._step) for layer in self._layers)
        return next((count for count in counts if count != self._step), self._step)

    @property
    def strength(self) -> float:
        """The λ that the next update will use."""
        value = self._schedule(self.step)
        return number(f"λ at step {self.step}", value.item() if isinstance(value, Tensor) else value)

    @property
    def names(self) -> list[str]:
        """The names of the parameters that are decayed."""
        own = [self._targets[parameter] for _, parameter in self._parameters()]
        return own + [name for sibling in self._siblings for name in sibling.names]

    def state_dict(self) -> dict[str, int]:
        """Return the number of updates as `{"step": n}`. The optimizer's `state_dict` holds it too."""
        return {"step": self.step}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Continue the schedule from update `state["step"]`."""
        self._set_step(whole("the step in a ScheduledDecay's state", state.get("step")))
        self._count_lost = False
        for sibling in self._siblings:
            sibling.load_state_dict(state)

    def remove(self) -> None:
        """Stop decaying. A ScheduledDecay that is attached afterwards counts from 0."""
        for sibling in self._siblings:
            sibling.remove()
        if self in listeners(self._optimizer):
            listeners(self._optimizer).remove(self)
            self._step = self.step
            for layer in self._layers:
                layer.param_groups[0].pop(_STEP_KEY, None)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ScheduledDecay":
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(self._state_of_copy(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if inspect.isfunction(self._schedule) and "<" in self._schedule.__qualname__:
            raise InputError(
                "the optimizer cannot be pickled, since its decay schedule is a lambda or a local function; "
                "save model.state_dict() and optimizer.state_dict(), which holds the schedule's position"
            )
        return self._state_of_copy()

    def _state_of_copy(self) -> dict[str, Any]:
        return vars(self) | {"_layers": [self._optimizer], "_is_copy": True}  # few wrappers can be copied

    def _attach(self) -> None:
        groups, attached = self._optimizer.param_groups, listeners(self._optimizer)
        own = [group["weight_decay"] for group in groups if group.get("weight_decay")]
        if own:
            warnings.warn(
                f"{type(self._optimizer).__name__} has weight_decay={own[0]} of its own, which acts at every "
                "step on top of the schedule; pass it weight_decay=0",
                stacklevel=3,
            )
        for other in [each for each in attached if each._targets.keys() & self._targets.keys()]:
            if other._is_copy:  # a loop that unpickles its optimizer and attaches again means one decay
                attached.remove(other)
            else:
                warnings.warn(
                    "another ScheduledDecay acts on these parameters, and the two add up; call its remove()",
                    stacklevel=3,
                )
        attached.append(self)
        self._set_step(self.step)  # distributed checkpointing loads only the keys that are already there

    def _set_step(self, step: int) -> None:
        self._step = step
        for layer in self._layers:
            layer.param_groups[0][_STEP_KEY] = step

    def _parameters(self) -> Iterator[tuple[dict[str, Any], Tensor]]:
        # Looked up afresh: loading a checkpoint replaces the groups, and users add more.
        for group in self._optimizer.param_groups:
            yield from ((group, parameter) for parameter in group["params"] if parameter in self._targets)

    def _require_precision(self) -> None:
        for _, parameter in self._parameters():
            if parameter.requires_grad and parameter.element_size() < 4:
                raise InputError(
                    f"{self._targets[parameter]} is {parameter.dtype}, in which a step of decay rounds away; "
                    "keep the weights in float32, and use torch.autocast for speed"
                )

    def _require_one_copy(self) -> None:
        """Refuse an optimizer that would pull shrunken weights back to its own copy of them."""
        moved = [parameter for _, parameter in self._parameters() if parameter.grad is not None]
        for layer in self._layers:
            key = copy_of_weights(layer, moved)
            if key is not None:
                raise InputError(
                    f"{type(layer).__name__} keeps a second copy of the weights as {key!r}, which would undo "
                    f"mode={self._mode!r}; use mode='coupled', or set the optimizer's own weight_decay"
                )

    def _before_update(self, closure: Closure | None) -> Closure | None:
        if not any(self._parameters()):
            raise InputError(
                "the optimizer's parameters were replaced after ScheduledDecay was attached, as sharding "
                "does; attach it after the model and the optimizer are prepared"
            )
        if self._count_lost and not self.step:
            raise InputError(
                "the optimizer was loaded from a checkpoint that lost the count of updates; attach "
                "ScheduledDecay before loading, or call its load_state_dict({'step': n})"
            )
        self._updating, strength = self.step, self.strength
        self._cautious.clear()
        if strength:
            self._require_precision()  # the model may have been cast since
            if closure:
                return self._with_decay(closure, strength)
            self._decay(strength)
        return closure

    @torch.no_grad()
    def _after_update(self) -> None:
        if self._updating is None:
            return
        self._restore_gradients()
        for group, parameter in self._parameters():
            if parameter in self._cautious:
                before, shrinkage = self._cautious[parameter]
                state = getattr(self._optimizer, "state", {}).get(parameter, {})
                parameter.sub_(before * shrinks(before, parameter, group, state), alpha=shrinkage)
        self._cautious.clear()
        self._shrunk.clear()
        self._set_step(self._updating + 1)
        self._updating = None
        self._updates_seen += 1
        # Optimizers make their state late, some after many steps, so we look after updates 1, 2, 4, 8, …
        if self._mode != "coupled" and self._updates_seen.bit_count() == 1:
            self._require_one_copy()

    def _with_decay(self, closure: Closure, strength: float) -> Closure:
        """Return a closure that also decays. Its gradients are made inside the step, so the decay is too."""
        line_search = isinstance(self._optimizer, torch.optim.LBFGS)
        if line_search and self._mode != "coupled":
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
            if line_search:  # it needs the loss that its gradients belong to
                return loss + strength / 2 * sum(p.detach().square().sum() for p in self._gradients)
            return loss

        return decaying

    @torch.compiler.disable
    @torch.no_grad()
    def _decay(self, strength: float, need_gradient: bool = True) -> None:
        """Do the part of the decay that precedes the update. A step that is retried does not do it twice."""
        for group, parameter in self._parameters():
            if parameter.grad is None and (need_gradient or not parameter.requires_grad):
                continue  # as torch.optim does
            rate = group.get("lr")
            if rate is None and self._mode in ("decoupled", "cautious"):
                raise InputError(f"mode={self._mode!r} needs an optimizer with a learning rate; use 'shrink'")
            penalty, shrinkage = split_strength(self._mode, strength, float(rate or 0))
            if shrinkage >= 1:
                raise InputError(
                    f"λ = {strength:g} at step {self.step} would take all of a weight, or more, in one "
                    f"update under mode={self._mode!r}; lower the schedule's strength"
                )
            if self._mode == "cautious":
                self._cautious[parameter] = parameter.clone(), shrinkage
            elif shrinkage and self._shrunk.get(parameter) != parameter._version:
                self._shrunk[parameter] = parameter.mul_(1 - shrinkage)._version
            elif penalty:
                self._add_penalty(parameter, -penalty if group.get("maximize") else penalty)

    def _add_penalty(self, parameter: Tensor, penalty: float) -> None:
        gradient = parameter.grad
        if gradient is None or (parameter in self._gradients and gradient is self._gradients[parameter][1]):
            return
        parameter.grad = gradient.to_dense().add(parameter, alpha=penalty * self._gradient_scale())
        self._gradients[parameter] = gradient, parameter.grad

    @torch.no_grad()
    def _restore_gradients(self) -> None:
        """Leave `.grad` as an optimizer's own decay would: free of the penalty, and unscaled."""
        scale = self._gradient_scale()
        for parameter, (gradient, _) in self._gradients.items():
            if parameter.grad is not None:
                parameter.grad = gradient if scale == 1 else gradient.div_(scale)
        self._gradients.clear()

    def _gradient_scale(self) -> float:
        """Return the loss scale that is still in the gradients. A fused optimizer removes it itself."""
        scale = getattr(self._optimizer, "grad_scale", None)
        return 1.0 if scale is None else float(scale)
