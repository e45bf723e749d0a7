"""A preset's arms, and how the command line wins over them.

Settings are layered: the config files, the preset's shared settings, the arm, and the command line.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cwcc.config.catalog import Catalog
from cwcc.config.keys import in_common, part_of
from cwcc.config.overrides import Settings
from cwcc.errors import InputError

STRENGTH, BUDGET = "schedule.strength", "schedule.budget"
MATCHED = ("matched",)  # the budget of a baseline, which runs once for each budget among the windows


@dataclass
class Preset:
    """A preset file, merged with those that it extends. A command with no preset has an empty one."""

    path: Path | None = None
    shared: Settings = field(default_factory=dict)
    arms: dict[str | None, Settings] = field(default_factory=dict)
    hydra: list[str] = field(default_factory=list)  # overrides of Hydra's own settings, such as the launcher

    @property
    def name(self) -> str | None:
        """The name of its experiment, and of its one arm if it lists none."""
        return self.path.stem if self.path else None


class Arm(NamedTuple):
    """An arm under the command line."""

    name: str | None
    where: str  # starts a message about it
    settings: Settings  # all layers, merged
    typed: Settings  # what the command line gave it
    selected: bool  # False if the command line chose other arms: it still gives a baseline its budget


def cleared_by(settings: Settings) -> list[str]:
    """Return the keys that `settings` clear: a strength and a budget say the same thing in two ways."""
    rivals = (STRENGTH, BUDGET), (BUDGET, STRENGTH)
    cleared = [rival for key, rival in rivals if settings.get(key, ()) not in ((), (None,))]
    if len(cleared) > 1:
        raise InputError(f"give {STRENGTH} or {BUDGET}, not both: each sets the other")
    return cleared


def layered(*layers: Settings) -> Settings:
    """Return the settings of `layers` merged, with later layers winning."""
    result: Settings = {}
    for layer in layers:
        for key in cleared_by(layer):
            result.pop(key, None)
        result |= layer
    return {key: axis for key, axis in result.items() if axis != ()}


def _without_schedule(settings: Settings) -> Settings:
    return {key: axis for key, axis in settings.items() if not key.startswith("schedule.")}


def inherited(arm: Settings, shared: Settings) -> Settings:
    """Return `arm` of a base preset, without the keys that the extending preset sets in `shared`."""
    if arm.get(BUDGET) == MATCHED:
        shared = _without_schedule(shared)
    replaced = {*shared, *cleared_by(shared)} - {"schedule"}
    return {key: axis for key, axis in arm.items() if key not in replaced}


def _mentions(group: str, *layers: Settings) -> bool:
    return any(part_of(key) == group for layer in layers for key in layer)


def _with_schedules(preset: Preset, typed: Settings, default: str) -> dict[str | None, Settings]:
    """Return the arms, and a new one for each typed schedule that none has, so that no arm is misnamed."""
    arms = preset.arms or {preset.name: {}}
    if "schedule" not in typed or not _mentions("schedule", *arms.values()):
        return arms
    usual = {"schedule": preset.shared.get("schedule", (default,))}
    arms = {name: usual | arm for name, arm in arms.items()}
    common = in_common(arms.values())
    for option in typed["schedule"]:
        if not any(option in arm["schedule"] for arm in arms.values()):
            arms[f"{option}_typed" if option in arms else option] = common | {"schedule": (option,)}
    return arms


def arms_under(preset: Preset, typed: Settings, catalog: Catalog) -> Iterator[Arm]:
    """Yield the arms of `preset` under the command line's settings, `typed`."""
    arms = _with_schedules(preset, typed, catalog.chosen["schedule"])
    layers = typed, preset.shared, *arms.values()
    no_decay = _mentions("intervention", *layers) and not _mentions("schedule", *layers)
    for name, arm in arms.items():
        stated, mine, selected = layered(preset.shared, arm), dict(typed), True
        # Where arms are told apart by a group, typing one of their options picks among them.
        for group in catalog.groups:
            if group in arm and typed.get(group):
                offered = {option for other in arms.values() for option in other.get(group, ())}
                kept = tuple(each for each in typed[group] if each in arm[group] or each not in offered)
                mine[group] = kept or arm[group]
                selected = selected and bool(kept)
        if stated.get(BUDGET) == MATCHED:
            stated = _without_schedule(stated) | {BUDGET: MATCHED}
            mine = _without_schedule(mine)
        settings = layered(stated, mine)
        if not _mentions("schedule", settings) and (no_decay or _mentions("intervention", settings)):
            settings["schedule"] = ("none",)  # an intervention is studied alone, unless decay is asked for
        yield Arm(name, f"{preset.name}, arm {name}: " if name else "", settings, mine, selected)
