"""Every claim in the order of the paper's experiments, and the questions that the late control asks."""

import math
from dataclasses import replace

from cwcc.paper.claims import appendix, main_text
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.measures import Gap
from cwcc.paper.claims.rules import Direction, equivalent
from cwcc.search.margins import ERROR_RATE

# The paper's values in docs/readings.md, and all of its Table 3, helped to choose our readings. A claim is
# marked as calibration if it reads one of those quantities at the same settings, in whichever experiment.
# These are the claims that read none of them.
_INDEPENDENT = {
    "E2b": ("narrow_ratio", "early_narrow_level", "middle_narrow_level", "late_narrow_level"),
    "E4": ("both_grok", "constant_matches_window"),
    "E5": ("large_gamma_level",),
    "E8": ("large_gamma_share",),
    "E9": ("no_exact_match", "decay_raises_tokens", "middle_matches_early", "none_tokens", "constant_tokens"),
    "E10": ("early_matches_none",),
    "E11": (
        *("sgd_middle_beats_early", "sgd_middle_beats_constant"),
        *("sgd_early_level", "sgd_middle_level", "sgd_late_level", "sgd_constant_level"),
    ),
}


def _marked(*claims: Claim) -> tuple[Claim, ...]:
    independent = {f"{label}.{name}" for label, names in _INDEPENDENT.items() for name in names}
    return tuple(replace(claim, calibration=claim.name not in independent) for claim in claims)


CLAIMS = _marked(
    *main_text.phase_diagram(),
    *main_text.window_scan(),
    *main_text.budget(),
    *appendix.condensation(),
    *appendix.grokking(),
    *appendix.gamma_scan(),
    *main_text.onset_coarse(),
    *main_text.onset_fine(),
    *appendix.basin(),
    *appendix.scan_jump(),
    *appendix.depth(),
    *appendix.optimizers(),
)

# Each secondary claim has the whole error rate. The primary ones share it, however few of them were run.
PRIMARY_ERROR_RATE = ERROR_RATE / sum(claim.primary for claim in CLAIMS)

# The paper scores the late window as it closes, and the middle one 10,000 steps after. This control's table
# is E2a's, with the late window again at 30,000 steps.
LATE_CONTROL = "late_continued"
_CONTINUED = [{"schedule.start": 15_000, "steps": 30_000}]
LATE_CONTROL_CLAIMS = tuple(
    Claim(
        f"control.{name}",
        LATE_CONTROL,
        statement,
        Gap(_CONTINUED, [{"schedule.start": start, "steps": 20_000}]),
        rule,
        math.nan,
        section="",
    )
    for name, statement, start, rule in (
        ("continuing_helps", "The late window scores higher 10,000 steps later", 15_000, Direction()),
        ("late_matches_middle", "It then matches the window from step 5,000", 5000, equivalent()),
    )
)
