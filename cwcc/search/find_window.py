"""The search of `cwcc find-window` from start to end: find the edges, then confirm the advice."""

import sys
from dataclasses import replace

from cwcc.search.answer import Answer, describe
from cwcc.search.confirmation import confirm
from cwcc.search.edges import find_edges
from cwcc.search.probes import Probes
from cwcc.search.window_question import Question
from cwcc.sweep.text import printable


def find_window(question: Question, probes: Probes) -> Answer:
    """Answer `question` with the runs of `probes`. Raises `Unfinished` if a round does not finish."""
    print(printable(describe(question)), file=sys.stderr, flush=True)
    finding, check = find_edges(probes.search, question.onsets, question.seeds, question.rule), None
    if finding.advice is not None:
        print(f"Confirming onset {finding.advice:,} on fresh seeds", file=sys.stderr, flush=True)
        seeds = question.fresh_seeds
        check = confirm(probes.confirm, finding.advice, seeds, question.level, question.confidence)
    answer = Answer(question, finding, check, probes.steps_trained, probes.outcomes, probes.baseline_outcomes)
    # A probe that has not learnt the training set cannot show that there is no window.
    if finding.verdict in ("no_window", "undecided") and answer.mostly_unfitted:
        return replace(answer, finding=replace(finding, verdict="unfitted"))
    return answer
