"""Made-up tables of runs: a world that is as the paper says, and one that is not."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

ONSETS = range(0, 15_001, 2500)
TABLE_3 = {0.0: 42.4, 3e-4: 38.2, 1e-3: 32.5, 3e-3: 25.6, 1e-2: 21.6}


def window(start, arm="window", **more):
    return {"arm": arm, "schedule.kind": "window", "schedule.start": start, **more}


def constant(strength=1e-3, **more):
    return {"arm": "constant", "schedule.kind": "constant", "schedule.strength": strength, **more}


def scan(none, steady, by_onset):
    yield {"arm": "none", "schedule.kind": "none", "ood_acc": none}
    yield constant(ood_acc=steady)
    yield from (window(start, ood_acc=value) for start, value in zip(ONSETS, by_onset, strict=True))


def cells(experiment, real):
    """Each setting's true values. Where the paper is not `real`, each effect is absent or reversed."""

    def either(paper, otherwise):
        return paper if real else otherwise

    if experiment == "phase_diagram":
        for gamma, strength in product((0.3, 0.5, 0.7, 0.8, 0.9, 1.1), (0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)):
            good = gamma > 0.5 and strength in (3e-4, 1e-3)
            yield constant(strength, ood_acc=0.9 if good == real else 0.15, **{"model.gamma": gamma})
    elif experiment == "window_scan":
        paper = 0.151, 0.912, [0.151, 0.88, 0.931, 0.9, 0.9, 0.85, 0.735]
        yield from scan(*either(paper, (0.6, 0.3, [0.95, 0.2, 0.15, 0.2, 0.2, 0.2, 0.15])))
    elif experiment == "depth":
        paper = 0.11, 0.15, [0.1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.43]
        yield from scan(*either(paper, (0.11, 0.97, [0.97] * 7)))
    elif experiment == "budget":
        names = product(("narrow", "wide"), ("early", "middle", "late"))
        values = either((0.103, 0.847, 0.503, 0.151, 0.908, 0.735), (0.9, 0.3, 0.95, 0.9, 0.3, 0.95))
        yield from (window(0, f"{b}_{a}", ood_acc=v) for (a, b), v in zip(names, values, strict=True))
    elif experiment == "condensation":
        accuracies = either((0.137, 0.681, 0.925, 0.281, 0.105), (0.05, 0.2, 0.35, 0.8, 0.95))
        bridges = either((0.4, 0.3, 0.2, 0.5, 0.1), (0.9, 0.7, 0.5, 0.3, 0.1))
        for (strength, value), accuracy, bridge in zip(TABLE_3.items(), accuracies, bridges, strict=True):
            early = {"early_condensation": either(value, value - 5), "early_bridge": bridge}
            yield constant(strength, ood_acc=accuracy, **early)
    elif experiment == "grokking":
        for strength in (0.01, 0.1, 0.3, 1, 3):
            step = either(700, 6000) if strength == 1 else math.inf
            yield constant(strength, ood_acc=either(0.99, 0.5), grok_step=step)
            late = either(3500, 3000) if strength == 1 else math.inf
            yield window(2000, ood_acc=0.99, grok_step=late, **{"schedule.strength": strength})
    elif experiment == "gamma_scan":
        small, large = [0.1, 0.1, 0.55, 0.55, 0.55, 0.4, 0.3], [0.1] + [0.96] * 6
        for gamma, values in zip((0.5, 1.1), either((small, large), (large, small)), strict=True):
            for start, value in zip(ONSETS, values, strict=True):
                yield window(start, ood_acc=value, **{"model.gamma": gamma})
    elif experiment in ("onset_coarse", "onset_fine"):
        for start in range(0, 6001, 500) if experiment == "onset_coarse" else range(0, 1001, 100):
            paper = {0: 0.151, 100: 0.607}.get(start, 0.92)
            yield window(start, ood_acc=either(paper, 0.1 if start else 0.9))
    elif experiment == "basin":
        yield window(5000, ood_acc=0.85, reasons=either(0.6, 0.05), **{"model.gamma": either(0.5, 1.1)})
        yield window(5000, ood_acc=0.99, **{"model.gamma": either(1.1, 0.5)})
    elif experiment == "scan_jump":
        tokens = either((0.49, 0.57, 0.55, 0.57), (0.9, 0.7, 0.9, 0.8))
        for arm, value in zip(("none", "early", "middle", "constant"), tokens, strict=True):
            yield {"arm": arm, "ood_acc": either(0.0, 0.4), "ood_token_acc": value}
    elif experiment == "optimizers":
        values = either((0.11, 0.32, 0.99, 0.96, 0.52), (0.1, 0.95, 0.05, 0.3, 0.99))
        for kind in ("adamw", "sgd"):
            for arm, value in zip(("none", "early", "middle", "late", "constant"), values, strict=True):
                yield {"arm": arm, "optimizer.kind": kind, "ood_acc": value}


def made_up(experiment, seeds=12, real=True):
    rows = [cell | {"seed": seed} for cell in cells(experiment, real) for seed in range(seeds)]
    table = pd.DataFrame(rows).assign(status="done", steps=20_000, chance=1 / 16)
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
