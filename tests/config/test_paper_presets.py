"""Each built-in preset against the paper's design, written out here as plain specs."""

from itertools import product

import pytest

from cwcc.spec import SGD, AdamW, ModelSpec, RunSpec
from cwcc.spec.schedules import Constant, NoDecay, Window
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan


def windows(onsets):
    return [("window", Window(onset, 5000, 4e-3)) for onset in onsets]


def constants(*strengths):
    return [("constant", Constant(strength)) for strength in strengths]


def unmasked(**fields):
    return ModelSpec(causal=False, **fields)


def gammas(*values):
    return [{"model": unmasked(gamma=gamma)} for gamma in values]


NONE = [("none", NoDecay())]
SCAN = windows(range(0, 15_001, 2500))
BUDGET = {
    "early_narrow": Window(0, 2000, 1e-2),
    "middle_narrow": Window(9000, 2000, 1e-2),
    "late_narrow": Window(18_000, 2000, 1e-2),
    "early_wide": Window(0, 5000, 4e-3),
    "middle_wide": Window(7500, 5000, 4e-3),
    "late_wide": Window(15_000, 5000, 4e-3),
}
GROKKING = (0.01, 0.1, 0.3, 1, 3)
# preset: (seeds, steps, arms, other settings)
PAPER = {
    "phase_diagram": (
        3,
        15_000,
        constants(0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2),
        gammas(0.3, 0.5, 0.7, 0.8, 0.9, 1.1),
    ),
    "window_scan": (3, 20_000, NONE + constants(1e-3) + SCAN, [{}]),
    "budget": (3, 20_000, list(BUDGET.items()), [{}]),
    "condensation": (8, 15_000, constants(0, 3e-4, 1e-3, 3e-3, 1e-2), [{}]),
    "grokking": (
        3,
        30_000,
        constants(*GROKKING) + [("window", Window(3000, 15_000, strength)) for strength in GROKKING],
        [{"model": unmasked(dim=128), "optimizer": AdamW(lr=1e-3)}],
    ),
    "gamma_scan": (3, 20_000, SCAN, gammas(0.5, 0.8, 1.1)),
    "onset_coarse": (3, 20_000, windows(range(0, 6001, 500)), [{}]),
    "onset_fine": (3, 20_000, windows(range(0, 1001, 100)), [{}]),
    "basin": (12, 20_000, windows([5000]), gammas(0.5, 0.7, 0.9, 1.1)),
    "scan_jump": (
        3,
        12_000,
        [*NONE, ("early", Window(0, 3000, 2e-2)), ("middle", Window(3000, 6000, 1e-2)), *constants(5e-3)],
        [{"model": ModelSpec(dim=32), "optimizer": AdamW(lr=1e-4)}],
    ),
    "depth": (3, 20_000, NONE + constants(1e-3) + SCAN, [{"model": unmasked(depth=4)}]),
    "optimizers": (
        3,
        20_000,
        [*NONE, *constants(1e-3), ("early", Window(0)), ("middle", Window(5000)), ("late", Window(15_000))],
        [{"optimizer": AdamW(lr=3e-3)}, {"optimizer": SGD(lr=0.1, momentum=0.9)}],
    ),
}


def task_of(preset, seed):
    if preset == "scan_jump":
        return Scan(split="add_prim_jump")
    return Modular(modulus=67, train_share=0.4, seed=seed) if preset == "grokking" else Anchor(seed=seed)


@pytest.mark.parametrize("preset", PAPER)
def test_a_preset_holds_the_papers_runs(ask, preset):
    seeds, steps, arms, others = PAPER[preset]
    others = [{"model": unmasked()} | other for other in others]
    expected = {
        (arm, RunSpec(seed, steps, engine="torch", task=task_of(preset, seed), schedule=schedule, **other))
        for seed, (arm, schedule), other in product(range(seeds), arms, others)
    }
    request = ask(f"+experiment={preset} engine=torch")
    (sweep,) = request.sweeps
    assert sweep.experiment == preset
    assert len(sweep.members) == len(expected)
    assert {(member.arm, member.spec) for member in sweep.members} == expected
    assert request.notices == []


@pytest.mark.parametrize(
    "preset", ["window_scan", "budget", "gamma_scan", "basin", "scan_jump", "depth", "optimizers"]
)
def test_shares_give_a_small_version_with_every_arm(ask, preset):
    seeds, _, arms, others = PAPER[preset]
    request = ask(f"+experiment={preset} steps=333 engine=torch")
    assert len(request.sweeps[0].members) == seeds * len(arms) * len(others)
    assert request.notices == []
