"""Which runs are repeats of one another: those whose settings agree in everything but the seed."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from cwcc.errors import InputError

Names = str | Iterable[str]

TREATMENTS = ("schedule", "intervention")  # what a baseline does without
PARTS = (*TREATMENTS, "model", "optimizer", "decay", "task")
SEEDS = ("task.seed", "init_seed", "batch_seed")  # each follows `seed`, unless it was fixed
_TOP_LEVEL = ("steps", "batch_size", "eval_every", *SEEDS[1:])
# A data file's name changes no number: `task.digest` stands for its content.
FILE_NAMES = ("task.train", "task.test")
# Columns that are one setting between them.
_TOGETHER = ({*FILE_NAMES, "task.digest"}, {"optimizer.lr_schedule", "optimizer.lr_steps"})
NUMERICS = "numerics"  # runs of different versions train differently, so they are never repeats
REVISED = "revised"  # the same, for the few settings whose training a release has corrected
_LEADING = [f"{part}.{key}" for part in TREATMENTS for key in ("kind", "start", "width", "strength")]
BACKEND = ("engine", "device")
_SCORES = ("train_acc", "train_loss", "ood_acc", "ood_loss", "ood_token_acc")
KINDS = ("arm", "schedule.kind", "intervention.kind")  # what a run is called


def names(given: Names | None) -> list[str]:
    """Return one name, several or none as a list."""
    return [given] if isinstance(given, str) else list(() if given is None else given)


def require(frame: pd.DataFrame, *columns: str) -> None:
    """Raise `InputError` unless the frame has all of `columns`."""
    for column in columns:
        if column not in frame:
            raise InputError(f"the frame has no column {column!r}; it has {', '.join(map(str, frame))}")


def setting_columns(columns: Iterable[str]) -> list[str]:
    """Return the config keys among `columns`, without the seed, the engine and the device."""
    columns = [name for name in columns if isinstance(name, str) and name not in FILE_NAMES]
    columns.sort(key=lambda name: _LEADING.index(name) if name in _LEADING else len(_LEADING))
    dotted = [name for part in PARTS for name in columns if name.startswith(f"{part}.")]
    return dotted + [name for name in _TOP_LEVEL if name in columns]


def with_companions(columns: Iterable[str]) -> set[str]:
    """Return `columns` and those that belong to the same settings, as a file's digest does to its name."""
    given = set(columns)
    return given.union(*(group for group in _TOGETHER if group & given))


def custom_metrics(frame: pd.DataFrame) -> list[str]:
    """Return the columns of a user's own metrics and test sets. NAME gives NAME, or several NAME_KEY."""
    asked = [column.split(".")[1] for column in frame.filter(regex=r"^metrics\.\w+\._target_$")]
    for tests in set(frame.get("task.tests", [])):
        if isinstance(tests, str):
            asked += json.loads(tests)
    prefixes = tuple(f"{name}_" for name in asked)
    return [
        name
        for name in frame.select_dtypes("float")
        if f"{name}_".startswith(prefixes) and name not in _SCORES
    ]


def varying(frame: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Return those of `columns` that have more than one value in the frame."""
    return [name for name in columns if name in frame and frame[name].nunique(dropna=False) > 1]


def matching(frame: pd.DataFrame, settings: Mapping[str, Any]) -> pd.DataFrame:
    """Return the rows that have all of `settings`. A missing value matches a missing value."""
    for key, value in settings.items():
        frame = frame[frame[key].isna() if pd.isna(value) else (frame[key] == value).fillna(False)]
    return frame


def codes(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Number each row by its combination of `columns`. A missing value is a value like any other."""
    if not columns:
        return pd.Series(0, frame.index)
    return frame.groupby(list(columns), dropna=False, observed=True, sort=False).ngroup()


def _splits(frame: pd.DataFrame, keys: Sequence[str], *more: str) -> bool:
    """Return whether some rows that agree in `keys` differ in `more`."""
    return codes(frame, [*keys, *more]).nunique() > codes(frame, keys).nunique()


def _blank_following_seeds(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """One of `SEEDS` is part of the seed where it follows `seed`, and a setting where it was fixed."""
    equal = (frame[name] == frame["seed"]).fillna(False) | frame[name].isna()
    if equal.all():
        return frame.drop(columns=name)
    settings = [key for key in setting_columns(frame.columns) if key not in SEEDS]
    following = equal.groupby(codes(frame, [name, *varying(frame, settings)])).transform("all")
    if frame.loc[following, "seed"].nunique() < 2:
        return frame
    return frame.assign(**{name: frame[name].mask(following)})


def _blank_implied_digests(frame: pd.DataFrame) -> pd.DataFrame:
    """Examples that a user's own task draws from its seed are no setting, unless one seed gave two sets."""
    task = [name for name in frame if str(name).startswith("task.") and name != "task.digest"]
    implied = frame["task.digest"].groupby(codes(frame, task)).transform("nunique") <= 1
    return frame.assign(**{"task.digest": frame["task.digest"].mask(implied & frame["task.seed"].notna())})


def identify(frame: pd.DataFrame, by: Names = (), across: Names = ()) -> tuple[pd.DataFrame, list[str]]:
    """Return the frame with each run once, and the columns that tell its groups of repeats apart.

    Those are `by`, `arm`, the numerics version and every setting that varies. `across` names settings to
    leave out, one by one or as a whole part such as `schedule`.
    """
    by, across = names(by), names(across)
    require(frame, "seed", *by, *(name for name in across if name not in (*PARTS, "arm")))
    frame = frame.reset_index(drop=True)
    if "run_id" in frame:
        frame = frame.drop_duplicates(["run_id", *varying(frame, ["step", "arm", *by])], ignore_index=True)
    files = [name for name in FILE_NAMES if name in frame and "task.digest" in frame and name not in by]
    if files:  # the same examples under another name are the same setting
        frame[files] = frame[files].groupby(codes(frame, ["task.digest"])).transform("first")
    if "task.seed" in frame and "task.digest" in frame and "task.digest" not in by:
        frame = _blank_implied_digests(frame)
    for name in SEEDS:
        if name in frame and name not in by:
            frame = _blank_following_seeds(frame, name)
    arm = ["arm"] if "arm" in frame and frame["arm"].notna().any() else []
    keys = [*arm, *varying(frame, [*files, *setting_columns(frame.columns), NUMERICS])]
    backend = varying(frame, [*BACKEND, *frame.filter(regex=r"^metrics\.")])
    if backend and _splits(frame, [*by, *keys, "seed"], *backend):
        keys += backend  # one seed on two engines, or with two sets of metrics, is not two seeds
    if REVISED in frame and _splits(frame, keys, REVISED):
        keys.append(REVISED)
    pooled = with_companions([*across, *("arm" for part in TREATMENTS if part in across)])
    kept = [key for key in keys if key not in by and key not in pooled and key.split(".")[0] not in pooled]
    return frame, [*by, *kept]


def in_order(frame: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return the frame sorted by `keys`: numbers in rising order, and names as first met."""
    return frame.sort_values(
        list(keys), key=lambda column: column.factorize(sort=is_numeric_dtype(column))[0], kind="stable"
    )


def groups(frame: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each combination of `keys` in order, as a dict of its values and its rows."""
    ordered = in_order(frame, keys)
    for _, rows in ordered.groupby(codes(ordered, keys).to_numpy(), sort=False):
        yield {key: rows[key].iloc[0] for key in keys}, rows


def essential(frame: pd.DataFrame, keys: Sequence[str], given: Sequence[str] = ()) -> list[str]:
    """Return `keys` without those that the others or `given` imply, as an optimizer implies its momentum.

    Of two that imply each other, the one that reads best stays.
    """
    first = ["arm", "optimizer.kind", "task.kind", "task.split", "steps"]
    first += [f"{part}.{key}" for key in ("kind", "start") for part in TREATMENTS]
    rest = [key for key in keys if key not in first]
    rest.sort(key=lambda key: (key in ("task.digest", NUMERICS), key.split(".")[0] in TREATMENTS))
    kept = [key for key in (*first, *rest) if key in keys and key not in given]
    if not kept:
        return []
    distinct = frame[[*given, *kept]].drop_duplicates()
    for key in reversed(kept.copy()):
        others = [name for name in kept if name != key]
        names_the_rows = key in KINDS and not given and "arm" not in others
        # Under a falling rate, a budget gives each onset its own λ, but nobody can read an onset from that.
        telling = [name for name in others if (key, name) != ("schedule.start", "schedule.strength")]
        if not names_the_rows and not _splits(distinct, [*given, *telling], key):
            kept = others
    return [key for key in keys if key in kept]


def without_plain_arms(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop `arm` where it only repeats the schedule's kind, for which figures have plainer words."""
    plain = "arm" in frame and "schedule.kind" in frame and frame["arm"].equals(frame["schedule.kind"])
    return frame.drop(columns="arm") if plain else frame


def background(frame: pd.DataFrame) -> list[str]:
    """Return the column of the optimizer's own weight decay if any run has some, as labels must show it."""
    return [name for name in ("optimizer.weight_decay",) if name in frame and (frame[name] > 0).any()]


def named_groups(frame: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each group of repeats, as the fewest settings that name it and its rows."""
    frame, keys = identify(without_plain_arms(frame))
    return groups(frame, list(dict.fromkeys([*essential(frame, keys), *background(frame)])))


def _without(runs: pd.DataFrame, part: str) -> pd.Series:
    kinds = runs.get(f"{part}.kind", pd.Series("none", runs.index))
    return kinds.isna() | (kinds == "none")


def undecayed(runs: pd.DataFrame) -> pd.Series:
    """Return for each run whether it has no schedule, or one of strength 0."""
    return _without(runs, "schedule") | (runs.get("schedule.strength") == 0)


def untreated(runs: pd.DataFrame) -> pd.Series:
    """Return for each run whether it has no decay of any kind and no intervention."""
    return undecayed(runs) & _without(runs, "intervention") & ~(runs[background(runs)] > 0).any(axis=1)
