import csv
import shutil
from dataclasses import replace

import pytest

from cwcc.analysis import load_metrics, load_runs, write_report
from cwcc.cli import main
from cwcc.store import Store
from cwcc.store.manifests import write_manifest
from cwcc.store.writer import RunWriter

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def reported(outputs, tmp_path_factory):
    """The real runs and one that failed, with a sweep whose names try to be code."""
    root = shutil.copytree(outputs, tmp_path_factory.mktemp("report") / "outputs")
    path = next((root / "sweeps").glob("sweep-*")) / "manifest.json"
    shutil.rmtree(path.parent)
    specs = [run.spec for run in Store(root).runs() if run.config["optimizer"]["kind"] == "sgd"]
    failed = replace(specs[0], seed=10, task=replace(specs[0].task, seed=10))
    RunWriter(root, failed).fail("<b>no memory</b>", "")
    write_manifest(root, SCRIPT, f"train {SCRIPT}", [("=1+1", spec) for spec in [*specs, failed]])
    shutil.rmtree(next((root / "sweeps").glob("window_scan-*")))
    assert main(["report", str(root), "--export", str(root.parent / "export")]) == 0
    return root


def test_names_stay_text_in_the_page_and_the_exports(reported):
    page = (reported / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and SCRIPT not in page
    assert "failed: &lt;b&gt;no memory" in page and page.count("diverged by step") == 2
    assert str(reported) not in page and "No figure" not in page
    export = reported.parent / "export"
    (sweep,) = export.glob("*/")
    assert {"figure.png", "figure.pdf", "summary.csv", "summary.tex"} <= {
        path.name for path in sweep.iterdir()
    }
    for path in (sweep / "summary.csv", export / "runs.csv"):
        assert {row["arm"] for row in csv.DictReader(path.read_text().splitlines())} - {""} == {"'=1+1"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["{tmp}"], "has no runs"),
        (["{tmp}/nowhere"], "does not exist"),
        (["{outputs}", "-o", "{tmp}"], "it is a directory"),
        (["{outputs}", "--export", "{outputs}/format.json/x"], "is not a directory"),
        (["{outputs}", "--tag", "nothing"], "no sweep with the tag 'nothing'"),
        (["{outputs}", "--reasoning", "50"], "from 0 to 1"),
    ],
)
def test_bad_input_is_one_line(outputs, tmp_path, capsys, words, message):
    assert main(["report", *(word.format(tmp=tmp_path, outputs=outputs) for word in words)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_named_sweep_shows_its_last_round_and_verdicts_come_after_it(copy):
    specs = [run.spec for run in Store(copy).runs() if run.config["schedule"]["kind"] == "constant"]
    for seeds in (1, 2):
        write_manifest(copy, "window_scan", "train", [("constant", spec) for spec in specs[:seeds]], "mine")
    page = write_report(copy, name="mine").read_text()
    assert page.count('<section id="sweep-') == 1 and "Runs: 2." in page and "No figure" not in page
    order = ['alt="Results: mine', "Averaged over 2 seeds", 'alt="During training', "<table>", 'id="claims"']
    assert sorted(order, key=page.index) == order


@pytest.fixture
def page():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--disable-gpu"])
        yield browser.new_page()
        browser.close()


@pytest.mark.extended
def test_the_page_works_offline_in_a_browser(reported, page):
    url, requests, faults = (reported / "report.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto(url)

    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 3 and min(widths) > 300
    assert page.locator("h2").first.inner_text() == SCRIPT

    def shown():
        return page.locator("#runs tbody tr:visible td:first-child").all_inner_texts()

    runs = load_runs(reported).set_index("run_id")
    for column in ("ood_acc", "seed"):
        for ascending in (True, False):
            page.get_by_role("button", name=column).click()
            assert sorted(shown()) == sorted(runs.index)
            values = runs.loc[shown(), column]
            assert values.reset_index(drop=True).equals(
                values.sort_values(ascending=ascending, ignore_index=True)
            )
    filters = {
        "DIVERGED": runs["status"] == "diverged",
        "seed=1 schedule.start>=20": (runs["seed"] == 1) & (runs["schedule.start"] >= 20),
        "=1+1": runs["optimizer.kind"] == "sgd",
        "no such thing": runs["seed"] < 0,
        "": runs["seed"] >= 0,
    }
    for text, expected in filters.items():
        page.fill("#filter", text)
        assert sorted(shown()) == sorted(runs.index[expected]), text

    assert not faults
    assert [request for request in requests if not request.startswith("data:")] == [url]


@pytest.mark.extended
def test_tensorboard_reads_the_export(outputs, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from cwcc.analysis import export_tensorboard

    curves = load_metrics(outputs, experiment="window_scan")
    export_tensorboard(curves[curves["arm"] == "none"], tmp_path)
    directories = export_tensorboard(curves.replace({"arm": {"none": "../../up"}}), tmp_path)
    assert {path.parent for path in directories} == {tmp_path}
    assert len(list(tmp_path.rglob("events.*"))) == 10
    rows = curves[curves["run_id"] == directories[-1].name[-16:]]
    scalars = events.EventAccumulator(str(directories[-1])).Reload().Scalars("ood_loss")
    assert [scalar.step for scalar in scalars] == rows["step"].tolist()
    assert [scalar.value for scalar in scalars] == pytest.approx(rows["ood_loss"].tolist())
