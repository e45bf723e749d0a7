"""Tell the user when a directory holds the runs that a command gave in the first release.

They have other ids, so they are never reused. This says why, and how to ask for the old settings.
"""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import combinations
from typing import Any

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.store.files import names
from cwcc.sweep.sweep import Sweep

OLD_NUMERICS = 1
# The defaults of that version which have changed since, by task and by preset.
OLD_TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "anchor": {"model.causal": True},
    "chain": {"model.causal": True},
}
OLD_PRESETS: dict[str | None, dict[str, Any]] = {
    "grokking": {"model.causal": True, "optimizer.lr": 3e-3, "decay.mode": "decoupled", "steps": 20_000},
}
_MOST_COMPARED = 200  # runs of one sweep, those of the lowest seeds, so that a large sweep starts quickly


def upgrade_notices(sweeps: Sequence[Sweep], store: Store) -> list[str]:
    """Return one notice if `store` holds runs that differ from those of `sweeps` by the upgrade alone."""
    requested = {member.spec.run_id for sweep in sweeps for member in sweep.members}
    if not (others := set(names(store.root / "runs")) - requested):
        return []
    matches = [
        changes
        for sweep in sweeps
        for spec in heapq.nsmallest(
            _MOST_COMPARED, (m.spec for m in sweep.members), key=lambda spec: spec.seed
        )
        for run_id, changes in _earlier_forms(spec, sweep.experiment)
        if run_id in others
    ]
    if not matches:
        return []
    notice = (
        f"note: {store.root} holds runs of this command from an earlier cwcc. They stay, but are not reused"
    )
    changed = {key: value for changes in matches for key, value in changes.items()}
    if not changed:
        return [f"{notice}, because the numerics version has changed."]
    overrides = " ".join(f"{key}={str(value).lower()}" for key, value in changed.items())
    return [
        f"{notice}, because the defaults and the numerics have changed. For the old model, add {overrides}"
    ]


def _earlier_forms(spec: RunSpec, experiment: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each id that the run may have had, with the settings that differ. Any may have been typed."""
    config = spec.to_dict()
    old = OLD_TASK_DEFAULTS.get(spec.task.kind, {}) | OLD_PRESETS.get(experiment, {})
    for size in range(len(old) + 1):
        for keys in combinations(old, size):
            changes = {key: old[key] for key in keys}
            if earlier := _changed(config, changes):
                # The native engine of that version lacked some models, so `auto` may have meant torch.
                for engine in {spec.engine, "torch"}:
                    with suppress(InputError):
                        yield RunSpec.from_dict(earlier | {"engine": engine}, OLD_NUMERICS).run_id, changes


def _changed(config: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any] | None:
    """None unless every one of `changes` is really a change."""
    earlier = deepcopy(config)
    for key, value in changes.items():
        part, _, name = key.rpartition(".")
        node = earlier[part] if part else earlier
        if node.get(name, value) == value:
            return None
        node[name] = value
    # The preset gives these as shares of the run.
    for name in earlier["schedule"].keys() & {"start", "width"}:
        earlier["schedule"][name] = config["schedule"][name] * earlier["steps"] // config["steps"]
    return earlier
