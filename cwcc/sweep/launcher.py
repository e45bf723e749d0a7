"""Where a sweep's workers run, as the command line chose it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from omegaconf import DictConfig


@dataclass(frozen=True)
class Launcher:
    name: str  # joblib, basic, submitit_slurm, submitit_local or ray
    settings: dict[str, Any]  # the resolved hydra.launcher node
    hydra_config: "DictConfig"  # the composed config with its hydra node, for the stock launcher plugins
