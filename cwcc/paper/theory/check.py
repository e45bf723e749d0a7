"""Every check, in the paper's order. A check is a function from `Simulations` to findings."""

import re
from collections.abc import Callable, Iterator

from cwcc.paper.theory import steering, timescales
from cwcc.paper.theory.simulations import Simulations
from cwcc.paper.theory.verdicts import Finding

CHECKS: tuple[Callable[[Simulations], Iterator[Finding]], ...] = (
    timescales.definition_1,
    timescales.theorem_2,
    steering.before_the_window,
    steering.inside_the_window,
    steering.after_the_window,
    timescales.corollary_5,
    timescales.lemma_7,
    timescales.lemmas_9_and_16,
    timescales.lemma_11,
    steering.lemma_13,
    steering.lemma_14_fixed_point,
    steering.lemma_17,
    timescales.equation_20,
)


def check(sims: Simulations) -> list[Finding]:
    """Run every check on the simulations, and return the findings in the paper's order."""
    findings = [finding for run in CHECKS for finding in run(sims)]
    return sorted(findings, key=lambda finding: float(re.sub(r"[^\d.]", "", finding.claim)))
