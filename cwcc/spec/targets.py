"""The parameters that decay or an intervention acts on, written as components joined by `+`.

`matrices` is every weight matrix, and `all` adds the biases and the norms. Neither has the `embeddings`,
which are the token and position tables. The rest name matrices: `qk`, `ov`, `mlp` and `head`, or, in one
layer counted from 1, `qk_1`, `ov_1`, `mlp_1` and `layer_1`.
"""

import re
from itertools import product

from cwcc.custom.parts import TARGET, CustomModel
from cwcc.errors import InputError
from cwcc.spec.model import ModelSpec

EMBEDDINGS = ("token.weight", "position.weight")
_OF_ANY_MODEL = {"matrices", "all", "embeddings"}
_COMPONENT_OF = {"q": "qk", "k": "qk", "v": "ov", "o": "ov", "up": "mlp", "down": "mlp"}
_COMPONENT = re.compile(r"head|(?:qk|ov|mlp|layer)_[1-9][0-9]*|qk|ov|mlp")


def normalized(key: str, targets: object) -> str:
    """Return `targets`, the value of the config `key`, with its components sorted and each named once."""
    parts = sorted(set(str(targets).split("+")))
    if not all(part in _OF_ANY_MODEL or _COMPONENT.fullmatch(part) for part in parts):
        raise InputError(
            f"{key} must be matrices, all, or components joined by + "
            f"(qk, ov, mlp, head, embeddings; in one layer qk_1, ov_1, mlp_1, layer_1), not {targets!r}"
        )
    return "+".join(parts)


def require_in_model(key: str, targets: str, model: ModelSpec | CustomModel) -> None:
    """Raise `InputError` if `targets`, the value of the config `key`, names something that `model` lacks."""
    if isinstance(model, CustomModel):
        if not _OF_ANY_MODEL.issuperset(targets.split("+")):
            raise InputError(
                f"with a model.{TARGET}, {key} must be matrices, all or embeddings, not {targets!r}"
            )
    elif max(map(int, re.findall(r"\d+", targets)), default=0) > model.depth:
        raise InputError(f"{key}={targets} names a layer past {model.depth}")
    elif model.tied_head and targets == "head":
        raise InputError(f"{key}=head reaches nothing: a tied head is an embedding")


def components(targets: str, model: ModelSpec | CustomModel) -> set[str]:
    """Return the smallest components that `targets` includes, so that two ways to write it give one set."""
    if isinstance(model, CustomModel):
        return set(targets.replace("all", "all+matrices").split("+"))
    samples = {"all": "norm.weight", "embeddings": "token.weight", "head": "head.weight"}
    for layer, (matrix, component) in product(range(model.depth), _COMPONENT_OF.items()):
        samples[f"{component}_{layer + 1}"] = f"blocks.{layer}.{matrix}.weight"
    return {name for name, parameter in samples.items() if reaches(targets, parameter)}


def reaches(targets: str, parameter: str) -> bool:
    """Return whether `targets` includes the built-in Transformer's `parameter`, given by its name."""
    match parameter.split("."):
        case _ if parameter in EMBEDDINGS:
            names = {"embeddings"}
        case ["head", "weight"]:
            names = {"all", "matrices", "head"}
        case ["blocks", index, matrix, "weight"] if matrix in _COMPONENT_OF:
            component, layer = _COMPONENT_OF[matrix], int(index) + 1
            names = {"all", "matrices", component, f"{component}_{layer}", f"layer_{layer}"}
        case _:
            names = {"all"}
    return not names.isdisjoint(targets.split("+"))
