"""How λ acts (the mode) and on which parameters (the targets).

With ĝ the optimizer's direction and η its learning rate:

    coupled     g ← g + λθ before the optimizer: an L2 penalty
    decoupled   θ ← θ − ηĝ − ηλθ: AdamW
    shrink      θ ← θ − ηĝ − λθ: decay that ignores the learning rate
    cautious    as decoupled, but only on the entries where ĝ·θ ≥ 0
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from cwcc.errors import choice
from cwcc.spec import targets
from cwcc.spec.part import Part

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec

MODES = ("coupled", "decoupled", "shrink", "cautious")


class Dose(NamedTuple):
    """What decay does in one update: g ← g + penalty·θ, and θ loses `shrinkage` and `cautious` of itself."""

    penalty: float = 0.0
    shrinkage: float = 0.0
    cautious: float = 0.0  # except where the optimizer moves the entry away from 0


def split_strength(mode: str, strength: float, rate: float) -> tuple[float, float]:
    """Return (c, s) such that, at this λ and η, an update adds cθ to the gradient and scales θ by 1 − s."""
    if mode == "coupled":
        return strength, 0.0
    return 0.0, strength if mode == "shrink" else strength * rate


def dose(spec: "RunSpec", strength: float, rate: float) -> Dose:
    """Return the decay of one update of `spec`: the schedule's `strength`, and `optimizer.weight_decay`."""
    penalty, shrinkage = split_strength(spec.decay.mode, strength, rate)
    background = Dose()
    if spec.optimizer.decay_mode:
        background = Dose(*split_strength(spec.optimizer.decay_mode, spec.optimizer.weight_decay, rate))
    if spec.decay.mode == "cautious":
        return background._replace(cautious=shrinkage)
    return Dose(penalty + background.penalty, shrinkage + background.shrinkage)


@dataclass(frozen=True)
class DecaySpec(Part):
    """How the schedule's λ is applied: its `mode`, and its `targets` as `cwcc.spec.targets` writes them."""

    mode: str = "coupled"
    targets: str = "matrices"

    def __post_init__(self) -> None:
        choice("decay.mode", self.mode, MODES)
        self._set(targets=targets.normalized("decay.targets", self.targets))

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return the targets if the optimizer decays them. Otherwise the schedule's effects carry them."""
        return {"targets": self.targets} if spec.optimizer.weight_decay else None

    def check(self, spec: "RunSpec") -> None:
        """Raise `InputError` if `targets` names something that the run's model lacks."""
        targets.require_in_model("decay.targets", self.targets, spec.model)

    def reaches(self, parameter: str) -> bool:
        """Return whether the named parameter of the built-in Transformer is decayed."""
        return targets.reaches(self.targets, parameter)
