"""Made-up tables of runs: a world that is as the paper says, and one that is not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

ONSETS = range(0, 15_001, 2500)
STRENGTHS = [0, 3e-4, 1e-3, 3e-3, 1e-2]
NAMES = {"start": "schedule.start", "strength": "schedule.strength", "gamma": "model.gamma"}
NAMES |= {"kind": "schedule.kind", "optimizer": "optimizer.kind"}


def grid(**axes):
    return pd.DataFrame(product(*axes.values()), columns=list(axes))


def settings(experiment, real):
    """Each setting's true values. Where the paper is not `real`, each effect is absent or reversed."""

    def either(paper, otherwise):
        return paper if real else otherwise

    match experiment:
        case "phase_diagram":
            cells = grid(gamma=[0.3, 0.5, 0.7, 0.8, 0.9, 1.1], strength=STRENGTHS)
            good = cells["gamma"].gt(0.5) & cells["strength"].isin(STRENGTHS[1:3])
            scores = np.where(good == real, 0.9, 0.15)
        case "window_scan" | "depth":
            cells = pd.concat([grid(kind=["none", "constant"]), grid(start=ONSETS)])
            scores = either([0.11, 0.15, 0.1, *[0.5] * 6], [0.11, *[0.97] * 8])
            if experiment == "window_scan":
                scores = either([0.15, 0.91, 0.15, *[0.91] * 5, 0.735], [0.6, 0.3, 0.95, *[0.15] * 6])
        case "budget":
            cells = grid(arm=map("_".join, product(["early", "middle", "late"], ["narrow", "wide"])))
            scores = either([0.103, 0.151, 0.847, 0.908, 0.503, 0.735], np.repeat([0.9, 0.3, 0.95], 2))
        case "condensation":
            cells = grid(strength=STRENGTHS)
            cells["early_condensation"] = np.array([42.4, 38.2, 32.5, 25.6, 21.6]) - either(0, 5)
            cells["early_bridge"] = either([0.4, 0.3, 0.2, 0.5, 0.1], [0.9, 0.7, 0.5, 0.3, 0.1])
            scores = either([0.137, 0.681, 0.925, 0.281, 0.105], [0.05, 0.2, 0.35, 0.8, 0.95])
        case "grokking":
            cells = grid(strength=[1, 0.01, 0.1, 0.3, 3], arm=["constant", "window"])
            cells["grok_step"] = either([700, 3500], [6000, 3000]) + [np.inf] * 8
            scores = [either(0.99, 0.5), 0.99] * 5
        case "gamma_scan":
            cells = grid(gamma=either([0.5, 1.1], [1.1, 0.5]), start=ONSETS)
            scores = [0.1, 0.1, 0.55, 0.55, 0.55, 0.4, 0.3, 0.1, *[0.96] * 6]
        case "onset_coarse" | "onset_fine":
            cells = grid(start=[0, 100, 400, *range(500, 6001, 500)])
            scores = either([0.151, 0.607, *[0.92] * 13], [0.9, *[0.1] * 14])
        case "basin":
            cells = grid(gamma=either([0.5, 1.1], [1.1, 0.5])).assign(reasons=[either(0.6, 0.05), 1])
            scores = [0.85, 0.99]
        case "scan_jump":
            cells = grid(arm=["none", "early", "middle", "constant"])
            cells["ood_token_acc"] = either([0.49, 0.57, 0.55, 0.57], [0.9, 0.7, 0.9, 0.8])
            scores = either(0, 0.4)
        case "optimizers":
            cells = grid(optimizer=["adamw", "sgd"], arm=["early", "middle", "late", "constant"])
            scores = either([0.32, 0.99, 0.96, 0.52], [0.95, 0.05, 0.3, 0.99]) * 2
    return cells.rename(columns=NAMES).assign(ood_acc=scores)


def made_up(experiment, seeds=12, real=True):
    table = settings(experiment, real).merge(grid(seed=range(seeds)), "cross")
    table = table.assign(status="done", steps=20_000, chance=1 / 16)
    random = np.random.default_rng(0)
    if "reasons" in table:
        table.loc[table["seed"] >= table.pop("reasons") * seeds, "ood_acc"] = 0.15
    for column in table.filter(regex="_acc$|bridge"):
        table[column] = (table[column] + random.normal(0, 0.01, len(table))).clip(0, 1)
    for column in table.filter(regex="condensation|grok"):
        table[column] *= random.lognormal(0, 0.02, len(table))
    return table


@pytest.fixture(name="made_up", scope="session")
def made_up_fixture():
    return made_up
