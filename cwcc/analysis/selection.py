"""Which runs a request means: in which directories, of which experiment or sweep, and each one once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from cwcc.analysis.columns import run_key
from cwcc.analysis.labels import count, listed
from cwcc.analysis.settings import REVISED, Names, names
from cwcc.errors import InputError
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import names as listing
from cwcc.store.manifests import MANIFEST

Directory = str | PathLike[str]
Directories = Directory | Iterable[Directory]
_SCORES = ("train_acc", "ood_acc", "train_loss", "ood_loss")  # copies must agree in these, losses to 1%


class Choice(TypedDict, total=False):
    """The ways to choose runs, which `load_runs` describes."""

    experiment: Names | None
    sweep: Directory | None
    name: Names
    tags: Names
    keep_duplicates: bool
    aliases: Mapping[str, str]  # experiments' names, by other names in lower case


class Found(NamedTuple):
    """A run, the store that holds it, and its place in the sweep through which it was chosen."""

    store: Store
    run: Run
    experiment: str | None = None
    arm: str | None = None
    name: str | None = None  # the sweep's, where runs were chosen by it


def open_stores(directories: Sequence[Directories]) -> tuple[list[Store], list[str]]:
    """Return the stores in `directories`, and the names of any sweeps whose own directories were given."""
    stores: dict[Path, Store] = {}
    sweeps = []
    given = ([each] if isinstance(each, str | PathLike) else each for each in directories or ["outputs"])
    for directory in chain.from_iterable(given):
        path = Path(directory).expanduser()
        if (path / MANIFEST).is_file() and path.resolve().parent.name == "sweeps":
            sweeps.append(path.resolve().name)
            path = path.resolve().parents[1]
        stores.setdefault(path.resolve(), Store.open(path))
    if not stores:
        raise InputError("no directory was given")
    return list(stores.values()), sweeps


def _of_experiment(
    manifests: list[Manifest], name: str, aliases: Mapping[str, str], place: str
) -> list[Manifest]:
    present = sorted({manifest.experiment for manifest in manifests if manifest.experiment})
    name = name if name in present else aliases.get(name.lower(), name)
    if name not in present:
        has = f"it has {', '.join(present)}" if present else "it has no sweep of any experiment"
        hint = f". If it is a preset, run it with: python -m cwcc.train +experiment={name}"
        raise InputError(f"{place} has no experiment {name!r}; {has}{hint}")
    return [manifest for manifest in manifests if manifest.experiment == name]


def _of_sweep(manifests: list[Manifest], sweep: Directory, place: str) -> list[Manifest]:
    name, present = Path(sweep).name, list(dict.fromkeys(manifest.name for manifest in manifests))
    matches = [name] if name in present else [each for each in present if name and each.startswith(name)]
    if len(matches) != 1:
        problem = "several sweeps that begin with" if matches else "no sweep"
        raise InputError(f"{place} has {problem} {name!r}; it has {listed(matches or present)}")
    return [manifest for manifest in manifests if manifest.name == matches[0]]


def labelled(manifests: list[Manifest], name: Names, tags: Names, place: object) -> list[Manifest]:
    """Return the sweeps that have one of the names and all of the `tags`. `place` is named in an error."""
    name, tags = names(name), names(tags)
    chosen = [manifest for manifest in manifests if manifest.matches(name, tags)]
    unmet = [each for each in name if not any(manifest.label == each for manifest in chosen)]
    if unmet or (tags and not chosen):
        asked = [f"the name {each!r}" for each in unmet[:1]] + [f"the tag {tag!r}" for tag in tags]
        all_names = sorted({manifest.label for manifest in manifests if manifest.label})
        all_tags = sorted({tag for manifest in manifests for tag in manifest.tags})
        raise InputError(
            f"{place} has no sweep with {' and '.join(asked)}; "
            f"its names are {listed(all_names)}, and its tags {listed(all_tags)}"
        )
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
    close = np.isclose(ours, theirs, rtol=[0, 0, 0.01, 0.01], atol=1e-9, equal_nan=True)
    return first.status != second.status or not close.all()


def _describe(found: Found) -> str:
    run = found.run
    accuracy, loss = (run.metrics.get(name, math.nan) for name in ("ood_acc", "ood_loss"))
    scores = "diverged" if run.status == "diverged" else f"OOD accuracy {accuracy:.4g}, loss {loss:.4g}"
    return f"{found.store.run_directory(run.run_id)} ({run.config.get('engine')}, {scores})"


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
                f"the runs are of numerics versions {' and '.join(map(str, versions))}. "
                "cwcc's statistics and figures keep them apart; in your own, group by the column `numerics`"
            )
        return lines

    def nothing(self) -> InputError:
        """Return the error for a selection that came out empty. It says what the directories hold."""
        contents = (
            f"{store.root} has {count(len(listing(store.root / 'runs')), 'run folder')}, "
            f"and of sweeps {listed(listing(store.root / 'sweeps'))}"
            for store in self.stores
        )
        hint = "To make some: python -m cwcc.train"
        return InputError(". ".join([f"no runs to read: {'; '.join(contents)}", *self.notices(), hint]))


def _members(stores: list[Store], manifests: list[Manifest], named: bool) -> list[Found]:
    """Return the begun runs of some sweeps, once for each arm, or each name, that they appear under."""
    members = dict.fromkeys(
        (each.run_id, manifest.experiment, each.arm, manifest.label if named else None)
        for manifest in manifests
        for each in manifest.members
    )
    begun = [(store, read_runs(store, {member[0] for member in members})) for store in stores]
    return [
        Found(store, runs[run_id], *place)
        for run_id, *place in members
        for store, runs in begun
        if run_id in runs
    ]


def select(
    directories: Sequence[Directories],
    experiment: Names | None = None,
    sweep: Directory | None = None,
    keep_duplicates: bool = False,
    name: Names = (),
    tags: Names = (),
    aliases: Mapping[str, str] = {},
) -> Selection:
    """Return the runs that a call of `load_runs` with these arguments asks for."""
    stores, sweeps = open_stores(directories)
    place = " and ".join(str(store.root) for store in stores)
    wanted = sweeps if sweep is None else [str(sweep)]
    if experiment is None and not (wanted or name or tags):
        found = [Found(store, run) for store in stores for run in read_runs(store).values()]
    else:
        chosen = [manifest for store in stores for manifest in store.manifests()]
        try:
            if experiment is not None:
                chosen = [
                    m for each in names(experiment) for m in _of_experiment(chosen, each, aliases, place)
                ]
            if wanted:
                chosen = [m for each in wanted for m in _of_sweep(chosen, each, place)]
            chosen = labelled(chosen, name, tags, place)
        except InputError as error:  # the sweep asked for may be one that is damaged
            raise InputError("; ".join([str(error), *Selection([], stores, []).notices()])) from None
        found = _members(stores, chosen, bool(name))
    found, disagreements = (found, []) if keep_duplicates else each_once(found)
    selection = Selection(found, stores, disagreements)
    if not found:
        raise selection.nothing()
    return selection
