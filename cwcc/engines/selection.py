"""Which engine trains a run, decided and checked before any work starts."""

from cwcc.custom.parts import CustomModel
from cwcc.engines.native import build
from cwcc.errors import InputError, choice
from cwcc.spec import DEVICES, ENGINES, ModelSpec


def resolve_engine(requested: str, device: str, model: ModelSpec | CustomModel) -> tuple[str, str | None]:
    """The engine for `engine=requested`, and a line to show once if `auto` had to pass over native."""
    choice("engine", requested, ("auto", *ENGINES))
    if choice("device", device, DEVICES) != "cpu":
        if requested == "native":
            raise InputError(f"engine=native runs on the CPU only; use engine=torch with device={device}")
        _require_device(device)
        return "torch", None
    if requested == "torch":
        return "torch", None
    obstacle = _native_obstacle(model)
    if obstacle is None:
        return "native", None
    if requested == "native":
        raise InputError(f"engine=native cannot be used: {obstacle}")
    return "torch", None if isinstance(model, CustomModel) else f"Using the slower torch engine: {obstacle}"


def _native_obstacle(model: ModelSpec | CustomModel) -> str | None:
    if isinstance(model, CustomModel):
        return "a model of your own runs on engine=torch"
    return build.obstacle()


def _require_device(device: str) -> None:
    import torch

    if not getattr(torch, device).is_available():
        raise InputError(f"device={device}: torch {torch.__version__} finds no such device; use device=cpu")
