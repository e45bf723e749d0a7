"""A sweep's directory and its manifest: the command, the arms and their runs."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from cwcc.record import digest
from cwcc.spec import RunSpec
from cwcc.store.files import Unreadable, fits, read_json, unless_damaged, write_json
from cwcc.store.runs import CONFIG_SHAPE

MANIFEST = "manifest.json"
_RESUME = ".resume.json"
_SHAPE = {
    "experiment": (str, None),
    "name": (str, None),
    "tags": ([str], None),
    "metric": (str, None),
    "margin": (float, int, None),
    "command": str,
    "created": str,
    "runs": [{"arm": (str, None), "run_id": str, "config": CONFIG_SHAPE}],
}
# An absolute path, as a whole word or as a value in an override. The group is its last part.
_PATH = re.compile(r"""(?:^|(?<=[=,\['"])|(?<=file://))(?:/+([^/,'"\]]+))+/*""")


class Entry(NamedTuple):
    """One run in a manifest."""

    arm: str | None
    run_id: str
    config: dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    """The record of a sweep: what was asked for, and when."""

    name: str  # of its directory under sweeps/
    experiment: str | None
    command: str
    created: str  # ISO 8601, in UTC
    members: tuple[Entry, ...]  # a run that is in two arms is listed twice
    label: str | None = None  # what the user gave as name=
    tags: tuple[str, ...] = ()
    metric: str = "ood_acc"  # the column that is judged; "-name" if less is better
    margin: float | None = None  # None is the metric's own default

    @property
    def run_ids(self) -> list[str]:
        """The ids of its runs, each once."""
        return list(dict.fromkeys(member.run_id for member in self.members))

    def matches(self, names: Collection[str] = (), tags: Collection[str] = ()) -> bool:
        """Return whether the sweep has one of `names`, if any are given, and all of `tags`."""
        return (not names or self.label in names) and set(tags) <= set(self.tags)


def sweep_name(
    experiment: str | None, members: Sequence[tuple[str | None, RunSpec]], label: str | None = None
) -> str:
    """Return the name of a sweep's directory. The order in which its runs were typed does not matter."""
    pairs = sorted({(arm or "", spec.run_id) for arm, spec in members})
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", label or experiment or "").strip("_")[:60]
    identity = [experiment, pairs, label] if label else [experiment, pairs]
    return f"{stem or ('run' if len(pairs) == 1 else 'sweep')}-{digest(identity)[:10]}"


def write_manifest(
    root: Path,
    experiment: str | None,
    command: str,
    members: Sequence[tuple[str | None, RunSpec]],
    label: str | None = None,
    tags: Sequence[str] = (),
    metric: str = "ood_acc",
    margin: float | None = None,
) -> Path:
    """Record a sweep under `root`, and return its directory.

    A sweep that is there already gains the new `tags`, and takes the latest `metric` and `margin`.
    """
    directory = root / "sweeps" / sweep_name(experiment, members, label)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    if earlier := unless_damaged(read_manifest, directory):
        if earlier.matches(tags=tags) and (earlier.metric, earlier.margin) == (metric, margin):
            return directory
        created, tags = earlier.created, [*earlier.tags, *tags]
    content = {
        "experiment": experiment,
        "name": label,
        "tags": list(dict.fromkeys(tags)),
        "metric": metric,
        "margin": margin,
        "command": portable(command),
        "created": created,
        "runs": [{"arm": arm, "run_id": spec.run_id, "config": spec.to_dict()} for arm, spec in members],
    }
    directory.mkdir(parents=True, exist_ok=True)
    write_json(directory / MANIFEST, content)
    return directory


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest in a sweep's `directory`, or None if there is none. Raises `Unreadable`."""
    content = read_json(directory / MANIFEST)
    if content is None:
        return None
    if not fits(content, _SHAPE):
        raise Unreadable(directory / MANIFEST, "it is not a manifest")
    return Manifest(
        directory.name,
        content.get("experiment"),
        content["command"],
        content["created"],
        tuple(Entry(run.get("arm"), run["run_id"], run["config"]) for run in content["runs"]),
        content.get("name"),
        tuple(content.get("tags") or ()),
        content.get("metric") or Manifest.metric,
        content.get("margin"),
    )


def remember_command(directory: Path, command: str | None) -> None:
    """Keep an unfinished sweep's `command` with its full paths, for `resume_command`. None forgets it."""
    with suppress(OSError):
        if command is None:
            (directory / _RESUME).unlink()
        else:
            write_json(directory / _RESUME, {"command": command, "directory": str(Path.cwd())})


def resume_command(root: Path, manifest: Manifest) -> str:
    """Return a shell command that continues the sweep `manifest` of `root`, from the current directory."""
    command, prefix = manifest.command, ""
    with suppress(Unreadable):
        typed = read_json(root / "sweeps" / manifest.name / _RESUME) or {}
        if fits(typed, {"command": str, "directory": str}) and Path(typed["directory"]).is_dir():
            command = typed["command"]
            if typed["directory"] != str(Path.cwd()):
                root, prefix = root.absolute(), f"cd {shlex.quote(typed['directory'])} && "
    place = str(root)
    if re.search(r"[^\w./-]", place):  # Hydra reads an override only after the shell has
        place = '"' + place.replace('"', '\\"').replace("${", "\\${") + '"'
    return prefix + shlex.join([*_words(command), f"output_dir={place}"])


def _words(command: str) -> list[str]:
    """Return the words of a command, less its `output_dir`."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    return [word for word in words if not re.match(r"\+*(output_dir|hydra\.(run|sweep)\.dir)=", word)]


def portable(command: str) -> str:
    """Return `command` without `output_dir`, and with the absolute path of each file cut to its name.

    Files of one name keep the folders that tell them apart. A value that only looks like a path, such as a
    separator or a pattern, stays as it is.
    """
    words = _words(command)
    found = {path[0] for word in words for path in _PATH.finditer(word)}
    paths = set(filter(os.path.exists, found))  # unlike pathlib's, it takes too long a name

    def shorten(path: re.Match[str]) -> str:
        folders = [Path(each).parent for each in paths if Path(each).name == path[1]]
        return os.path.relpath(path[0], os.path.commonpath(folders)) if path[0] in paths else path[0]

    return shlex.join(_PATH.sub(shorten, word) for word in words)
