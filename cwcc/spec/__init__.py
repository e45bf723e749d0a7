"""A run as frozen data: its model, optimizer, schedule and decay, and the trajectory that they describe."""

from cwcc.spec.model import ModelSpec
from cwcc.spec.optimizers import OPTIMIZERS, SGD, AdamW, Muon, Optimizer
from cwcc.spec.run import DEVICES, ENGINES, HYBRID, NUMERICS_VERSION, RunSpec

__all__ = [
    "DEVICES",
    "ENGINES",
    "HYBRID",
    "NUMERICS_VERSION",
    "OPTIMIZERS",
    "SGD",
    "AdamW",
    "ModelSpec",
    "Muon",
    "Optimizer",
    "RunSpec",
]
