"""A sweep's directory and its manifest: the command, the arms and their runs."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from cwcc.record import digest
from cwcc.spec import RunSpec
from cwcc.store.files import NewerFormat, Unreadable, read_json, write_json

MANIFEST = "manifest.json"
_DIRECTORIES = re.compile(r"""(?:^|(?<=[=,\['"])|(?<=file://))/(?:[^/,'"]*/)*""")


class Entry(NamedTuple):
    arm: str | None
    run_id: str
    config: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    name: str  # of its directory under sweeps/
    experiment: str | None
    command: str
    created: str  # ISO 8601, in UTC
    members: tuple[Entry, ...]  # a run that is in two arms is listed twice

    @property
    def run_ids(self) -> list[str]:
        return list(dict.fromkeys(member.run_id for member in self.members))


def sweep_name(experiment: str | None, members: Sequence[tuple[str | None, RunSpec]]) -> str:
    """The same runs in the same arms make the same sweep, in whatever order they were typed."""
    pairs = sorted({(arm or "", spec.run_id) for arm, spec in members})
    label = re.sub(r"[^A-Za-z0-9_]+", "_", experiment or "").strip("_")[:60]
    return f"{label or ('run' if len(pairs) == 1 else 'sweep')}-{digest([experiment, pairs])[:10]}"


def write_manifest(
    root: Path, experiment: str | None, command: str, members: Sequence[tuple[str | None, RunSpec]]
) -> Path:
    """Returns the sweep's directory. A manifest that is there already stays as it is."""
    directory = root / "sweeps" / sweep_name(experiment, members)
    directory.mkdir(parents=True, exist_ok=True)
    try:
        if read_manifest(directory):
            return directory
    except NewerFormat:
        raise
    except Unreadable:
        pass
    content = {
        "experiment": experiment,
        "command": portable(command),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "arms": list(dict.fromkeys(arm for arm, _ in members if arm is not None)),
        "runs": [{"arm": arm, "run_id": spec.run_id, "config": spec.to_dict()} for arm, spec in members],
    }
    write_json(directory / MANIFEST, content)
    return directory


def read_manifest(directory: Path) -> Manifest | None:
    if (content := read_json(directory / MANIFEST)) is None:
        return None
    try:
        members = tuple(Entry(run["arm"], run["run_id"], run["config"]) for run in content["runs"])
        return Manifest(
            directory.name, content["experiment"], content["command"], content["created"], members
        )
    except (KeyError, TypeError):
        raise Unreadable(directory / MANIFEST, "it is not a manifest") from None


def portable(command: str) -> str:
    """The command without `output_dir`, and with each absolute path cut to its last part."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    kept = [_DIRECTORIES.sub("", word.rstrip("/")) for word in words if not re.match(r"\+*output_dir=", word)]
    return command if kept == words else shlex.join(kept)
