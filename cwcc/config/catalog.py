"""The config files on the search path, composed by Hydra once for each choice of groups."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cwcc.config.hydra_internals import open_hydra
from cwcc.config.keys import TOP_KEYS, flatten, suggestion
from cwcc.config.launcher import require_extra
from cwcc.errors import InputError

BUILT_IN = Path(str(files("cwcc.conf"))).resolve()


@contextmanager
def one_line_errors(where: str = "") -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one line that starts with `where` and keeps the root cause."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, RecursionError) as error:
        line, cause = (str(each).strip().split("\n")[0].rstrip(".:") for each in (error, error.__cause__))
        raise InputError(where + (line if cause in line or cause == "None" else f"{line}: {cause}")) from None


def job_part(config: DictConfig) -> Any:
    """Return a copy of `config` without its `hydra` node."""
    return OmegaConf.masked_copy(config, [str(name) for name in config if name != "hydra"])


class Catalog:
    """The config files that one command can use. A user's file replaces a built-in one of the same name."""

    def __init__(self, directories: Sequence[str], config_name: str, search: Sequence[str]) -> None:
        """Open the user's `directories`. `search` holds the command's `hydra.searchpath=…`, if it has one."""
        self.user_directories = [Path(directory).expanduser().resolve() for directory in directories]
        for directory in self.user_directories:
            if not directory.is_dir():
                raise InputError(f"--config-dir {directory}: no such directory")
        self.hydra = open_hydra(BUILT_IN, self.user_directories)
        self.config_name, self._search = config_name, list(search)
        self.compose, self.options = cache(self._compose), cache(self._options)
        base = self.compose().hydra
        self.directories = [Path(each.path) for each in base.runtime.config_sources if each.schema == "file"]
        self.chosen = dict(base.runtime.choices)  # each group's default option
        if "schedule" not in self.chosen:
            raise InputError(
                f"the primary config {config_name}.yaml has no groups: rename it, or add defaults"
            )
        if base.sweeper.get("params"):
            raise InputError(f"{config_name}: hydra.sweeper.params belongs in a preset, under experiment/")
        found = [group for group in self.hydra.config_loader.list_groups("") if group not in TOP_KEYS]
        groups = dict.fromkeys([*self.chosen, *found])
        self.groups = [group for group in groups if group.split("/")[0] not in ("hydra", "experiment")]

    def _compose(self, *overrides: str) -> DictConfig:
        """Return the config that Hydra composes under `overrides`. It is cached, so do not change it."""
        loader = self.hydra.config_loader
        try:
            with one_line_errors():
                return loader.load_configuration(self.config_name, [*self._search, *overrides], RunMode.RUN)
        except KeyError as name:
            raise InputError(f"hydra.job.env_copy names {name}, which is not set: export it") from None

    def _options(self, group: str) -> list[str]:
        """Return the names of the files in a config group."""
        name = self.config_name if self._search else None
        return self.hydra.config_loader.get_group_options(group, config_name=name, overrides=self._search)

    def require(self, group: str, name: Any) -> str:
        """Return the option of `group` that is called `name`, or raise `InputError` if it has none."""
        option, options = str(name).removesuffix(".yaml"), self.options(group)
        if group == "hydra/launcher":
            require_extra(option)
        if option not in options:
            hint = suggestion(option, options) or f"choose from {', '.join(options)}"
            raise InputError(f"unknown {group} {option!r}; {hint}")
        return option

    def choosing(self, choices: Mapping[str, str]) -> list[str]:
        """Return the overrides that make `choices`, which maps groups to their options."""
        return [
            f"{'' if group in self.chosen else '+'}{group}='{option}'"
            for group, option in choices.items()
            if option != self.chosen.get(group)
        ]

    def stated(self, choices: Mapping[str, str]) -> dict[str, Any]:
        """Return what the files state under a choice of groups, by dotted key and unresolved."""
        content: Any = OmegaConf.to_container(self.compose(*self.choosing(choices)))
        del content["hydra"]
        return flatten(content)
