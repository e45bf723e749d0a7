"""How workers share a machine's GPUs. torch is imported only for a run that needs one."""

import os

from cwcc.engines.selection import require_engines
from cwcc.spec import RunSpec

# One worker can queue a small model's kernels while the other's run. Each more costs a CUDA context.
WORKERS_PER_GPU = 2


def count_gpus(device: str) -> int:
    """Return how many GPUs of the kind `device` this process can see."""
    import torch

    return torch.cuda.device_count() if device == "cuda" else int(torch.backends.mps.is_available())


def use_device(spec: RunSpec, slot: int) -> None:
    """Make worker number `slot` ready for the device of `spec`. Raises `InputError` if this node lacks it."""
    if spec.device == "cpu":
        return
    require_engines([spec])
    if spec.device == "cuda":
        import torch

        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS is not deterministic without it
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.cuda.set_device(slot % count_gpus("cuda"))
