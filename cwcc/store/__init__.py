"""The outputs directory: runs, trunks and sweeps as plain files. See docs/reference/outputs.md.

Nothing here imports torch, Hydra or pandas.
"""

from cwcc.store.checkpoints import Checkpoint
from cwcc.store.files import FORMAT
from cwcc.store.manifests import Entry, Manifest
from cwcc.store.outputs import Store
from cwcc.store.runs import FINISHED, STATUSES, Run

__all__ = ["FINISHED", "FORMAT", "STATUSES", "Checkpoint", "Entry", "Manifest", "Run", "Store"]
