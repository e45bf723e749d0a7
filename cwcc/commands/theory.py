"""`cwcc theory check|simulate|window [overrides]`: run the paper's stylized model and check it."""

import argparse
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from cwcc import analysis
from cwcc.analysis.columns import config_columns
from cwcc.config.request import read_spec
from cwcc.errors import InputError, Parser, whole
from cwcc.paper.theory import checks, scans
from cwcc.paper.theory.model import Problem, Repaired, Stylized, anchor_task, require_scale
from cwcc.paper.theory.predictions import Predictions, recipe
from cwcc.paper.theory.simulations import Simulations
from cwcc.record import digest
from cwcc.spec import RunSpec
from cwcc.spec.budget import budget
from cwcc.spec.schedules import Window
from cwcc.store import Store
from cwcc.store.files import write_json

_PROBLEM_KEYS = "seed model.gamma model.dim task.keys task.anchors task.train_share task.seed"
# Each model's class, title and default γ.
_MODELS = {"paper": (Stylized, "Definition 1", 0.8), "repaired": (Repaired, "Our repair", 0.15)}
_STRENGTH = 8e-4  # the Transformer's λ would swamp this loss
_ONSETS = (0, 0.025, 0.05, 0.1, 0.25, 0.75)  # as shares of the run, crowded where the cliff is

_SAME = ("steps", "batch_size", "task.", "model.", "optimizer.", "decay.", "intervention.")

_ASSUMPTIONS = """
The recipe assumes:
  - plain gradient flow with time η·step: no Adam, momentum, warm-up or batch noise;
  - that the token embeddings stay as they start, and the Transformer acts like the paper's Definition 1;
  - σₑ from the K×K Gram matrix of the keys, since the paper's d×d one is singular;
  - that reasoning grows at the rate c_r·γ²·σₑ. `cwcc theory check` tests that in the paper's own model.

The paper can be read in other ways, which move the window:"""


def numbers(text: str) -> list[float]:
    """Return the numbers in a list such as `0,50,100`, in rising order."""
    return sorted({float(word) for word in text.split(",")})


def main(argv: list[str]) -> int:
    """Carry out the action that the words `argv` name, and return the exit status."""
    # Subparsers cannot take overrides and flags in any order, so the first word is parsed alone.
    first = Parser("cwcc theory", description="Simulate and check the paper's stylized model.")
    first.add_argument("action", choices=_ACTIONS, help="see cwcc theory ACTION --help")
    action = _ACTIONS[first.parse_args(argv[:1]).action]
    parser = Parser(f"cwcc theory {argv[0]}", description=action.__doc__)
    add = parser.add_argument
    add("overrides", nargs="*", default=[], help="as for training, such as model.gamma=0.5 task.keys=8")
    if action is not _simulate:
        add("--delta", type=float, default=0.25, help="δ of Definition 3, between 0 and 0.5 (default 0.25)")
    if action is not _window:
        add("--seeds", type=int, default=6, help="how many initialisations (default 6)")
        add("--step", type=float, default=0.1, help="longest integration step, in units of N (default 0.1)")
    if action is _check:
        add("--csv", type=Path, help="also write the table to this file")
    if action is _simulate:
        add("--model", choices=_MODELS, default="paper", help="Definition 1, or our repair of it")
        add("--onsets", type=numbers, help="the onsets to scan, such as 0,500,5000")
        add("--gammas", type=numbers, help="the values of γ to scan")
        add("--out", type=Path, help="the folder to write; by default, one under output_dir/theory")
    options = parser.parse_intermixed_args(argv[1:])
    if "step" in options and not 0.01 <= options.step <= 0.2:
        raise InputError(f"--step must be from 0.01 to 0.2, not {options.step:g}")
    typed = {word.partition("=")[0].lstrip("+~"): word for word in options.overrides}
    options.output_dir = Path(typed.get("output_dir", "=outputs").partition("=")[2].strip("'\"")).expanduser()
    with threadpool_limits(1):  # the matrices are too small to gain from threads
        action(options, typed)
    return 0


def _spec(typed: Mapping[str, str], defaults: Sequence[str] = ()) -> RunSpec:
    """Return the run that the `typed` overrides describe on top of `defaults`, touching no directory."""
    words = {word.partition("=")[0]: word for word in defaults} | dict(typed)
    words.pop("output_dir", None)
    return read_spec(list(words.values()))


def _stylized(typed: Mapping[str, str], keys: str, defaults: Sequence[str] = ()) -> tuple[RunSpec, Problem]:
    """Return a stylized model's settings and its problem. Only `keys`, or keys under them, may be typed."""
    for key in typed:
        if {key, key.split(".")[0]}.isdisjoint(keys.split()):
            raise InputError(f"{key!r} has no effect here; this command reads {keys}")
    spec = _spec(typed, ["model.heads=1", *defaults])  # these models have no heads, so any width will do
    return spec, Problem.draw(anchor_task(spec), spec.transformer.dim, spec.seed)


def _make_writable(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from None


def _show(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, float_format="{:.3g}".format))


def _check(options: argparse.Namespace, typed: Mapping[str, str]) -> None:
    """Measure each theorem and lemma in the paper's model, and give a verdict."""
    spec, problem = _stylized(typed, _PROBLEM_KEYS)
    paper = Predictions.of(problem, options.delta)
    sims = Simulations(problem, paper, spec.transformer.gamma, options.seeds, options.step)
    sims.require_measurable()
    path = options.csv and options.csv.expanduser()
    if path:
        if path.is_dir():
            raise InputError(f"--csv must name a file, and {path} is a directory")
        _make_writable(path.parent)
    print(f"Definition 1 with P = {problem.trained}, σₑ = {paper.sigma_e:.3g} and {sims.seeds} seeds.")
    print(f"γ → 0 is tested at {sims.ladder}.\n", flush=True)
    table = checks.check(sims)
    if path:
        table.to_csv(path, index=False, float_format="%.6g")
    _show(table.rename(columns={"predicted_low": "from", "predicted_high": "to"}))
    print("\nA claim holds if the 95% interval [low, high] is inside the predicted range [from, to], and")
    print("fails if it is outside. More --seeds narrow an unclear one.")


def _simulate(options: argparse.Namespace, typed: Mapping[str, str]) -> None:
    """Write a stylized model's trajectories and scans as CSV and figures."""
    kind, name, gamma = _MODELS[options.model]
    defaults = [f"model.gamma={gamma}", "optimizer.lr=1"]  # the Transformer's η would barely start this flow
    if typed.get("schedule", "window").endswith("window") and "schedule.budget" not in typed:
        defaults.append(f"schedule.strength={_STRENGTH}")
    spec, problem = _stylized(typed, f"{_PROBLEM_KEYS} steps optimizer.lr schedule output_dir", defaults)
    gamma, quarter = spec.transformer.gamma, max(spec.steps // 4, 1)
    window = spec.schedule if isinstance(spec.schedule, Window) else Window(quarter, quarter, _STRENGTH)
    onsets = options.onsets or sorted({int(share * spec.steps) for share in _ONSETS})
    gammas = options.gammas or [float(f"{sixths / 6 * gamma:.3g}") for sixths in (3, 4, 5, 6)]
    onsets = [whole("--onsets", onset) for onset in onsets]
    model = partial(kind, problem, seeds=options.seeds)
    flows = scans.Scans(
        model, gamma, spec.schedule, window, onsets, gammas, spec.steps, spec.optimizer.lr, options.step
    )
    for each in gammas:
        require_scale("--gammas", each)
    record = {key: getattr(options, key) for key in ("model", "seeds", "step")}
    record |= {"onsets": onsets, "gammas": gammas, "config": spec.to_dict()}
    directory = (
        options.out or options.output_dir / "theory" / f"{options.model}-{digest(record)[:8]}"
    ).expanduser()
    _make_writable(directory)

    title = f"{name}, γ = {gamma:g}, mean and range of {options.seeds} seeds"
    print(f"{title}. The scans use {window.width:,} steps at λ = {window.strength:g}.\n", flush=True)
    frames = flows.frames()
    write_json(directory / "settings.json", record)
    for stem, frame in frames.items():
        frame.to_csv(directory / f"{stem}.csv", index=False, float_format="%.6g")
    trajectories, by_onset, by_gamma = frames.values()
    with analysis.styled():
        analysis.save_figure(scans.trajectories_figure(trajectories, title), directory / "trajectories")
        figure = scans.scans_figure(by_onset, by_gamma, title, 1 / len(problem.keys))
        analysis.save_figure(figure, directory / "scans")
    _show(scans.summary(pd.concat([by_onset, by_gamma])))
    print(f"\nCSV files and figures are in {directory}")


def _window(options: argparse.Namespace, typed: Mapping[str, str]) -> None:
    """Apply the paper's recipe for the window to a config's initial embeddings."""
    spec = _spec(typed)
    readings = recipe(spec, options.delta)
    start, end = readings.loc[0, ["t₁", "t₂"]]
    print(f"Recipe of A.5 for seed {spec.seed_of('init_seed')} and δ = {options.delta:g}:")
    print(f"  t₁ = step {start:,}\n  t₂ = step {end:,}\n")
    width = min(end, spec.steps) - start
    if width > 0:
        words = [word for key, word in typed.items() if not key.startswith("schedule")]
        words += ["schedule=window", f"schedule.start={start}", f"schedule.width={width}"]
        words.append(f"schedule.budget={budget(spec) or budget(RunSpec()):g}")
        print("To decay on [t₁, min(t₂, steps)), with the config's budget since the recipe gives no λ:")
        print(f"  python -m cwcc.train {shlex.join(words)}")
    else:
        print("There is no window to apply: t₁ does not come before both t₂ and the last step.")
    print(_ASSUMPTIONS)
    _show(readings)
    print(f"\n{_measured(spec, options.output_dir)}")


def _measured(spec: RunSpec, directory: Path) -> str:
    """Return where the window is in the stored runs that differ from `spec` only in schedule and seed."""
    if directory.is_dir() and Store(directory).runs():
        runs = analysis.load_runs(directory)
        for column, value in config_columns(spec.to_dict()).items():
            if column.startswith(_SAME) and column != "task.seed" and value is not None:
                runs = runs[runs.get(column, pd.Series(index=runs.index)) == value]
        found = analysis.window_edges(runs).to_dict("records") if len(runs) else []
        if found:
            return "\n".join(["Measured:", *map(analysis.window_sentence, found)])
    return f"No measured window: {directory} has no onset scan of this config, such as +experiment=E2a."


_ACTIONS = {"check": _check, "simulate": _simulate, "window": _window}
