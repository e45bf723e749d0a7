"""The claims of the paper's appendix C (E3, E4, E5, E8 to E11)."""

import math
from collections.abc import Iterator

from cwcc.paper import values as paper
from cwcc.paper.claims import rules
from cwcc.paper.claims.claim import CONSTANT, NONE, About, Claim, arms, onsets
from cwcc.paper.claims.diagnostics import BandGap, Correlation, Misfit
from cwcc.paper.claims.grokking import ConstantStep, Delay, FinalGap, WorseArm
from cwcc.paper.claims.measures import Best, EdgeShift, Gap, Share, ShareGap, Tokens

_TABLE_3_SEEDS, _TABLE_1_SEEDS = 8, 12
# Half the smallest step between Table 3's rows, and a quarter of the band that holds the reasoning runs.
_CONDENSATION_MARGIN, _CONDENSATION_SD = 2.0, 2.0
# Cohen's bars for a large and for a medium correlation.
_WEAK, _UNINFORMATIVE = 0.5, 0.3
_NEAR_AN_END = 0.1  # "about 1.0" and "zero"
# Half of what the paper says that decay adds on SCAN. Its one run has no error bar, so that gets as much.
_TOKEN_MARGIN = 0.04


def condensation() -> Iterator[Claim]:
    """Yield the claims of E3, on whether early diagnostics predict the outcome."""
    about = About("condensation")
    rows = [{"schedule.strength": strength} for strength in (0.0, 3e-4, 1e-3, 3e-3, 1e-2)]
    yield about.claim(
        "table_3",
        "Condensation at a fifth of training is as in Table 3, at all five λ",
        Misfit(rows, [about.stated([row], "early_condensation") for row in rows]),
        rules.size(0, rules.sampling_error(_CONDENSATION_SD, _TABLE_3_SEEDS), _CONDENSATION_MARGIN, (0, 64)),
        0.0,
    )
    yield about.claim(
        "middle_beats_both_ends",
        "λ = 1e-3 beats both no decay and λ = 1e-2",
        Gap([rows[2]], [rows[0], rows[4]], ("mean", "max")),
        rules.Direction(),
        about.stated([rows[2]]) - about.stated([rows[0]]),
    )
    yield about.claim(
        "band_predicts",
        "Runs whose early condensation is from 28 to 36 score higher than the rest",
        BandGap(rows, paper.CONDENSATION_BAND),
        rules.Direction(),
        math.nan,
    )
    yield about.level("reasoning_level", "λ = 1e-3", [rows[2]])
    yield about.level("collapse_level", "λ = 3e-3", [rows[3]])
    for name, word, margin in (("condensation", "weak", _WEAK), ("bridge", "uninformative", _UNINFORMATIVE)):
        measure, rho = Correlation(rows, name), paper.SPEARMAN[name]
        statement = f"The correlation of early {name} with the outcome is"
        yield about.claim(f"{name}_{word}", f"{statement} {word}", measure, rules.equivalent(margin), rho)
        near = rules.correlation_near(rho, _TABLE_3_SEEDS * len(rows))
        yield about.claim(f"{name}_rho", f"{statement} {rho}", measure, near, rho)


def grokking() -> Iterator[Claim]:
    """Yield the claims of E4, on grokking under constant and windowed decay."""
    about, step = About("grokking"), paper.GROK_STEP["constant"]
    delay = paper.GROK_STEP["window"] / step
    near_one = rules.size(1, 1, _NEAR_AN_END, (0, 1))
    both = about.claim("both_grok", "Constant and windowed decay both end near 1", WorseArm(), near_one, 1.0)
    yield both
    statement = "Tuned constant decay matches the window"
    yield about.claim("constant_matches_window", statement, FinalGap(), rules.equivalent(), 0.0, given=both)
    sooner = rules.Direction(zero=1.0, negligible=1.25)
    yield about.claim("constant_groks_sooner", "Constant decay groks sooner", Delay(), sooner, delay)
    statement = f"The window takes {delay:g} times as long"
    yield about.claim("delay", statement, Delay(), rules.ratio_near(delay), delay)
    statement = f"Constant decay groks at step {step}"
    yield about.claim("constant_step", statement, ConstantStep(), rules.ratio_near(step), step)


def gamma_scan() -> Iterator[Claim]:
    """Yield the claims of E5, on how the window depends on the initial scale γ."""
    about = About("gamma_scan")
    small, large = (onsets(*range(0, 15_001, 2500), gamma=gamma) for gamma in (0.5, 1.1))
    yield about.claim(
        "larger_gamma_opens_earlier",
        "The window opens later at γ = 0.5 than at 1.1",
        EdgeShift(small, large),
        rules.Direction(negligible=0.0),  # equal edges may hide a shift finer than the scan
        math.nan,
        primary=True,
        section="abstract (iv), C.1",
    )
    yield about.beats("plateau_rises", "The plateau is higher at γ = 1.1 than at 0.5", large[1:5], small[1:5])
    yield about.level("small_gamma_level", "The plateau at γ = 0.5", small[1:5], sd=0.34)
    yield about.level("large_gamma_level", "The plateau at γ = 1.1", large[1:5])


def basin() -> Iterator[Claim]:
    """Yield the claims of E8, on the share of seeds that reason at each γ."""
    about = About("basin")
    small, large = [{"model.gamma": 0.5}], [{"model.gamma": 1.1}]
    yield about.claim(
        "basin_shrinks",
        "More seeds reason at γ = 1.1 than at 0.5",
        ShareGap(large, small),
        rules.Direction(),
        (about.stated(large, "reasoning") - about.stated(small, "reasoning")) / _TABLE_1_SEEDS,
        primary=True,
        section="abstract (iv), C.1",
    )
    yield about.beats("large_gamma_beats_small", "γ = 1.1 scores higher than γ = 0.5", large, small)
    for name, cells in (("small", small), ("large", large)):
        count = round(about.stated(cells, "reasoning"))
        statement = f"At γ = {cells[0]['model.gamma']}, {count} seeds in {_TABLE_1_SEEDS} reason"
        rule = rules.share_near(count, _TABLE_1_SEEDS)
        yield about.claim(f"{name}_gamma_share", statement, Share(cells), rule, count / _TABLE_1_SEEDS)


def scan_jump() -> Iterator[Claim]:
    """Yield the claims of E9, on the SCAN task."""
    about, none, decayed = About("scan_jump"), arms("none"), arms("early", "middle", "constant")

    def tokens(*names: str) -> float:
        return about.stated(arms(*names), "ood_token_acc")

    near_zero = rules.size(0, 0, _NEAR_AN_END, (0, 1))
    statement = "No schedule lifts exact match from zero"
    yield about.claim("no_exact_match", statement, Best(none + decayed), near_zero, 0.0)
    yield about.claim(
        "decay_raises_tokens",
        "Decay raises token accuracy",
        Tokens(decayed, none),
        rules.Direction(_TOKEN_MARGIN),
        tokens("early", "middle", "constant") - tokens("none"),
    )
    yield about.claim(
        "middle_matches_early",
        "In token accuracy, the middle window is no different from the early one",
        Tokens(arms("middle"), arms("early")),
        rules.equivalent(_TOKEN_MARGIN),
        tokens("middle") - tokens("early"),
    )
    for arm, subject in (("none", "no decay"), ("constant", "constant decay")):
        value = tokens(arm)
        rule = rules.size(value - _TOKEN_MARGIN, value + _TOKEN_MARGIN, _TOKEN_MARGIN)
        statement = f"Token accuracy with {subject} is {value}"
        yield about.claim(f"{arm}_tokens", statement, Tokens(arms(arm)), rule, value)


def depth() -> Iterator[Claim]:
    """Yield the claims of E10, on the window at four layers."""
    about, early, middle = About("depth"), onsets(0), onsets(5000, 7500, 10_000)
    yield about.beats("middle_beats_early", "At 4 layers, middle windows beat the early one", middle, early)
    yield about.matches("early_matches_none", "The early window is no different from no decay", early, NONE)
    yield about.beats("middle_beats_constant", "Middle windows beat constant decay", middle, CONSTANT)
    yield about.level("middle_level", "A middle window", middle)
    yield about.level("constant_level", "Constant decay", CONSTANT)


def optimizers() -> Iterator[Claim]:
    """Yield the claims of E11, on the window under AdamW and SGD."""
    about = About("optimizers")
    for optimizer, name in (("adamw", "AdamW"), ("sgd", "SGD")):
        middle, early = arms("middle", optimizer=optimizer), arms("early", optimizer=optimizer)
        statement = f"Under {name}, the middle window beats the early one"
        yield about.beats(f"{optimizer}_middle_beats_early", statement, middle, early)
    middle, constant = arms("middle", optimizer="sgd"), arms("constant", optimizer="sgd")
    statement = "Under SGD, the middle window beats constant decay"
    yield about.beats("sgd_middle_beats_constant", statement, middle, constant)
    for arm in ("early", "middle", "late"):
        yield about.level(f"sgd_{arm}_level", f"Under SGD, the {arm} window", arms(arm, optimizer="sgd"))
    yield about.level("sgd_constant_level", "Under SGD, constant decay", constant)
