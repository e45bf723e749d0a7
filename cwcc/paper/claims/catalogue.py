"""Every claim in the order of the paper's experiments, and the questions that the late control asks."""

import math

from cwcc.paper.claims import appendix, main_text
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.measures import Gap
from cwcc.paper.claims.rules import ERROR_RATE, Direction, equivalent

CLAIMS: tuple[Claim, ...] = (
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

# Bonferroni's, over all the primary claims however few of them were run.
PRIMARY_CONFIDENCE = 1 - ERROR_RATE / sum(claim.primary for claim in CLAIMS)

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
