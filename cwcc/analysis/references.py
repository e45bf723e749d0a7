"""Which runs each setting is compared with. Only settings are read, so the runs need not have trained."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from cwcc.analysis.settings import (
    NUMERICS,
    PARTS,
    REVISED,
    TREATMENTS,
    Names,
    groups,
    identify,
    matching,
    names,
    require,
    undecayed,
    varying,
    with_companions,
)
from cwcc.errors import InputError

# An arm or a kind, settings such as "schedule.start=0" or {"schedule.start": 0}, or the reference's own runs.
# None is the runs with no decay and no intervention, and so is "none" unless an arm has that name.
Reference: TypeAlias = str | Mapping[str, Any] | pd.DataFrame | None
_UNTREATED = {"schedule.kind": "none"}
_KINDS = [f"{part}.kind" for part in TREATMENTS]


class Pair(NamedTuple):
    """The `settings` that tell one setting from the others, its runs, and its reference's, if it has any."""

    settings: dict[str, Any]
    runs: pd.DataFrame
    references: pd.DataFrame


def _typed_settings(text: str) -> dict[str, Any]:
    """Read `schedule=window,schedule.start=0` as the columns and values of a frame."""
    settings: dict[str, Any] = {}
    for item in text.replace(",", " ").split():
        key, _, word = item.partition("=")
        key = f"{key}.kind" if key in PARTS else key
        settings[key] = {"null": None, "true": True, "false": False}.get(word, word)
        with suppress(ValueError):
            settings[key] = float(word)
    return settings


def _settings(runs: pd.DataFrame, reference: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    """Return any way of naming a reference as settings."""
    if not isinstance(reference, str):
        return reference or _UNTREATED
    if "=" in reference:
        return _typed_settings(reference)
    known = {key: list(runs[key].dropna().unique()) for key in ("arm", *_KINDS) if key in runs}
    if reference in known.get("arm", []) and varying(runs, ["arm"]):
        return {"arm": reference}
    if reference == "none":
        return _UNTREATED
    if "+" in reference:
        return dict(zip(_KINDS, reference.split("+", 1), strict=True))
    for key in _KINDS:
        if reference in known.get(key, []):
            return {key: reference}
    present = dict.fromkeys(str(name) for values in known.values() for name in values)
    raise InputError(
        f"reference={reference} is no arm or kind of these runs; choose from {', '.join(present)}, "
        "or give settings such as schedule.start=0"
    )


def _chosen(runs: pd.DataFrame, settings: Mapping[str, Any]) -> pd.DataFrame:
    """Return the runs that have `settings`. Of those with no decay, the plainest are meant."""
    require(runs, *settings)
    untreated = settings.get("schedule.kind") == "none"
    if untreated and undecayed(runs).any():
        runs = runs[undecayed(runs)]
        settings = {key: value for key, value in settings.items() if key != "schedule.kind"}
    for key, value in settings.items():
        if matching(runs, {key: value}).empty:
            present = ", ".join(map(str, runs[key].dropna().unique())) or "none"
            hint = (
                f". Add one, as in schedule=none,{runs[key].iloc[0]}" if untreated and key in _KINDS else ""
            )
            raise InputError(f"no reference run has {key}={value}; the values are {present}{hint}")
        runs = matching(runs, {key: value})
    if untreated:
        for key, value in {"intervention.kind": "none", "optimizer.weight_decay": 0, **_UNTREATED}.items():
            if key in runs and (runs[key] == value).any():
                runs = runs[runs[key] == value]
    return runs


def steps_after(runs: pd.DataFrame, part: str) -> pd.Series | None:
    """Return the steps after each run's window of `part`, if that and not `steps` was held fixed.

    It is so under `recovery`, where a later window makes a longer run.
    """
    steps, start, width = runs.reindex(columns=["steps", f"{part}.start", f"{part}.width"]).T.to_numpy(float)
    after = pd.Series(steps - start - width, runs.index)
    return after if after.nunique() < pd.Series(steps)[after.notna().to_numpy()].nunique() else None


def _free(
    runs: pd.DataFrame, references: pd.DataFrame, keys: list[str], named: Mapping[str, Any]
) -> set[str]:
    """Return the settings in which a run may differ from its reference: those `named`, and what follows."""
    free = {*named, REVISED}
    parts = {name.split(".")[0] for name in named if name.endswith(".kind") or name.startswith(TREATMENTS)}
    if "arm" in named:
        parts.add("schedule")
        arms = runs.groupby("arm", observed=True)
        free |= {key for key in keys if (arms[key].nunique(dropna=False) == 1).all()} - {NUMERICS}
    if "arm" in named or named.get("schedule.kind") == "none":
        if set(references.get("intervention.kind", [])) == {"none"}:
            parts.add("intervention")
        if undecayed(references).all():
            parts.add("decay")
            if not any(references.get("optimizer.weight_decay", [])):
                free.add("optimizer.weight_decay")
    for part in parts.intersection(TREATMENTS):
        free.add("arm")
        if steps_after(runs, part) is not None and references[f"{part}.start"].notna().all():
            free |= {"steps", "optimizer.lr_steps"}
    return with_companions(free) | {key for key in keys if key.split(".")[0] in parts}


def pairs(
    runs: pd.DataFrame, reference: Reference = None, by: Names = (), across: Names = ()
) -> Iterator[Pair]:
    """Yield each setting that is not the `reference`, with the reference's runs that are otherwise the same.

    `by` and `across` are as for `identify`. Raises `InputError` if the reference is unknown or ambiguous.
    """
    runs = runs.reset_index(drop=True)
    if isinstance(reference, pd.DataFrame):
        require(reference, "seed")
        runs = pd.concat([runs.assign(_reference=False), reference.assign(_reference=True)])
    else:
        reference = _settings(runs, reference)
        runs = runs.assign(_reference=runs.index.isin(_chosen(runs, reference).index))
    runs, (_, *keys) = identify(runs, ["_reference", *names(by)], across)
    chosen = runs.pop("_reference")
    others, references = runs[~chosen], runs[chosen]
    if isinstance(reference, pd.DataFrame):
        free = set(keys) - set(varying(references, keys))
    else:
        free = _free(runs, references, keys, reference)

    # Several references may have been matched to the runs in strength, in width or in budget. The design
    # shows in which of these the most runs find their equal.
    matched = varying(references, [*keys, "budget"])
    matched.sort(key=lambda key: -others[key].isin(references[key]).sum())
    for settings, rows in groups(others, keys):
        found = matching(references, {key: settings[key] for key in keys if key not in free})
        for key in matched:
            nearer = matching(found, {key: rows[key].iloc[0]})
            if len(nearer) and varying(found, keys):
                found = nearer
        if unsettled := varying(found, keys):
            raise InputError(f"the reference's runs differ in {', '.join(unsettled)}; name one value of each")
        yield Pair(settings, rows, found)
