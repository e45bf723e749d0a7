"""The search of `cwcc find-window` in a study's lab, with its answer as a table that has a row a probe."""

from functools import partial
from typing import Any

import pandas as pd

from cwcc.search.edges import Probe
from cwcc.search.find_window import find_window
from cwcc.search.probes import Probes
from cwcc.search.window_question import Question
from cwcc.sweep.sweep import Sweep
from experiments.studies.lab import Lab

ANSWER = ["verdict", "opens", "closes", "advice", "fresh seeds that reason"]


class _LoggedProbes(Probes):
    """Probes whose scores come from the lab's log wherever it has them."""

    def __init__(self, question: Question, lab: Lab) -> None:
        super().__init__(question, question.request.sweeps[0].command)
        self._lab = lab

    def train(self, sweep: Sweep, *, confirming: bool) -> pd.DataFrame:
        return self._lab.results(self._question.request, sweep, partial(self.score, confirming=confirming))


def _edge(answer: dict[str, Any], name: str, end: int) -> str:
    if not answer[name]:
        return "no edge in range" if answer["found"] else ""
    doubt = "" if answer[f"{name}_in_range"] else f", or open at {end:,}"
    return "{:,} to {:,}".format(*answer[name]) + doubt


def _in_words(answer: dict[str, Any], advice: int | None) -> dict[str, str]:
    words = {
        "verdict": f"`{answer['verdict']}`",
        "opens": _edge(answer, "opens", 0),
        "closes": _edge(answer, "closes", answer["range"][1]),
    }
    if check := answer["confirmation"]:
        words["advice"] = f"onset {advice:,}"
        counts = check["reasoned"], len(check["seeds"]), check["reasoned_without_decay"]
        words["fresh seeds that reason"] = "{} of {}, against {} without decay".format(*counts)
    return words


def search(lab: Lab, question: Question) -> pd.DataFrame:
    """Answer `question`, and return a row for each onset probed, after one with no onset for no decay.

    Every row repeats the answer, in the columns `ANSWER`.
    """
    probes = _LoggedProbes(question, lab)
    answer = find_window(question, probes)
    finding, rows = answer.finding, []
    for onset in [None, *finding.sides]:
        runs = probes.train(probes.search_sweep([Probe(onset, s) for s in question.seeds]), confirming=False)
        side = {} if onset is None else {"side": finding.sides[onset]}
        row = {"onset": onset, "reasoned": finding.reasoned[onset], "seeds": len(runs), **side}
        rows.append(row | runs[["train_acc", "ood_acc", "steps_trained"]].mean().to_dict())
    table = pd.DataFrame(rows).assign(steps=question.steps, **_in_words(answer.to_dict(), finding.advice))
    return table.reindex(columns=list(dict.fromkeys([*table, *ANSWER])))
