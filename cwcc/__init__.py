"""Critical windows of complexity control.

Names are exported lazily, so that a worker imports only what its engine needs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "Constant": "cwcc.spec.schedules",
    "NoDecay": "cwcc.spec.schedules",
    "Piecewise": "cwcc.spec.schedules",
    "ScheduledDecay": "cwcc.loop.scheduled_decay",
    "Window": "cwcc.spec.schedules",
    "run": "cwcc.api",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cwcc' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
