"""`cwcc theory check|simulate|window [overrides]`: run the paper's stylized model and check it."""

import argparse
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from cwcc.errors import InputError, whole

if TYPE_CHECKING:
    import pandas as pd

_ACTIONS = {
    "check": "measure each theorem and lemma in the paper's model, and give a verdict",
    "simulate": "write a stylized model's trajectories and scans as CSV and figures",
    "window": "apply the paper's recipe for the window to a config's initial embeddings",
}
_EXAMPLES = {
    "check": "seed=1 model.gamma=0.5 model.dim=32 task.keys=8 task.anchors=4",
    "simulate": "model.gamma=0.5 steps=10000 schedule=constant schedule.strength=1e-3",
    "window": "model.gamma=0.5 optimizer.lr=1e-3 output_dir=outputs",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    summaries = "; ".join(f"{name}: {summary}" for name, summary in _ACTIONS.items())
    parser.add_argument("action", choices=_ACTIONS, help=summaries)
    # Subparsers cannot take overrides and flags in any order, so each action parses its own words.
    words = parser.add_argument("words", nargs=argparse.REMAINDER, help="see cwcc theory ACTION --help")
    words.required = False


def _parser(action: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=f"cwcc theory {action}", description=_ACTIONS[action], allow_abbrev=False)
    add = parser.add_argument
    add("overrides", nargs="*", default=[], help=f"as for training: {_EXAMPLES[action]}")
    if action != "simulate":
        add("--delta", type=float, default=0.25, help="δ of Definition 3, between 0 and 0.5 (default 0.25)")
    if action != "window":
        add("--seeds", type=int, default=6, metavar="N", help="how many initialisations (default 6)")
        add("--step", type=float, default=0.1, help="longest integration step, in units of N (default 0.1)")
    if action == "check":
        add("--csv", type=Path, metavar="FILE", help="also write the table here")
    if action == "simulate":
        add(
            "--model",
            choices=("paper", "repaired"),
            default="paper",
            help="Definition 1, or our repair of it",
        )
        add("--onsets", type=_numbers, metavar="A,B,…", help="the onsets to scan, in steps")
        add("--gammas", type=_numbers, metavar="A,B,…", help="the values of γ to scan")
        add("--out", type=Path, metavar="DIR", help="default: a directory under output_dir/theory")
    return parser


def _numbers(text: str) -> list[float]:
    try:
        return sorted({float(word) for word in text.split(",")})
    except ValueError:
        raise argparse.ArgumentTypeError(f"give numbers with commas between them, not {text!r}") from None


def run(arguments: argparse.Namespace) -> int:
    """Carry out the action that `arguments` name, and return the exit status."""
    options = _parser(arguments.action).parse_intermixed_args(arguments.words)
    for word in options.overrides:
        if "=" not in word:
            raise InputError(f"{word!r} is not an override, such as model.gamma=0.5 or output_dir=outputs")
    if "step" in options and not 0.01 <= options.step <= 0.2:
        raise InputError(f"--step must be from 0.01 to 0.2, not {options.step:g}")

    from threadpoolctl import threadpool_limits

    import cwcc.paper.theory.flow  # noqa: F401  (loads the BLAS libraries that are to be limited)

    try:
        with threadpool_limits(1):  # the matrices are too small to gain from threads
            {"check": _check, "simulate": _simulate, "window": _window}[arguments.action](options)
    except OSError as error:
        raise InputError(f"{error.filename or 'a file'}: {error.strerror}") from error
    return 0


def _make_writable(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, not a directory")
    directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        raise InputError(f"cannot write to {directory}")


def _write_csv(frame: "pd.DataFrame", path: Path) -> None:
    from cwcc.store.files import write_atomically

    write_atomically(path, frame.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode())


def _check(options: argparse.Namespace) -> None:
    from cwcc.paper.theory import settings, tables
    from cwcc.paper.theory.check import check
    from cwcc.paper.theory.predictions import Predictions
    from cwcc.paper.theory.problem import Problem
    from cwcc.paper.theory.recipe import anchor_task
    from cwcc.paper.theory.simulations import Simulations

    spec = settings.stylized_spec(options.overrides, settings.PROBLEM_KEYS, {})
    problem = Problem.draw(anchor_task(spec), spec.transformer.dim, spec.seed)
    paper = Predictions.of(problem, options.delta)
    sims = Simulations(problem, paper, spec.transformer.gamma, options.seeds, options.step)
    sims.require_measurable()
    if path := options.csv and options.csv.expanduser():
        if path.is_dir():
            raise InputError(f"--csv must name a file, and {path} is a directory")
        _make_writable(path.parent)
    print(
        f"Definition 1 with K = {len(problem.keys)}, P = {problem.trained}, d = {problem.dim}, "
        f"δ = {paper.delta:g}, σₑ = {paper.sigma_e:.3g}, {sims.seeds} seeds and γ = {sims.gamma:g}; "
        f"γ → 0 is {', '.join(f'{gamma:g}' for gamma in sims.ladder)}.\n",
        flush=True,
    )
    findings = check(sims)
    print(tables.findings_text(findings))
    if path:
        _write_csv(tables.findings_frame(findings), path)


def _simulate(options: argparse.Namespace) -> None:
    from cwcc.analysis.style import save_figure
    from cwcc.paper.theory import figures, settings, simulate, tables
    from cwcc.paper.theory.flow import LARGEST_GAMMA
    from cwcc.paper.theory.problem import Problem, require_scale
    from cwcc.paper.theory.recipe import anchor_task
    from cwcc.paper.theory.repaired import Repaired
    from cwcc.paper.theory.stylized import Stylized
    from cwcc.record import digest
    from cwcc.spec.schedules import Window
    from cwcc.store.files import write_json

    spec = settings.flow_spec(options.overrides, options.model)
    task, gamma, quarter = anchor_task(spec), spec.transformer.gamma, max(spec.steps // 4, 1)
    kind, name = {"paper": (Stylized, "Definition 1"), "repaired": (Repaired, "Our repair")}[options.model]
    onsets = options.onsets or sorted({int(share * spec.steps) for share in simulate.ONSETS})
    gammas = options.gammas or [*(float(f"{share * gamma:.3g}") for share in simulate.GAMMAS[:-1]), gamma]
    default_window = Window(quarter, quarter, settings.FLOW_STRENGTH)
    window = spec.schedule if isinstance(spec.schedule, Window) else default_window
    flow: dict[str, Any] = {
        "gamma": require_scale("model.gamma", gamma, LARGEST_GAMMA),
        "seeds": whole("--seeds", options.seeds, least=1),
        "onsets": [whole("--onsets", onset) for onset in onsets],
        "gammas": [require_scale("--gammas", value, LARGEST_GAMMA) for value in gammas],
        "steps": spec.steps,
        "lr": spec.optimizer.lr,
        "step": options.step,
    }
    problem = Problem.draw(task, spec.transformer.dim, spec.seed)
    simulation = simulate.Simulation(kind, problem, schedule=spec.schedule, window=window, **flow)
    record = flow | {"model": options.model, "seed": spec.seed, "dim": problem.dim, "task": task.to_dict()}
    record |= {"schedule": spec.schedule.to_dict(), "window": window.to_dict()}
    default = settings.output_dir(options.overrides) / "theory" / f"{options.model}-{digest(record)[:8]}"
    directory = (options.out or default).expanduser()
    _make_writable(directory)

    title = f"{name}, γ = {gamma:g}, {options.seeds} seed{'s' * (options.seeds > 1)}"
    print(f"{title}. The scans use {window.width:,} steps at λ = {window.strength:g}.\n", flush=True)
    frames = simulation.frames()
    write_json(directory / "settings.json", record)
    for stem, frame in frames.items():
        _write_csv(frame, directory / f"{stem}.csv")
    chance = 1 / task.keys
    save_figure(figures.trajectories(frames["trajectories"], title, chance), directory / "trajectories")
    save_figure(
        figures.scans(frames["window_scan"], frames["gamma_scan"], title, chance), directory / "scans"
    )
    print(f"{tables.scans_text(frames)}\n\nCSV files and figures are in {directory}")


def _window(options: argparse.Namespace) -> None:
    from cwcc.analysis import load_runs
    from cwcc.paper.theory import settings, tables
    from cwcc.paper.theory.measured import measured_window
    from cwcc.paper.theory.recipe import readings
    from cwcc.store import Store

    spec, directory = settings.config_spec(options.overrides), settings.output_dir(options.overrides)
    found = readings(spec, options.delta)
    measured = None
    if directory.is_dir() and Store(directory).runs():
        with warnings.catch_warnings(record=True) as skipped:
            runs = load_runs(directory)
        for warning in skipped:
            print(f"warning: {warning.message}", file=sys.stderr)
        measured = measured_window(runs, spec)
    typed = [word for word in options.overrides if settings.key_of(word).split(".")[0] != "schedule"]
    print(tables.recipe_text(spec, options.delta, found, typed), end="\n\n")
    if measured:
        print(tables.measured_text(measured, found[0]))
    else:
        lack = (
            "holds no finished scan of onsets for this config" if directory.is_dir() else "is not a directory"
        )
        print(f"No measured window: {directory} {lack}. To make one, train with +experiment=window_scan.")
