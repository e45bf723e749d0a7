"""The launcher that `hydra/launcher=…` chose, checked before any work starts."""

from dataclasses import is_dataclass
from importlib.util import find_spec
from typing import Any

from omegaconf import DictConfig, OmegaConf

from cwcc.errors import InputError, whole
from cwcc.sweep.launcher import Launcher

_NAME_OF_CLASS = {
    "JoblibLauncher": "joblib",
    "BasicLauncher": "basic",
    "SlurmLauncher": "submitit_slurm",
    "LocalLauncher": "submitit_local",
    "RayLauncher": "ray",
}
# launcher: (our extra, the library that it runs on)
_EXTRAS = {
    "submitit_slurm": ("slurm", "submitit"),
    "submitit_local": ("slurm", "submitit"),
    "ray": ("ray", "ray"),
}


def require_extra(name: str) -> None:
    """Raise `InputError` if the launcher `name` lacks its plugin or the library that it runs on."""
    if name in _EXTRAS:
        extra, library = _EXTRAS[name]
        if not (find_spec(library) and find_spec(f"hydra_plugins.hydra_{library}_launcher")):
            raise InputError(
                f"hydra/launcher={name} needs cwcc's {extra} extra: "
                f"run pip install '.[{extra}]' in the clone, or pip install hydra-{library}-launcher"
            )


def read_launcher(config: DictConfig) -> Launcher:
    """Return the launcher that the `hydra` node of `config` describes, or raise `InputError`."""
    node = config.hydra.get("launcher") or OmegaConf.create()
    settings: Any = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    # By class, so that a user's own hydra/launcher/cluster.yaml counts as the launcher that it extends.
    name = _NAME_OF_CLASS.get(str(settings.get("_target_")).rpartition(".")[2])
    if name is None:
        raise InputError(f"hydra/launcher must be one of {', '.join(_NAME_OF_CLASS.values())}, or extend one")
    require_extra(name)
    schema = OmegaConf.get_type(node)
    defaults = vars(schema()) if schema and is_dataclass(schema) else settings
    for key, value in settings.items():
        field = f"hydra.launcher.{key}"
        if key not in defaults:
            raise InputError(f"{field} is not a setting of hydra/launcher={name}")
        # Hydra always uses loky, and each core gets one job, which has no arrays and lasts all the sweep.
        if name == "joblib" and key not in ("n_jobs", "verbose") and value not in (defaults[key], "loky"):
            raise InputError(f"{field}={value} has no effect here, unlike n_jobs and verbose: leave it out")
        if key in ("timeout_min", "cpus_per_task", "tasks_per_node", "nodes", "array_parallelism"):
            whole(field, 1 if value is None else value, least=1)
    if settings.get("n_jobs") == 0:
        raise InputError("hydra.launcher.n_jobs must not be 0: give a number of workers, or -1 for all cores")
    return Launcher(name, settings, environment=read_environment(config))


def read_environment(config: DictConfig) -> dict[str, str]:
    """Return the variables that `hydra.job.env_set` and `hydra.job.env_copy` give to every worker."""
    return {name: str(value) for name, value in config.hydra.job.env_set.items()}
