"""Which engine trains a run, and whether this machine can run it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from cwcc.custom.parts import CustomModel
from cwcc.engines.native import build
from cwcc.engines.native.support import unsupported
from cwcc.engines.torch import support as torch_support
from cwcc.errors import InputError, choice
from cwcc.spec import ENGINES, RunSpec


class EngineChooser:
    """Settles `engine=auto` for the runs of one command. `notices` holds the lines to show the user."""

    def __init__(self) -> None:
        self.notices: dict[str, None] = {}  # an ordered set
        self._build_obstacle = cache(build.obstacle)

    def choose(
        self, spec: RunSpec, requested: str, finished: Callable[[RunSpec], bool] = lambda _: False
    ) -> RunSpec:
        """Return `spec` with the engine that `engine=requested` means for it.

        `auto` means native if that engine supports the spec and can be built here. It need not be built for
        a run that is `finished` already. Raises `InputError` if `native` is asked to do what it cannot.
        """
        if choice("engine", requested, ("auto", *ENGINES)) == "torch":
            return _on(spec, "torch")
        if objection := unsupported(spec):
            if requested == "native":
                raise InputError(f"engine=native cannot be used: {objection}")
            return _on(spec, "torch")
        native = _on(spec, "native")
        if (
            requested == "auto"
            and (obstacle := self._build_obstacle(spec.transformer))
            and not finished(native)
        ):
            self.notices[f"Using the slower torch engine: {obstacle}"] = None
            return _on(spec, "torch")
        return native


def _on(spec: RunSpec, engine: str) -> RunSpec:
    return spec if spec.engine == engine else replace(spec, engine=engine)


def require_engines(specs: Iterable[RunSpec]) -> None:
    """Raise `InputError` unless this machine can train each of `specs` on the engine and device it names."""
    for spec in {
        (spec.engine, spec.device, spec.model, spec.optimizer.kind): spec for spec in specs
    }.values():
        if spec.engine == "torch" or isinstance(spec.model, CustomModel):
            if obstacle := torch_support.obstacle(spec):
                raise InputError(obstacle)
        elif obstacle := unsupported(spec) or build.obstacle(spec.model):
            raise InputError(f"engine=native cannot be used: {obstacle}")
