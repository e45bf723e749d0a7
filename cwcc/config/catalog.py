"""The config files on the search path, composed by Hydra once for each choice of groups."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigLoadError
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cwcc.config.hydra_internals import open_hydra
from cwcc.config.keys import (
    KINDS,
    PARTS,
    flatten,
    is_custom,
    keys_beside_target,
    keys_of,
    suggestion,
    top_keys,
)
from cwcc.config.launcher import require_extra
from cwcc.config.yaml_files import find_file
from cwcc.errors import InputError, choice
from cwcc.spec import AdamW, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec

BUILT_IN = Path(str(files("cwcc.conf"))).resolve()
_RECIPE = re.compile(r"\$\{(task\.recipe\.\w+)\}")
# For a task that states no recipe, as a user's own need not.
_PLAIN_RECIPE = {
    "task.recipe.steps": RunSpec.steps,
    "task.recipe.dim": ModelSpec.dim,
    "task.recipe.causal": ModelSpec.causal,
    "task.recipe.adamw_lr": AdamW.lr,
    "task.recipe.decay_mode": DecaySpec.mode,
}


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one line that keeps the root cause."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, ConfigLoadError, RecursionError) as error:
        causes = [str(cause).strip() for cause in (error, error.__cause__) if cause and str(cause).strip()]
        raise InputError(": ".join(cause.splitlines()[0].rstrip(".:") for cause in causes)) from None


def job_part(config: DictConfig) -> DictConfig:
    """Return a copy of `config` without its `hydra` node."""
    return OmegaConf.masked_copy(config, [str(name) for name in config if name != "hydra"])


class Catalog:
    """The config files that one command can use. A user's file replaces a built-in one of the same name."""

    def __init__(self, directories: Sequence[str], config_name: str, search_overrides: Sequence[str]) -> None:
        """Open the user's `directories`, with `config_name` as the primary file.

        `search_overrides` holds the command's `hydra.searchpath=…`, if it has one.
        """
        self.user_directories = [Path(directory).expanduser().resolve() for directory in directories]
        for typed, directory in zip(directories, self.user_directories, strict=True):
            if not directory.is_dir():
                raise InputError(f"--config-dir {typed}: no such directory")
        self.hydra = open_hydra(BUILT_IN, self.user_directories)
        self.loader = self.hydra.config_loader
        self.config_name = config_name
        self._search = list(search_overrides)
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self._defaults: dict[tuple[tuple[str, ...], bool], dict[str, Any]] = {}
        self._options: dict[str, list[str]] = {}
        self.base = self.compose([])
        sources = self.base.hydra.runtime.config_sources
        self.directories = [Path(source.path) for source in sources if source.schema == "file"]
        choices = self.base.hydra.runtime.choices
        if "schedule" not in choices:
            path = find_file(self.directories, config_name) or config_name
            raise InputError(
                f"{path} is read as the primary config, but has no "
                "groups: rename it if it is config.yaml, and start it with `defaults: [config, _self_]`"
            )
        if OmegaConf.select(self.base, "hydra.sweeper.params"):
            raise InputError(f"{config_name}: hydra.sweeper.params belongs in a preset, under experiment/")
        self.chosen = {group: option for group, option in choices.items() if not group.startswith("hydra/")}
        found = [group for group in self.loader.list_groups("") if group not in top_keys()]
        self.groups = [g for g in dict.fromkeys([*self.chosen, *found]) if g not in ("hydra", "experiment")]

    def options(self, group: str) -> list[str]:
        """Return the names of the files in a config group."""
        if group not in self._options:
            found = self.loader.get_group_options(
                group, config_name=self.config_name if self._search else None, overrides=self._search
            )
            # Ray's AWS launcher copies files to its machines, and a sweep needs one shared directory.
            self._options[group] = [name for name in found if (group, name) != ("hydra/launcher", "ray_aws")]
        return self._options[group]

    def require(self, group: str, option: str) -> None:
        """Raise `InputError` unless `group` has the file `option`."""
        options = self.options(group)
        if group == "hydra/launcher":
            require_extra(option, plugin_found=option in options)
        if option not in options:
            rest = suggestion(option, options) or f"; choose from {', '.join(options)}"
            raise InputError(f"unknown {group} {option!r}{rest}")

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config that Hydra composes under `overrides`. It is cached, so do not change it."""
        key = tuple(overrides)
        if key not in self._composed:
            try:
                with one_line_errors():
                    self._composed[key] = self.loader.load_configuration(
                        self.config_name, [*self._search, *overrides], RunMode.RUN
                    )
            except KeyError as name:
                raise InputError(f"hydra.job.env_copy names {name}, which is not set: export it") from None
        return self._composed[key]

    def choosing(self, choices: Mapping[str, str]) -> list[str]:
        """Return the overrides that make `choices`, which maps groups to their options."""
        return [
            f"{'' if group in self.chosen else '+'}{group}='{option}'"
            for group, option in choices.items()
            if option != self.chosen.get(group)
        ]

    def defaults(self, choices: Mapping[str, str], task_replaced: bool = False) -> dict[str, Any]:
        """Return the flat config for a choice of groups, with the task's recipe filled in.

        `task_replaced` says that a `task._target_` is set over the chosen task. Its answers may have several
        tokens, so the model keeps its causal mask, whatever the recipe of the replaced task says.
        """
        key = tuple(self.choosing(choices)), task_replaced
        if key not in self._defaults:
            job = job_part(self.compose(key[0]))
            stated = dict(flatten(cast(dict[str, Any], OmegaConf.to_container(job))))
            if task_replaced and not is_custom("task", stated):
                stated["task.recipe.causal"] = True
            self._defaults[key] = _complete(stated)
        return self._defaults[key]

    def replaced(self, presets: Iterable[str], choices: Iterable[Mapping[str, str]]) -> list[str]:
        """Return a notice for each user's file that replaces a built-in one in `presets` or `choices`."""
        if not self.user_directories:
            return []
        names = [f"experiment/{name}" for name in presets]
        for overrides in dict.fromkeys(tuple(self.choosing(each)) for each in choices):
            found = self.loader.compute_defaults_list(
                self.config_name, [*self._search, *overrides], RunMode.RUN
            )
            names += [str(default.config_path) for default in found.defaults]
        notices = []
        for name in dict.fromkeys(names):
            own = find_file(self.user_directories, name)
            if own and find_file([BUILT_IN], name) and not own.is_relative_to(BUILT_IN):
                notices.append(f"Using {own} in place of the built-in {name}.")
        return notices


def _complete(stated: dict[str, Any]) -> dict[str, Any]:
    """Return every key of the chosen kinds: what the files state, over the specs' own defaults."""
    flat, stated = dict(top_keys()), _PLAIN_RECIPE | stated
    if stated.get("schedule._target_") == "cwcc.config.specs.make_schedule":  # there for `instantiate` alone
        del stated["schedule._target_"]
        stated.pop("schedule.steps", None)
    for part in PARTS:
        if is_custom(part, stated):
            flat |= keys_beside_target(part)
            continue
        kind = None
        if part in KINDS:
            if part == "intervention":  # a primary config of the user's own need not have the group
                stated.setdefault(f"{part}.kind", "none")
            if f"{part}.kind" not in stated:
                first = next(iter(KINDS[part]))
                raise InputError(f"the config files give no {part}.kind: state one, as `kind: {first}`")
            kind = choice(f"{part}.kind", stated[f"{part}.kind"], KINDS[part])
        flat |= keys_of(part, kind)
    for key, value in stated.items():
        recipe = _RECIPE.fullmatch(value) if isinstance(value, str) else None
        if recipe and recipe[1] in stated:
            flat[key] = stated[recipe[1]]
        elif not recipe and not key.startswith("task.recipe."):
            flat[key] = value
    return flat
