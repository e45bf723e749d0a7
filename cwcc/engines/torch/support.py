"""What the torch engine can run: every setting, since it defines them, on any device that torch finds."""

from cwcc.spec import RunSpec


def obstacle(spec: RunSpec) -> str | None:
    """Return why the torch engine cannot train `spec` on this machine, or None if it can."""
    if spec.device == "cpu":
        return None
    import torch  # only now, because it takes seconds

    # Older versions of torch have `is_available` for MPS in `torch.backends` alone.
    if (torch.cuda if spec.device == "cuda" else torch.backends.mps).is_available():
        return None
    return f"device={spec.device}: torch {torch.__version__} finds no such device; use device=cpu"
