"""The shape and the initial weights of the built-in Transformer."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, flag, number, whole
from cwcc.record import added
from cwcc.spec.part import Part

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec

Arrays = dict[str, NDArray[np.float32]]

_SCALES = ("output_scale", "token_scale", "position_scale")
# Past these a typo is likelier than a wish, and trying would take the machine's memory.
MAX_DEPTH, MAX_BLOCK_WEIGHTS = 256, 2**29


@dataclass(frozen=True)
class ModelSpec(Part):
    """`depth` blocks of width `dim` with `heads` heads. Matrices start as N(0, `gamma`² / inputs)."""

    depth: int = 2
    dim: int = 64
    heads: int = 2
    gamma: float = 0.8
    # Choices that the paper leaves open.
    causal: bool = added(True)
    attention_bias: bool = added(False)
    tied_head: bool = added(False)
    output_scale: float = added(1.0)  # multiplies γ for the two projections into the residual stream
    token_scale: float = added(1.0)  # and these for the two embedding tables
    position_scale: float = added(1.0)
    init: str | None = added(None)  # the hash of `given`, which replace the random weights
    given: Arrays | None = field(default=None, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._set(
            depth=whole("model.depth", self.depth, least=1, most=MAX_DEPTH),
            dim=whole("model.dim", self.dim, least=2),
            heads=whole("model.heads", self.heads, least=1),
            gamma=number("model.gamma", self.gamma, positive=True),
            **{name: number(f"model.{name}", getattr(self, name)) for name in _SCALES},
        )
        for name in ("causal", "attention_bias", "tied_head"):
            flag(f"model.{name}", getattr(self, name))
        if self.dim % self.heads:
            raise InputError(f"model.heads={self.heads} does not divide model.dim={self.dim}")
        weights = 12 * self.depth * self.dim**2
        if weights > MAX_BLOCK_WEIGHTS:
            raise InputError(
                f"model.dim={self.dim} at model.depth={self.depth} makes {weights:,} weights; "
                f"the limit is {MAX_BLOCK_WEIGHTS:,}"
            )

    def starting_from(self, weights: Arrays) -> "ModelSpec":
        """Return this model with `weights` as its initial ones, and their hash as its `init`."""
        content = hashlib.sha256()
        for name in sorted(weights):
            content.update(f"{name} {weights[name].shape}".encode() + weights[name].tobytes())
        model = replace(self, init=content.hexdigest()[:16])
        model._set(given=weights)
        return model

    def throughout(self, spec: "RunSpec") -> dict[str, Any]:
        """Return its settings. Given weights leave nothing for the scales to do."""
        unused = ("gamma", *_SCALES) if self.init else ()
        return {name: value for name, value in self.identity().items() if name not in unused}
