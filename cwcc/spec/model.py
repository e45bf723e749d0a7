"""The shape and the initial scale of the built-in Transformer."""

from dataclasses import dataclass

from cwcc.errors import InputError, flag, number, whole
from cwcc.record import added
from cwcc.spec.part import Part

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

    def __post_init__(self) -> None:
        self._set(
            depth=whole("model.depth", self.depth, least=1, most=MAX_DEPTH),
            dim=whole("model.dim", self.dim, least=2),
            heads=whole("model.heads", self.heads, least=1),
            gamma=number("model.gamma", self.gamma, positive=True),
            output_scale=number("model.output_scale", self.output_scale),
        )
        for name in ("causal", "attention_bias", "tied_head"):
            flag(f"model.{name}", getattr(self, name))
        if self.dim % self.heads:
            raise InputError(f"model.heads={self.heads} does not divide model.dim={self.dim}")
        if (weights := 12 * self.depth * self.dim**2) > MAX_BLOCK_WEIGHTS:
            raise InputError(
                f"model.dim={self.dim} at model.depth={self.depth} makes {weights:,} weights; "
                f"the limit is {MAX_BLOCK_WEIGHTS:,}"
            )
