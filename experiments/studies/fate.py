"""Why do some seeds fail? Scale the embeddings apart from the matrices, and reshuffle from later steps."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis.intervals import share_interval
from cwcc.paper.claims.text import figure, with_interval
from cwcc.search.rounds import only
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain, levels, reasons

SCALES = ["both_small", "large_matrices", "large_embeddings", "both_large"]
RESHUFFLED = "intervention.start"
# Each effect sets the arms on the left against those on the right.
EFFECTS = {
    "both": (["both_large"], ["both_small"]),
    "the embeddings": (["large_embeddings", "both_large"], ["both_small", "large_matrices"]),
    "the matrices": (["large_matrices", "both_large"], ["both_small", "large_embeddings"]),
    "the embeddings, in place of the matrices": (["large_embeddings"], ["large_matrices"]),
    "the default model's embeddings, threefold": (["tripled"], ["original"]),
}


def collect(lab: Lab) -> pd.DataFrame:
    """Train the preset `fate`. The four scales have E8's 48 seeds, since two of them are E8's own runs."""
    tables = []
    for seeds, scales in (("range(2000,2024)", False), ("range(3000,3048)", True)):
        sweep = lab.sweep(f"+experiment=fate seed={seeds}")
        wanted = {member.spec.run_id for member in sweep.members if (member.arm in SCALES) == scales}
        tables.append(lab.results(only(sweep, wanted)))
    return pd.concat(tables)


def _reshuffled(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the reshuffled runs, each with its change from its seed's run on the original batches."""
    after = runs[runs["arm"] == "reshuffled"].reset_index()
    before = runs[runs["arm"] == "original"].set_index("seed").loc[after["seed"]].reset_index()
    return after.assign(
        change=after["ood_acc"] - before["ood_acc"], changed=reasons(after) != reasons(before)
    )


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each arm's level, the effects of scale, and the outcomes that changed."""
    arms = dict(list(runs.groupby("arm")))
    scales = [{"arm": f"`{arm}`"} | levels(arms[arm]) for arm in [*SCALES, "original", "tripled"]]
    outcomes = runs.assign(ood_acc=reasons(runs).astype(float))
    effects = []
    for name, sides in EFFECTS.items():
        row = {"scaling up": name}
        for column, table in {"share of seeds that reason": outcomes, "OOD accuracy": runs}.items():
            large, small = (table[table["arm"].isin(side)] for side in sides)
            row[column] = gain(large, small, pooled=True)
        effects.append(row)
    changes = []
    for step, rows in _reshuffled(runs).groupby(RESHUFFLED):
        changed, moves = rows["changed"].sum(), rows["change"].abs()
        changes.append(
            {
                "other batches from step": f"{step:,.0f}",
                "outcomes that change": f"{changed} of {len(rows)}",
                "as a share": with_interval(*share_interval(changed, len(rows), method="exact")[:3]),
                "mean move": figure(moves.mean()),
                "largest move": figure(moves.max()),
            }
        )
    return {
        "scales": pd.DataFrame(scales),
        "effects": pd.DataFrame(effects),
        "changes": pd.DataFrame(changes),
    }


def draw(runs: pd.DataFrame) -> Figure:
    """Draw each run's OOD accuracy by scale, and how far it moves when its batches are reshuffled."""
    drawn = Figure(figsize=(9.6, 3.4), layout="constrained")
    left, right = drawn.subplots(1, 2)
    dots = {"jitter": False, "size": 4, "alpha": 0.6}
    scales = {"x": "arm", "y": "ood_acc", "order": SCALES, "ax": left}
    sns.barplot(runs, **scales, errorbar=None, alpha=0.25)
    sns.stripplot(runs, **scales, **dots, color="C0")
    left.set_xticks(range(len(SCALES)), ["neither", "matrices", "embeddings", "both"])
    left.set(xlabel="What starts at a scale of 1.1, not 0.5", ylabel="OOD accuracy")
    rows = _reshuffled(runs).sort_values(RESHUFFLED)
    rows["step"] = rows[RESHUFFLED].map("{:,.0f}".format)
    rows["outcome"] = rows["changed"].map({False: "the same", True: "changed"})
    sns.stripplot(
        rows, x="step", y="change", hue="outcome", hue_order=["the same", "changed"], **dots, ax=right
    )
    right.set(xlabel="Step from which the batches differ (not to scale)", ylabel="Change of OOD accuracy")
    right.legend(title="outcome", frameon=True)
    return drawn


STUDY = Study("fate", [RESHUFFLED], collect, blocks, draw)
