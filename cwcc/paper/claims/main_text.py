"""The claims of the paper's section 5 (E1, E2a, E2b, E6, E7)."""

from collections.abc import Iterator, Sequence

from cwcc.paper import values as paper
from cwcc.paper.claims import rules
from cwcc.paper.claims.claim import CONSTANT, NONE, About, Claim, arms, onsets
from cwcc.paper.claims.evidence import Cell
from cwcc.paper.claims.measures import Gap, Ratio

EARLY, MIDDLE, LATE = onsets(0), onsets(5000), onsets(15_000)
_PLATEAU = 0.89  # section 5.2: the middle of 0.85 to 0.93


def phase_diagram() -> Iterator[Claim]:
    """Yield the claims of E1, on constant decay by strength and initial scale."""

    def grid(gammas: Sequence[float], strengths: Sequence[float]) -> list[Cell]:
        return [{"model.gamma": x, "schedule.strength": y} for x in gammas for y in strengths]

    about = About("phase_diagram")
    small, moderate, stripe = (0.3, 0.5), (0.8, 0.9, 1.1), (3e-4, 1e-3)
    yield about.beats(
        "stripe_beats_none",
        "At γ from 0.8 to 1.1, λ of 3e-4 and 1e-3 beat no decay",
        grid(moderate, stripe),
        grid(moderate, [0.0]),
    )
    strong = grid((0.7, *moderate), (3e-3, 1e-2))
    yield about.beats(
        "stripe_beats_strong", "At γ ≥ 0.7, they beat λ ≥ 3e-3", grid((0.7, *moderate), stripe), strong
    )
    yield about.beats(
        "moderate_gamma_beats_small",
        "In that stripe, γ from 0.8 to 1.1 beats γ ≤ 0.5",
        grid(moderate, stripe),
        grid(small, stripe),
    )
    yield about.level("peak_level", "γ = 0.8 with λ = 1e-3", grid([0.8], [1e-3]))
    # The paper says "chance", its word for 0.15.
    yield about.level("strong_level", "At γ ≥ 0.7, λ ≥ 3e-3", strong, paper=0.15)


def window_scan() -> Iterator[Claim]:
    """Yield the claims of E2a, on one window at several onsets."""
    about = About("window_scan")
    helps = about.beats("window_beats_none", "A window from step 5,000 beats no decay", MIDDLE, NONE)
    yield helps
    yield about.matches(
        "window_matches_constant",
        "That window, a quarter of training, matches constant decay",
        MIDDLE,
        CONSTANT,
        primary=True,
        given=helps,
        section="abstract (i), 5.2",
    )
    yield about.matches(
        "early_matches_none", "A window from step 0 is no different from no decay", EARLY, NONE, primary=True
    )
    yield about.beats("middle_beats_early", "A window from step 5,000 beats one from step 0", MIDDLE, EARLY)
    yield about.claim(
        "every_middle_window_helps",
        "The worst window from 2,500 to 12,500 beats no decay",
        Gap(onsets(*range(2500, 12_501, 2500)), NONE, ("min", "mean")),
        rules.Direction(),
        0.85 - about.stated(NONE),
    )
    yield about.beats("middle_beats_late", "A window from step 5,000 beats one from 15,000", MIDDLE, LATE)
    yield about.beats("late_beats_none", "A window from step 15,000 beats no decay", LATE, NONE)
    yield about.level("none_level", "No decay", NONE)
    yield about.level("early_level", "A window from step 0", EARLY)
    yield about.level("middle_level", "A window from step 5,000", MIDDLE, section="abstract (i), 5.2")
    yield about.level("constant_level", "Constant decay", CONSTANT, section="abstract (i), 5.2")
    # The paper gives two values for one window.
    yield about.level("late_level", "A window from step 15,000", LATE)
    yield about.level(
        "late_level_introduction",
        "A window from step 15,000",
        LATE,
        paper=paper.LATE_WINDOW_IN_INTRODUCTION,
        section="1",
    )


def budget() -> Iterator[Claim]:
    """Yield the claims of E2b, on one budget at several places."""
    about, section = About("budget"), "abstract (ii), 5.3"
    middle = arms("middle_narrow", "middle_wide")
    yield about.beats(
        "middle_beats_early",
        "One budget does better in the middle than early",
        middle,
        arms("early_narrow", "early_wide"),
        primary=True,
        section=section,
    )
    late = arms("late_narrow", "late_wide")
    yield about.beats("middle_beats_late", "One budget does better in the middle than late", middle, late)
    for width in ("narrow", "wide"):
        cells, early = arms(f"middle_{width}"), arms(f"early_{width}")
        ratio = about.stated(cells) / about.stated(early)
        statement = f"The {width} middle window scores {ratio:.1f} times the early one"
        yield about.claim(
            f"{width}_ratio", statement, Ratio(cells, early), rules.ratio_near(ratio), ratio, section=section
        )
    for place in ("early", "middle", "late"):
        yield about.level(f"{place}_narrow_level", f"The narrow {place} window", arms(f"{place}_narrow"))


def onset_coarse() -> Iterator[Claim]:
    """Yield the claims of E6, on the early edge in steps of 500."""
    about = About("onset_coarse")
    yield about.beats("500_beats_0", "A window from step 500 beats one from step 0", onsets(500), EARLY)
    yield about.level("plateau_level", "A window from 500 to 6,000", onsets(*range(500, 6001, 500)), _PLATEAU)


def onset_fine() -> Iterator[Claim]:
    """Yield the claims of E7, on the early edge in steps of 100."""
    about, section = About("onset_fine"), "abstract (iii), 5.4"
    yield about.beats(
        "100_beats_0",
        "A window from step 100 beats one from step 0",
        onsets(100),
        EARLY,
        primary=True,
        section=section,
    )
    yield about.beats("400_beats_100", "A window from step 400 beats one from 100", onsets(400), onsets(100))
    yield about.level("0_level", "A window from step 0", EARLY, section=section)
    yield about.level("100_level", "A window from step 100", onsets(100), section=section)
    yield about.level("400_level", "A window from step 400", onsets(400))
