"""Which runs each setting is compared with. Only settings are read, so the runs need not have trained."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from cwcc.analysis.settings import (
    KINDS,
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


class Pair(NamedTuple):
    """The `settings` that tell one setting from the others, its runs, and its reference's, if it has any."""

    settings: dict[str, Any]
    runs: pd.DataFrame
    references: pd.DataFrame


def _settings(runs: pd.DataFrame, reference: str) -> dict[str, Any]:
    """Return an arm or a kind, or text such as `schedule=window,schedule.start=0`, as settings."""
    if "=" in reference:
        settings = {}
        for key, word in re.findall(r"([\w.]+)=([^, ]*)", reference):
            with suppress(ValueError):
                word = json.loads(word)
            settings[f"{key}.kind" if key in PARTS else key] = word
        return settings
    known = {key: set(runs[key].dropna()) for key in varying(runs, KINDS)}
    if reference == "none" and reference not in known.get("arm", ()) and undecayed(runs).any():
        return _UNTREATED
    for key, values in known.items():
        if reference in values:
            return {key: reference}
    if "+" in reference:
        return dict(zip(KINDS[1:], reference.split("+"), strict=False))
    present = ", ".join(sorted(set().union(*known.values())))
    raise InputError(
        f"reference={reference} is none of the arms or kinds compared ({present}); add it, or give settings"
    )


def _chosen(runs: pd.DataFrame, settings: Mapping[str, Any]) -> pd.DataFrame:
    """Return the runs that have `settings`. Of those with no decay, the plainest are meant."""
    require(runs, *settings)
    asked = ", ".join(f"{key}={value}" for key, value in settings.items())
    preferred = {}
    if settings.get("schedule.kind") == "none":
        runs = runs[undecayed(runs)]  # a strength of 0 will do too
        settings = {key: value for key, value in settings.items() if key != "schedule.kind"}
        preferred = {"intervention.kind": "none", "optimizer.weight_decay": 0, **_UNTREATED}
    runs = matching(runs, settings)
    if runs.empty:
        raise InputError(f"no run is the reference, {asked}; add one, as in schedule=none,window")
    for key, value in preferred.items():
        if value in set(runs.get(key, [])):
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
            free.add("steps")
    return with_companions(free) | {key for key in keys if key.split(".")[0] in parts}


def pairs(
    runs: pd.DataFrame, reference: Reference = None, by: Names = (), across: Names = ()
) -> Iterator[Pair]:
    """Yield each setting that is not the `reference`, with the reference's runs that are otherwise the same.

    `by` and `across` are as for `identify`. Raises `InputError` if the reference is unknown or ambiguous.
    """
    runs = runs.reset_index(drop=True)
    if isinstance(reference, pd.DataFrame):
        runs = pd.concat([runs.assign(_reference=False), reference.assign(_reference=True)])
    else:
        reference = _settings(runs, reference) if isinstance(reference, str) else reference or _UNTREATED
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
        unsettled = varying(found, keys)
        if unsettled:
            raise InputError(f"the reference's runs differ in {', '.join(unsettled)}; name one value of each")
        yield Pair(settings, rows, found)
