"""The answer of `cwcc find-window` as a table, with a row for each probe."""

import io
import json
from contextlib import redirect_stdout
from typing import Any

import pandas as pd

from cwcc import cli
from cwcc.analysis import load_runs
from cwcc.search.edges import Probe
from cwcc.search.probes import Unfinished
from cwcc.search.question import read_question
from experiments.studies.study import Lab

ANSWER = ["verdict", "opens", "closes", "advice", "fresh seeds that reason"]


def _edge(answer: dict[str, Any], name: str, end: int) -> str:
    if not answer[name]:
        return "no edge in range" if answer["found"] else ""
    return "{:,} to {:,}".format(*answer[name]) + (
        "" if answer[f"{name}_in_range"] else f", or open at {end:,}"
    )


def _in_words(answer: dict[str, Any]) -> dict[str, str]:
    words = {
        "verdict": f"`{answer['verdict']}`",
        "opens": _edge(answer, "opens", 0),
        "closes": _edge(answer, "closes", answer["range"][1]),
    }
    if check := answer["confirmation"]:
        onset = next(word for word in answer["overrides"] if word.startswith("schedule.start="))
        words["advice"] = f"onset {int(onset.partition('=')[2]):,}"
        counts = check["reasoned"], len(check["seeds"]), check["reasoned_without_decay"]
        words["fresh seeds that reason"] = "{} of {}, against {} without decay".format(*counts)
    return words


def search(lab: Lab, *words: str) -> pd.DataFrame:
    """Every row repeats the answer. The row with no onset is no decay."""
    with redirect_stdout(io.StringIO()) as printed:
        if status := cli.main(["find-window", "--json", *lab.words(*words)]):
            raise Unfinished(status)
    answer, question = json.loads(printed.getvalue()), read_question(lab.words(*words))
    stored = load_runs(lab.output_dir, experiment="find_window").set_index("run_id")
    rows = []
    for probe in [{"onset": None, "reasoned": answer["reasoned_without_decay"]}, *answer["probes"]]:
        specs = [question.spec(Probe(probe["onset"], seed), question.steps) for seed in question.seeds]
        runs = stored.loc[[spec.run_id for spec in specs]]
        means = runs[["train_acc", "ood_acc", "steps_trained"]].mean()
        rows.append(probe | {"seeds": len(runs)} | means.to_dict())
    table = pd.DataFrame(rows).assign(steps=question.steps, **_in_words(answer))
    return table.reindex(columns=list(dict.fromkeys([*table, *ANSWER])))
