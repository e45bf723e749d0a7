import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import load_model
from cwcc.analysis.intervals import interval
from cwcc.paper.claims.text import with_interval
from cwcc.search.rounds import settings_frame
from experiments.pages import markdown
from experiments.studies.__main__ import STUDIES, main
from experiments.studies.edge import fit_step
from experiments.studies.lab import Lab, read_table
from experiments.studies.study import PAGES, RESULTS, ROOT

TINY = ["seed=0", "steps=200", "eval_every=50", "model.dim=16", "batch_size=4", "hydra/launcher=basic"]


def table(name, root=ROOT):
    return read_table(root / RESULTS / f"{name}.csv")


def page(name, root=ROOT):
    return (root / PAGES / f"{name}.md").read_text("utf-8")


@pytest.mark.parametrize("name", STUDIES)
def test_a_page_shows_what_its_published_runs_give(name):
    for block in STUDIES[name].blocks(table(name)).values():
        assert markdown(block) in page(name)


@pytest.mark.parametrize(
    ("name", "rows", "ours", "theirs"),
    [
        ("cliff", "arm == 'sgd_coupled' and `schedule.strength` == 0.004", 1000, 0),
        ("facts", "arm == 'weaker'", 2500, 0),
        ("triggered", "setting == '4 layers'", "triggered", "late"),  # the best fixed window on average
    ],
)
def test_a_page_has_the_mean_of_differences_within_seeds(name, rows, ours, theirs):
    columns = "arm" if name == "triggered" else "schedule.start"
    scores = table(name).query(rows).pivot(index="seed", columns=columns, values="ood_acc")
    assert with_interval(*interval(scores[ours] - scores[theirs], bounds=(-1, 1))[:3]) in page(name)


def test_the_effect_of_the_embeddings_is_their_coefficient_in_a_regression():
    runs = table("fate").query("seed >= 3000")
    large = [runs["arm"].isin(["both_large", f"large_{part}"]) for part in ("embeddings", "matrices")]
    coefficients = np.linalg.lstsq(np.column_stack([*large, np.ones(len(runs))]), runs["ood_acc"])[0]
    effects = STUDIES["fate"].blocks(table("fate"))["effects"].set_index("scaling up")["OOD accuracy"]
    for part, coefficient in zip(["the embeddings", "the matrices"], coefficients, strict=False):
        assert effects[part].startswith(f"{coefficient:.2f} [")


@pytest.mark.parametrize(
    ("accuracies", "step"),
    [([0.1, 0.5, 1.0, 0.2, 1.0], 180), ([0.1, 0.9, 0.9, 1, 1], 100), ([0.1] * 5, np.nan)],
)
def test_the_step_of_the_fit_is_the_first_crossing(accuracies, step):
    curve = pd.DataFrame({"step": range(0, 500, 100), "train_acc": accuracies})
    assert fit_step(curve) == pytest.approx(step, nan_ok=True)


@pytest.mark.extended
def test_a_dry_run_prints_the_cost_and_writes_nothing(root, capsys):
    assert main(["travel", *TINY, "--dry-run", f"--output-dir={root}/it's, here"], root) == 0
    assert " in all, 0 finished" in capsys.readouterr().out
    assert [path.name for path in root.iterdir()] == ["docs"]


@pytest.mark.extended
@pytest.mark.parametrize("name", ["cliff", "triggered", "travel"])
def test_a_study_runs_from_nothing_to_its_page_and_continues_from_its_table(name, root):
    assert main([name, *TINY, f"--output-dir={root}/first"], root) == 0
    text = page(name, root)
    assert text != page(name)
    assert (root / PAGES / "figures" / f"{name}.png").exists() == bool(STUDIES[name].draw)
    assert main([name, *TINY, f"--output-dir={root}/second"], root) == 0
    assert page(name, root) == text
    assert not (root / "second").exists()
    if name == "cliff":
        run = table(name, root).query("arm == 'sgd_coupled_closing' and `schedule.start` == 40").iloc[0]
        weights = load_model(root / "first", run["run_id"], step=140).state_dict()
        matrices = [x for key, x in weights.items() if x.ndim == 2 and key[:4] in ("bloc", "head")]
        assert run["matrix_norm"] ** 2 == pytest.approx(sum(x.square().sum().item() for x in matrices), 1e-4)


@pytest.mark.extended
@pytest.mark.parametrize("best_rate", [10, 3])
def test_interventions_are_judged_only_at_the_doses_in_the_preset(root, monkeypatch, capsys, best_rate):
    best = {"lr": best_rate, "weight_noise": 0.01, "label_noise": 0.3, "norm_cap": 0.1}

    def score(spec):
        if spec.intervention.kind in best:
            return 0.05 + 0.01 * (spec.intervention.strength == best[spec.intervention.kind])
        works = {"coupled": 4e-3, "decoupled": 2, "cautious": 8}[spec.decay.mode]
        return 1.0 if spec.schedule(5000) == works else 0.05

    def results(self, sweep):
        scores = [score(member.spec) for member in sweep.members]
        return settings_frame(sweep).assign(ood_acc=scores, train_acc=1, status="done", chance=0.05)

    monkeypatch.setattr(Lab, "results", results)
    status = main(["interventions", f"--output-dir={root}/outputs"], root)
    if best_rate == 3:
        assert status == 2
        assert "intervention.strength=3" in capsys.readouterr().err
    else:
        rows = STUDIES["interventions"].blocks(table("interventions", root))["answers"].set_index("setting")
        assert len(rows) == 23
        assert rows.loc["`cautious from step 5,000`", "gain"].endswith("**better**")
        assert rows.loc["`muon from step 0`", "gain"].startswith("0.00")
        assert rows.loc["`lr`", "seeds that reason"] == "0 of 24"


@pytest.mark.extended
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "interventions"])
def test_todays_preset_has_the_published_run_ids(name, tmp_path, capsys):
    assert main([name, "--dry-run", f"--output-dir={tmp_path}"]) == 0
    assert capsys.readouterr().out == "The study has no round left.\n"
