"""How λ acts (the mode) and on which parameters (the targets).

With ĝ the optimizer's direction and η its learning rate:

    coupled     g ← g + λθ before the optimizer: an L2 penalty
    decoupled   θ ← θ − ηĝ − ηλθ: AdamW
    shrink      θ ← θ − ηĝ − λθ: decay that ignores the learning rate
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cwcc.custom.parts import TARGET, CustomModel
from cwcc.errors import InputError, choice
from cwcc.spec.part import Part

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec

MODES = ("coupled", "decoupled", "shrink")
EMBEDDINGS = ("token.weight", "position.weight")
_COMPONENT_OF = {"q": "qk", "k": "qk", "v": "ov", "o": "ov", "up": "mlp", "down": "mlp"}
_COMPONENT = re.compile(r"head|(?:qk|ov|mlp|layer)_([1-9][0-9]*)|qk|ov|mlp")


def split_strength(mode: str, strength: float, rate: float) -> tuple[float, float]:
    """Return (c, s) such that, at this λ and η, an update adds cθ to the gradient and scales θ by 1 − s."""
    if mode == "coupled":
        return strength, 0.0
    return 0.0, strength * rate if mode == "decoupled" else strength


@dataclass(frozen=True)
class DecaySpec(Part):
    """How the schedule's λ is applied.

    `targets` is `matrices`, `all`, or components joined by `+`, such as `qk+mlp_2`. Layers count from 1.
    """

    mode: str = "coupled"
    targets: str = "matrices"

    def __post_init__(self) -> None:
        choice("decay.mode", self.mode, MODES)
        if self.targets in ("matrices", "all"):
            return
        parts = sorted(set(str(self.targets).split("+")))
        if not all(_COMPONENT.fullmatch(part) for part in parts):
            raise InputError(
                "decay.targets must be matrices, all, or components joined by + "
                f"(qk, ov, mlp, head; in one layer qk_1, ov_1, mlp_1, layer_1), not {self.targets!r}"
            )
        self._set(targets="+".join(parts))

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return None: these settings matter only where λ is not 0, so the schedule's effects carry them."""
        return None

    def check(self, spec: "RunSpec") -> None:
        """Raise `InputError` if `targets` names something that the run's model lacks."""
        if isinstance(spec.model, CustomModel):
            choice(f"with a model.{TARGET}, decay.targets", self.targets, ("matrices", "all"))
        elif max(map(int, re.findall(r"\d+", self.targets)), default=0) > spec.model.depth:
            raise InputError(f"decay.targets={self.targets} names a layer past {spec.model.depth}")
        elif spec.model.tied_head and self.targets == "head":
            raise InputError("decay.targets=head reaches nothing: a tied head is an embedding")

    def reaches(self, parameter: str) -> bool:
        """Return whether the named parameter of the Transformer is decayed. Embeddings never are."""
        if parameter in EMBEDDINGS:
            return False
        if self.targets == "all":
            return True
        match parameter.split("."):
            case ["head", "weight"]:
                names = {"head"}
            case ["blocks", index, matrix, "weight"] if matrix in _COMPONENT_OF:
                component, layer = _COMPONENT_OF[matrix], int(index) + 1
                names = {component, f"{component}_{layer}", f"layer_{layer}"}
            case _:
                return False
        return self.targets == "matrices" or not names.isdisjoint(self.targets.split("+"))
