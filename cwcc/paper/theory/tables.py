"""What `cwcc theory` prints."""

import shlex
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from cwcc.paper.theory.measured import MeasuredWindow
from cwcc.paper.theory.recipe import Reading, recipe_window
from cwcc.paper.theory.verdicts import Finding
from cwcc.spec import RunSpec

_ASSUMPTIONS = """\
The recipe assumes:
  - plain gradient flow with time η·step: no Adam, momentum, warm-up or batch noise;
  - that the token embeddings stay as they start, and the Transformer acts like the paper's Definition 1;
  - σₑ from the K×K Gram matrix of the keys, since the paper's d×d one is singular;
  - that reasoning grows at the rate c_r·γ²·σₑ. `cwcc theory check` tests that in the paper's own model."""


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def findings_text(findings: Sequence[Finding]) -> str:
    """Return the findings as a table to print, with a count of the verdicts."""
    rows = [("claim", "quantity", "predicted", "measured [95%]", "verdict")]
    for row in findings:
        measured = "{:.3g} [{:.3g}, {:.3g}]".format(*row.measured)
        rows.append((row.claim, row.quantity, str(row.predicted), measured, row.verdict))
    counts = Counter(row.verdict for row in findings)
    return "\n".join(
        [
            *_aligned(rows),
            "",
            f"Holds ({counts['holds']}): the interval lies inside the predicted range. "
            f"Fails ({counts['fails']}): it lies outside.",
            f"Unclear ({counts['unclear']}): it crosses an end; more --seeds narrow it.",
        ]
    )


def findings_frame(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return the findings as a frame, with a row for each."""
    columns = ["claim", "quantity", "predicted_low", "predicted_high", "measured", "low", "high", "verdict"]
    rows = [(row.claim, row.quantity, *row.predicted, *row.measured, row.verdict) for row in findings]
    return pd.DataFrame(rows, columns=columns)


def scans_text(frames: dict[str, pd.DataFrame]) -> str:
    """Return the two scans of `Simulation.frames` as a table to print."""
    rows: list[tuple[str, ...]] = [
        ("schedule", "γ", "m", "r", "held-out accuracy (range)", "seeds above 0.5")
    ]
    labels = ["arm", "schedule.start", "model.gamma"]
    runs = pd.concat([frames["window_scan"], frames["gamma_scan"]]).drop_duplicates([*labels, "seed"])
    for (arm, onset, gamma), seeds in runs.groupby(labels, sort=False, dropna=False):
        accuracy = seeds["ood_acc"]
        rows.append(
            (
                f"window at {onset:,}" if arm == "window" else arm,
                *(f"{value:.3g}" for value in (gamma, seeds["m"].mean(), seeds["r"].mean())),
                f"{accuracy.mean():.2f} ({accuracy.min():.2f} to {accuracy.max():.2f})",
                f"{(accuracy > 0.5).sum()} of {len(seeds)}",
            )
        )
    return "\n".join(_aligned(rows))


def recipe_text(spec: RunSpec, delta: float, readings: Sequence[Reading], typed: Sequence[str]) -> str:
    """Return the recipe's window in words, with a training command that keeps the overrides `typed`."""
    first = readings[0]
    rows = [("embeddings", "σₑ", "c_r", "t₁", "t₂")]
    rows += [
        (name, f"{sigma:.3g}", f"{c_r:.3g}", f"{t1:,.0f}", f"{t2:,.0f}")
        for name, sigma, c_r, t1, t2 in readings
    ]
    lines = [
        f"Recipe of A.5 for seed {spec.seed}, γ = {spec.transformer.gamma:g}, η = {spec.optimizer.lr:g}, "
        f"δ = {delta:g} and {spec.steps:,} steps:",
        f"  t₁ = step {first.t1:,.0f}",
        f"  t₂ = step {first.t2:,.0f}",
        "",
    ]
    if window := recipe_window(spec, first):
        budget = window.budget(spec.steps)
        schedule = [
            f"schedule.start={window.start}",
            f"schedule.width={window.width}",
            f"schedule.budget={budget:g}",
        ]
        lines += [
            f"To decay on [t₁, min(t₂, steps)), with a budget of {budget:g} since the recipe gives no λ:",
            f"  python -m cwcc.train {shlex.join([*typed, 'schedule=window', *schedule])}",
        ]
    else:
        cause = "t₁ is past the last step" if first.t1 + 0.5 >= spec.steps else "t₂ does not come after t₁"
        lines.append(f"There is no window to apply: {cause}.")
    others = "The paper can be read in other ways, which move the window:"
    return "\n".join([*lines, "", _ASSUMPTIONS, "", others, *(f"  {line}" for line in _aligned(rows))])


def measured_text(measured: MeasuredWindow, recipe: Reading) -> str:
    """Return the measured window as a table to print, beside the recipe's."""
    rows = [("onset", "seeds that reason", "OOD accuracy")]
    for tally, label in ((measured.no_decay, "no decay"), (measured.onsets, "")):
        for onset, seeds, reasoning, accuracy in tally.itertuples():
            rows.append((label or f"{onset:,}", f"{reasoning} of {seeds}", f"{accuracy:.2f}"))
    lines = [
        f"Measured, with windows of {measured.width:,} steps at λ = {measured.strength:g}. "
        "An onset works if most of its seeds reason.",
        *_aligned(rows),
        "",
    ]
    if not measured.needs_decay:
        lines.append("Most seeds reason without decay too, so these onsets do not mark a critical window.")
    if not measured.working:
        lines.append("No onset works, so there is no measured window.")
        return "\n  ".join(lines).replace("\n  \n", "\n\n")
    (before, first), (last, after) = measured.opens, measured.closes
    opens = f"by onset {first:,}, the first tried"
    if before is not None:
        opens = f"between onsets {before:,} and {first:,}"
    closes = f"not by onset {last:,}, the last tried"
    if after is not None:
        closes = f"between onsets {last:,} and {after:,}"
    edges = [
        ("", "recipe", "measured"),
        ("opens", f"{recipe.t1:,.0f}", opens),
        ("closes", f"{recipe.t2:,.0f}", closes),
    ]
    return "\n  ".join([*lines, *_aligned(edges)]).replace("\n  \n", "\n\n")
