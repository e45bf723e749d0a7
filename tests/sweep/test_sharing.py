"""Whatever is shared or reused, a run's numbers are those of the run trained alone."""

import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.spec import SGD
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Constant, Piecewise, Window
from cwcc.sweep.launch import run_sweeps
from cwcc.tasks import TASKS
from cwcc.tasks.files import FilesTask

pytestmark = pytest.mark.usefixtures("inline")

changes = st.fixed_dictionaries(
    {
        "steps": st.sampled_from([7, 12, 20]),
        "eval_every": st.sampled_from([2, 3, 6, 50]),
        "decay": st.builds(DecaySpec, st.sampled_from(["coupled", "shrink"])),
        "schedule": st.sampled_from(
            [
                Constant(0.0),
                *(Window(start, width, 0.01) for start in (0, 4, 7) for width in (3, 8)),
                Window(7, 3, 1e30),  # diverges under shrink
                Piecewise(((4, 0.01), (10, 0.0)), "linear"),
            ]
        ),
    }
)


@pytest.mark.extended
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(changes, min_size=2, max_size=6), min_size=1, max_size=3))
def test_any_series_of_sweeps_gives_the_results_of_lone_runs(lab, sweeps):
    shutil.rmtree(lab.root, ignore_errors=True)
    trained = 0
    for sweep in sweeps:
        specs = [lab.spec(**change) for change in sweep]
        outcome = lab.run(specs)
        assert outcome.status == 0
        lab.check(specs)
        trained += outcome.steps_trained
    assert lab.credited() == trained


def test_later_sweeps_train_only_what_is_new(lab):
    scan = [lab.spec(onset) for onset in (None, 10, 20)]
    steps = [
        (scan, 40 + 30 + 20),
        (scan, 0),
        ([*scan, lab.spec(10, seed=1)], 40),
        ([lab.spec(25, seed=1)], 30),  # a lone run kept the checkpoint at its onset
        ([lab.spec(25)], 20),
        ([lab.spec(20, width=5, decay=DecaySpec("shrink"))], 20),
        ([replace(spec, steps=55) for spec in scan], 3 * 15),
        ([lab.spec(schedule=Constant(0.0))], 0),
        ([lab.spec(10, eval_every=20)], 0),
        ([lab.spec(10, eval_every=5)], 40),  # no checkpoint has its rows
    ]
    for specs, expected in steps:
        lab.expect(specs, expected)


def test_files_do_not_depend_on_the_sweep_around_a_run(lab, tmp_path):
    spec = lab.spec(20)
    lab.run([spec, lab.spec(), lab.spec(30, eval_every=3)])
    forked = lab.runs()[spec.run_id]
    lab.root = tmp_path / "alone"
    lab.run([spec])
    assert (forked.steps_trained, lab.runs()[spec.run_id].steps_trained) == (20, 40)
    assert forked.files == lab.runs()[spec.run_id].files


def test_a_diverged_run_is_kept_and_its_forks_train_nothing(lab, capsys):
    specs = [lab.spec(onset, optimizer=SGD(lr=1e30)) for onset in (None, 20, 30)]
    lab.expect(specs, 10)
    assert len(lab.runs("diverged")) == 3
    assert "0/3 runs done, 3 diverged" in capsys.readouterr().err
    assert lab.run(specs).steps_trained == 0


def test_several_sweeps_are_one_tree(lab):
    before = signal.getsignal(signal.SIGINT)
    sweeps = [lab.sweep([lab.spec(), lab.spec(10)], "../<a>"), lab.sweep([lab.spec(10), lab.spec(20)], "b")]
    outcome = run_sweeps(sweeps, lab.root)
    assert outcome.steps_trained == 40 + 30 + 20
    assert sorted(outcome.directories) == sorted((lab.root / "sweeps").iterdir())
    assert signal.getsignal(signal.SIGINT) == before


def test_a_changed_data_file_reuses_nothing_and_a_damaged_copy_is_restored(lab, tmp_path):
    train, test = tmp_path / "train.txt", tmp_path / "test.txt"
    train.write_text("IN: a b OUT: B A\nIN: a OUT: A\nIN: b b a OUT: A B B\n")
    test.write_text("IN: b a OUT: A B\n")
    first = FilesTask.read(train, test)
    train.write_text("IN: a b OUT: B A\nIN: b OUT: B\n")
    second = FilesTask.read(train, test)
    train.unlink()
    for task in (first, second):
        assert lab.run([lab.spec(task=task), lab.spec(20, task=task)]).steps_trained == 40 + 20
    (lab.root / "data" / f"{first.digest}.safetensors").write_bytes(b"")
    assert lab.run([lab.spec(30, task=first)]).steps_trained == 20
    lab.check([lab.spec(30, task=first), lab.spec(20, task=second)])


def test_a_moved_or_merged_directory_goes_on(lab, tmp_path):
    lab.run([lab.spec(), lab.spec(10)])
    first, lab.root = lab.root, tmp_path / "other"
    lab.run([lab.spec(), lab.spec(20), lab.spec(seed=1)])
    shutil.copytree(first, lab.root, dirs_exist_ok=True)
    lab.root = lab.root.rename(tmp_path / "moved")
    specs = [lab.spec(), lab.spec(10), lab.spec(20), lab.spec(seed=1), lab.spec(15)]
    lab.expect(specs, 30)
    assert str(tmp_path).encode() not in b"".join(lab.files().values())


@pytest.mark.extended
def test_an_unfinished_run_of_an_earlier_release_starts_again_and_nothing_old_is_touched(lab):
    shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", lab.root)
    before = lab.files()
    (old,) = lab.runs("failed").values()
    assert lab.run([replace(old.spec, numerics=lab.spec().numerics)]).steps_trained == old.spec.steps
    assert before.items() <= lab.files().items()


@pytest.mark.parametrize("name", ["format.json", "runs/*/result.json", "sweeps/*/manifest.json"])
def test_a_newer_format_is_refused_and_left_alone(lab, name):
    lab.run([lab.spec()])
    path = lab.only(name)
    newer = path.read_text().replace('"format": 1', '"format": 2')
    path.write_text(newer)
    with pytest.raises(InputError, match=r"format 2 .* upgrade cwcc"):
        lab.run([lab.spec()])
    assert path.read_text() == newer


def test_an_unwritable_output_dir_is_bad_input(lab):
    lab.root.touch()
    for place in (lab.root, lab.root / "below"):
        with pytest.raises(InputError, match=r"output_dir=.* not a directory"):
            run_sweeps([lab.sweep([lab.spec()])], place)


@pytest.mark.parametrize(
    "change",
    [
        {"engine": "torch", "optimizer": SGD(warmup=5)},
        {"optimizer": SGD(warmup=5)},
        {"task": TASKS["modular"](7)},
        pytest.param({"task": TASKS["additive"]()}, marks=pytest.mark.extended),
        pytest.param({"task": TASKS["scan"]()}, marks=pytest.mark.extended),
    ],
)
def test_other_engines_optimizers_and_tasks_fork_and_continue(lab, change):
    for steps, trained in ((6, 6 + 3), (9, 3 + 3)):
        specs = [lab.spec(onset, steps=steps, eval_every=3, **change) for onset in (None, 3)]
        lab.expect(specs, trained)


def test_each_run_is_reported_once_and_a_failing_callback_fails_nothing(lab, capsys):
    specs, seen = [lab.spec(), lab.spec(10), lab.spec(optimizer=SGD(lr=1e30))], []

    def on_run(store, run):
        seen.append(run.run_id)
        raise ConnectionError("no network")

    lab.run(specs[:1])
    assert lab.run(specs, on_run=on_run).status == 0
    assert sorted(seen) == sorted(spec.run_id for spec in specs)
    assert capsys.readouterr().err.count("ConnectionError: no network") == 1
