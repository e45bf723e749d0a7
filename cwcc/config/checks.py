"""Refuse settings that would do nothing: a key that no run has, and values under which runs train alike."""

from collections import defaultdict
from collections.abc import Iterator

from cwcc.config.arms import Preset, cleared_by
from cwcc.config.grids import Grid
from cwcc.config.keys import CUSTOM, TIMED, part_of, stray_key
from cwcc.config.overrides import Settings
from cwcc.config.specs import SpecBuilder
from cwcc.custom.parts import TARGET
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.trajectory import segments

_TRAINING = (*TIMED, "decay", "model", "init_seed", "batch_seed")  # the others also change what is measured
_END = "optimizer.lr_steps"


def _keys(grids: list[Grid]) -> set[str]:
    return {key for grid in grids for key in (*grid.defaults, *grid.choices)}


def check_preset(preset: Preset, grids: list[Grid]) -> None:
    """Refuse a key of `preset` that reaches none of the runs in `grids`."""
    layers = [(f"{preset.path}: ", preset.shared, _keys(grids))]
    for name, arm in preset.arms.items():
        present = _keys([grid for grid in grids if grid.arm.name == name])
        layers.append((f"{preset.path}: arm {name}: ", arm, present))
    for where, settings, present in layers:
        for key in settings.keys() - present:
            raise stray_key(key, where, present)


def check_typed(typed: Settings, presets: list[Preset], grids: list[Grid]) -> None:
    """Refuse a key of the command line that reaches none of the runs in `grids`."""
    stated = {key for preset in presets for layer in (preset.shared, *preset.arms.values()) for key in layer}
    present = _keys(grids)
    for key, axis in typed.items():
        if axis == () and (key in stated or key in cleared_by(typed)):
            continue
        if key not in present:
            raise stray_key(key, present=present)
        if axis == ():
            raise InputError(f"~{key}: a run needs {key}; ~ only withdraws what a preset says about a key")
        if key not in _keys([grid for grid in grids if key in grid.arm.typed]):
            raise InputError(f"{key} reaches no run: the arms that have it are left out or budget-matched")


def check_targets(grids: list[Grid]) -> None:
    """Refuse a `_target_` that is set over `none`, or over several options, which would all become one."""
    for part in CUSTOM:
        key = f"{part}.{TARGET}"
        replaced = defaultdict(set)
        for grid in grids:
            if key in grid.axes and not grid.defaults[key]:
                replaced[grid.axes[key]].add(grid.choices.get(part))
        if any(len(options) > 1 or "none" in options for options in replaced.values()):
            raise InputError(
                f"{key} replaces every swept {part}: to keep both, state the {TARGET} in "
                f"DIR/{part}/mine.yaml, add mine to the sweep, and give --config-dir DIR"
            )


def _pairs(key: str, grids: list[Grid], builder: SpecBuilder) -> Iterator[list[RunSpec]]:
    """Yield pairs of distinct runs that differ in `key` alone: at its first value, and at another."""
    for grid in grids:
        axis = () if grid.matched else grid.axes.get(key, ())
        if len(axis) == 1 and part_of(key) == "decay" and key in grid.arm.typed:
            axis += (grid.defaults[key],)
        seed = {"seed": grid.axes["seed"][:1]} if "seed" in grid.axes else {}
        for value in axis[1:]:
            ones, others = grid.points(seed | {key: axis[:1]}), grid.points(seed | {key: (value,)})
            for points in zip(ones, others, strict=True):
                pair = [builder.describe(point) for point in points]
                if pair[0] != pair[1]:
                    yield pair


def _changes_nothing(key: str, grids: list[Grid], builder: SpecBuilder) -> bool:
    if key.endswith((".start", ".width")) and any(
        next(grid.points())["recovery"] is not None for grid in grids
    ):
        return False  # it sets a run's length
    alike = (segments(one) == segments(other) for one, other in _pairs(key, grids, builder))
    try:
        return next(alike, False) and all(alike)
    except InputError:  # the default would not do
        return False


def check_effects(grids: list[Grid], builder: SpecBuilder, specs: list[RunSpec]) -> None:
    """Refuse a key whose values give runs other ids, and change the training of none of them.

    That covers every swept key of the training, and a typed `decay.` key against its default. A key that
    changes any run passes, so arms may share a baseline. `specs` are the runs of `grids`.
    """
    for key in dict.fromkeys(key for grid in grids for key in grid.axes):
        if part_of(key) in _TRAINING and _changes_nothing(key, grids, builder):
            cause = "reaches no run that has decay" if part_of(key) == "decay" else "changes no run"
            raise InputError(f"{key} {cause}: the runs train alike whatever its value; leave it out")
    ends = [end for grid in grids if _END in grid.arm.typed for end in grid.axes.get(_END, ())]
    if any(ends) and not any(spec.optimizer.lr_steps for spec in specs):
        raise InputError(f"{_END} reaches no run: add optimizer.lr_schedule=cosine or linear")
