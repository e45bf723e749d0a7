"""Which setting each setting of a sweep is compared with. A setting is one config, on all of its seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.labels import describe, listed
from cwcc.analysis.settings import BACKEND, essential, setting_columns, varying
from cwcc.errors import InputError
from cwcc.search.rounds import settings_frame
from cwcc.spec import RunSpec
from cwcc.spec.interventions import Intervention
from cwcc.spec.schedules import NoDecay
from cwcc.spec.trajectory import segments
from cwcc.sweep.sweep import Member, Sweep

_KINDS = ("schedule.kind", "intervention.kind")


class Pair(NamedTuple):
    """A setting and its reference, each as the ids of its runs in order of seed."""

    row: dict[str, object]  # the setting's `arm`, its swept settings, and the name of its `reference`
    runs: Sequence[str]
    references: Sequence[str]


def _twins(spec: RunSpec) -> Iterator[RunSpec]:
    """Yield the runs that may be the reference of `spec`, the best first. The first has no decay at all.

    A sweep may give all of its runs the optimizer's own weight decay, and then the reference has it too. A
    custom intervention needs the torch engine, though its reference may have been given the native one.
    """
    plain = replace(spec, schedule=NoDecay(), intervention=Intervention())
    for engine in (spec.engine, "native"):
        for weight_decay in (0.0, spec.optimizer.weight_decay):
            yield replace(plain, engine=engine, optimizer=replace(spec.optimizer, weight_decay=weight_decay))


def _settings(sweep: Sweep) -> list[tuple[Member, ...]]:
    """Every seed lists its runs in the same order, so a setting is a place in that order."""
    by_seed = defaultdict(list)
    for member in sweep.members:
        by_seed[member.spec.seed].append(member)
    if len({len(members) for members in by_seed.values()}) > 1:
        raise InputError("seed=auto needs the same settings on every seed, but some coincide on one seed")
    return list(zip(*(by_seed[seed] for seed in sorted(by_seed)), strict=True))


def _arm_names(frame: pd.DataFrame) -> pd.Series:
    """A sweep with no arms of its own is divided by the kinds that it sweeps, as in `none` and `window`."""
    kinds = varying(frame, _KINDS)
    if frame["arm"].nunique() < 2 and kinds:
        return frame[kinds].agg("+".join, axis=1)
    return frame["arm"].fillna(frame["schedule.kind"])


def _label(frame: pd.DataFrame, index: int) -> str:
    keys = essential(frame, varying(frame, ["arm", *setting_columns(frame.columns)]))
    return describe(frame.loc[index, keys or ["schedule.kind"]].to_dict())


def _untreated_twins(specs: Sequence[RunSpec], frame: pd.DataFrame) -> Iterator[tuple[int, int]]:
    """Trajectories are compared, so a strength of 0 is no decay, and then `decay.mode` does not matter."""
    paths = [tuple(segments(spec)) for spec in specs]
    for index, spec in enumerate(specs):
        twins = (tuple(segments(twin)) for twin in _twins(spec))
        if (twin := next((path for path in twins if path in paths), None)) is None:
            kinds = {"schedule": spec.schedule.kind, "intervention": spec.intervention.kind}
            words = [f"{group}=none,{kind}" for group, kind in kinds.items() if kind != "none"]
            raise InputError(
                f"seed=auto has no reference for ({_label(frame, index)}): no setting is the same but with "
                f"no decay and no intervention. Add one, as in {' '.join(words)}, or give reference=ARM"
            )
        if twin != paths[index]:
            yield index, paths.index(twin)


def _matches_in_arm(frame: pd.DataFrame, arm: str) -> Iterator[tuple[int, int]]:
    """A match agrees in all that varies within the arm. A budget may stand in for the schedule's fields."""
    names = _arm_names(frame)
    candidates = frame[names == arm]
    if candidates.empty:
        raise InputError(
            f"reference={arm} is no arm of this sweep; choose from {listed(list(names.unique()))}"
        )
    keys = varying(candidates, [*setting_columns(frame.columns), *BACKEND])
    by_budget = [*(key for key in keys if not key.startswith("schedule.")), "budget"]
    for index, row in frame[names != arm].iterrows():
        for columns in (keys, by_budget):
            wanted = row[columns].dropna()
            matches = candidates.index[(candidates[wanted.index] == wanted).all(axis=1)]
            if len(matches):
                break
        if len(matches) != 1:
            raise InputError(
                f"reference={arm} has {len(matches) or 'no'} settings that match ({_label(frame, index)}), "
                f"and must have one; that arm varies in {listed(keys)}"
            )
        yield index, matches[0]


def pair_settings(sweep: Sweep, reference: str | None) -> list[Pair]:
    """Return each setting of `sweep` that is not a reference, paired with its reference.

    That is the matching setting of the arm named `reference`, or by default the setting with no decay and no
    intervention that is otherwise the same. Raises `InputError` if a setting has none.
    """
    settings = _settings(sweep)
    firsts = tuple(members[0] for members in settings)
    frame = settings_frame(replace(sweep, members=firsts))
    if reference is None:
        pairs = list(_untreated_twins([member.spec for member in firsts], frame))
    else:
        pairs = list(_matches_in_arm(frame, reference))
    if not pairs:
        raise InputError(
            "seed=auto has nothing to compare: every setting is a reference. Try schedule=none,window"
        )
    rows = frame[["arm", *varying(frame, [*setting_columns(frame.columns), *BACKEND])]].to_dict("records")
    names, run_ids = _arm_names(frame), [[member.spec.run_id for member in each] for each in settings]
    return [
        Pair(rows[one] | {"reference": names[other]}, run_ids[one], run_ids[other]) for one, other in pairs
    ]
