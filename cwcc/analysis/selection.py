"""Which runs a request means: in which directories, of which experiment or sweep, and each one once."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cwcc.analysis.columns import run_key
from cwcc.analysis.labels import listed
from cwcc.analysis.settings import REVISED, Names, names
from cwcc.errors import InputError
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import names as listing
from cwcc.store.manifests import MANIFEST

Directory = str | PathLike[str]
Directories = Directory | Iterable[Directory]
_SCORES = ("train_acc", "ood_acc", "train_loss", "ood_loss")  # copies must agree in these, losses to 1%


class Found(NamedTuple):
    """A run, the store that holds it, and its place in the sweep through which it was chosen."""

    store: Store
    run: Run
    experiment: str | None = None
    arm: str | None = None
    name: str | None = None  # the sweep's, where runs were chosen by it


def open_stores(directories: Sequence[Directories]) -> tuple[list[Store], list[str]]:
    """Return the stores in `directories`, and the names of any sweeps whose own directories were given."""
    stores, sweeps = {}, []
    for given in directories or ["outputs"]:
        for directory in [given] if isinstance(given, str | PathLike) else given:
            path = Path(directory).expanduser()
            if (path / MANIFEST).is_file():
                sweeps.append(path.resolve().name)
                path = path.resolve().parents[1]
            stores[path.resolve()] = Store.open(path)
    return list(stores.values()), sweeps


def completed(start: str, present: Collection[str], what: str, place: object) -> str:
    """Return the one name among `present` that begins with `start`. An error names `place` and `what`."""
    matches = [start] if start in present else [each for each in present if each.startswith(start)]
    if len(matches) != 1:
        raise InputError(f"{place} has no single {what} {start!r}; it has {listed(matches or list(present))}")
    return matches[0]


def _having(manifests: list[Manifest], field: str, wanted: Names, place: object) -> list[Manifest]:
    """Return the sweeps whose `field` is one of `wanted`, in that order, or all if nothing is wanted."""
    present = sorted({getattr(manifest, field) for manifest in manifests} - {None})
    for value in names(wanted):
        if value not in present:
            raise InputError(f"{place} has no sweep of {value!r}; it has {listed(present)}")
    return [
        each for value in names(wanted) for each in manifests if getattr(each, field) == value
    ] or manifests


def labelled(manifests: list[Manifest], name: Names, tags: Names, place: object) -> list[Manifest]:
    """Return the sweeps that have one of the names and all of the `tags`. `place` is named in an error."""
    chosen = [each for each in _having(manifests, "label", name, place) if each.matches(tags=names(tags))]
    if tags and not chosen:
        present = sorted({tag for each in manifests for tag in each.tags})
        wanted = listed(names(tags))
        raise InputError(f"{place} has no such sweep tagged {wanted}; its tags are {listed(present)}")
    return chosen


def read_runs(store: Store, run_ids: Iterable[str] | None = None) -> dict[str, Run]:
    """Return the begun runs among `run_ids`, or all, by id. A lost record is added to `store.skipped`."""
    runs = {}
    for run_id in listing(store.root / "runs") if run_ids is None else run_ids:
        skipped = len(store.skipped)
        run = store.run(run_id)
        if run:
            runs[run_id] = run
        elif skipped == len(store.skipped) and store.metrics_path(run_id).exists():
            store.skipped.append(f"{store.run_directory(run_id) / 'result.json'}: it is missing")
    return runs


def _disagree(first: Run, second: Run) -> bool:
    ours, theirs = ([run.metrics.get(name, math.nan) for name in _SCORES] for run in (first, second))
    return not np.allclose(ours, theirs, rtol=[0, 0, 0.01, 0.01], atol=1e-9, equal_nan=True)


def _describe(found: Found) -> str:
    return f"{found.store.run_directory(found.run.run_id)} (OOD accuracy {found.run.metrics.get('ood_acc')})"


def _merit(found: Found) -> tuple[float, ...]:
    run, config = found.run, found.run.config
    progress = math.inf if run.finished else run.step
    return (
        progress,
        run.numerics,
        bool(config.get(REVISED)),
        bool(config.get("metrics")),
        config.get("engine") == "native",
    )


def each_once(found: list[Found]) -> tuple[list[Found], list[str]]:
    """Return the runs without their copies, and a line for each copy that disagrees with the one kept.

    The copy kept is finished, furthest, of the newest numerics, with custom metrics, and native.
    """
    # Custom metrics change no weight. A run with none is a copy of one with some; two sets are both kept.
    asked = [(run_key(each.run.config), each.run.config.get("metrics")) for each in found]
    measured = {key: metrics for key, metrics in asked if metrics}
    copies = defaultdict(list)
    for (key, metrics), each in zip(asked, found, strict=True):
        copies[key, repr(metrics or measured.get(key))].append(each)
    kept, lines = [], []
    for alike in copies.values():
        best = max(alike, key=_merit)
        kept += [Found(best.store, best.run, *place) for place in dict.fromkeys(each[2:] for each in alike)]
        lines += [
            f"two runs of the same settings and seed disagree: kept {_describe(best)}, "
            f"and left out {_describe(each)}"
            for each in alike
            if each.run is not best.run and each.run.finished and _disagree(each.run, best.run)
        ]
    return kept, list(dict.fromkeys(lines))


class Selection(NamedTuple):
    """The runs that a request chose, the stores that they came from, and the copies that disagree."""

    found: list[Found]
    stores: list[Store]
    disagreements: list[str]

    def notices(self) -> list[str]:
        """Return a line for each thing that the user should know about these runs."""
        skipped = dict.fromkeys(line for store in self.stores for line in store.skipped)
        lines = [*(f"skipped {line}" for line in skipped), *self.disagreements]
        versions = sorted({each.run.numerics for each in self.found})
        if len(versions) > 1:
            lines.append(
                f"the runs are of numerics versions {versions}; in your own means, group by `numerics`"
            )
        return lines

    def nothing(self) -> InputError:
        """Return the error for a selection that came out empty. It says what the directories hold."""
        place = " and ".join(str(store.root) for store in self.stores)
        lines = [f"no runs to read in {place}", *self.notices(), "To make some: python -m cwcc.train"]
        return InputError(". ".join(lines))


def select(
    directories: Sequence[Directories],
    experiment: Names = (),
    sweep: Directory | None = None,
    keep_duplicates: bool = False,
    name: Names = (),
    tags: Names = (),
    aliases: Mapping[str, str] = {},
) -> Selection:
    """Return the runs that `load_runs` is asked for. `aliases` has experiments' names by other names."""
    stores, sweeps = open_stores(directories)
    sweeps = [Path(sweep).name] if sweep else sweeps
    if experiment or sweeps or name or tags:
        place = " and ".join(str(store.root) for store in stores)
        chosen = [manifest for store in stores for manifest in store.manifests()]
        chosen = _having(
            chosen, "experiment", [aliases.get(each.lower(), each) for each in names(experiment)], place
        )
        sweeps = [completed(each, {manifest.name for manifest in chosen}, "sweep", place) for each in sweeps]
        # A run appears once for each arm, or each name, that it is under.
        members = dict.fromkeys(
            (each.run_id, manifest.experiment, each.arm, manifest.label if name else None)
            for manifest in labelled(_having(chosen, "name", sweeps, place), name, tags, place)
            for each in manifest.members
        )
        begun = {store: read_runs(store, {member[0] for member in members}) for store in stores}
        found = [
            Found(store, runs[run_id], *origin)
            for run_id, *origin in members
            for store, runs in begun.items()
            if run_id in runs
        ]
    else:
        found = [Found(store, run) for store in stores for run in read_runs(store).values()]
    found, disagreements = (found, []) if keep_duplicates else each_once(found)
    selection = Selection(found, stores, disagreements)
    if not found:
        raise selection.nothing()
    return selection
