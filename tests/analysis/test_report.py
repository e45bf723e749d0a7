import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import export_tensorboard, load_metrics, load_runs, write_report
from cwcc.cli import main
from cwcc.store import Store
from cwcc.store.manifests import write_manifest
from cwcc.store.writer import RunWriter

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def reported(outputs, tmp_path_factory):
    """The real runs and one that failed, with a sweep whose names try to be code."""
    root = shutil.copytree(outputs, tmp_path_factory.mktemp("report") / "outputs")
    shutil.rmtree(root / "sweeps")
    specs = [run.spec for run in Store(root).runs() if run.config["optimizer"]["kind"] == "sgd"]
    failed = replace(specs[0], seed=10, task=replace(specs[0].task, seed=10))
    RunWriter(root, failed).fail("<b>no memory</b>", "")
    write_manifest(root, SCRIPT, f"train {SCRIPT}", [("=1+1", spec) for spec in [*specs, failed]])
    assert main(["report", str(root), "--export", str(root.parent / "export")]) == 0
    return root


@pytest.mark.extended
def test_names_stay_text_in_the_page_and_the_exports(reported):
    page = (reported / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and SCRIPT not in page
    assert "&lt;b&gt;no memory" in page and ">diverged<" in page
    assert str(reported) not in page and "No figure" not in page
    export = reported.parent / "export"
    (sweep,) = export.glob("*/")
    assert all((sweep / name).exists() for name in ("figure.png", "figure.pdf", "summary.tex"))
    for path in (sweep / "summary.csv", export / "runs.csv"):
        assert set(pd.read_csv(path)["arm"].dropna()) == {"'=1+1"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["{tmp}"], "has no runs"),
        (["{tmp}/nowhere"], "does not exist"),
        (["{outputs}", "-o", "{tmp}"], "it is a directory"),
        (["{outputs}", "--export", "{outputs}/format.json/x"], "format.json/x"),
        (["{outputs}", "--tag", "nothing"], "tagged nothing"),
        (["{outputs}", "--reasoning", "50"], "from 0 to 1"),
    ],
)
def test_bad_input_is_one_line(outputs, tmp_path, capsys, words, message):
    assert main(["report", *(word.format(tmp=tmp_path, outputs=outputs) for word in words)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_named_sweep_shows_its_last_round_its_saved_window_and_then_verdicts(copy, monkeypatch):
    monkeypatch.setattr("cwcc.analysis.report.page.rendered", lambda *_, **__: b"drawn")
    specs = [run.spec for run in Store(copy).runs() if run.config["schedule"]["kind"] == "constant"]
    for seeds in (1, 2):
        folder = write_manifest(
            copy, "window_scan", "train", [("constant", s) for s in specs[:seeds]], "mine"
        )
    page = write_report(copy, name="mine").read_text()
    assert page.count('<section id="sweep-') == 1 and "Runs: 2." in page and "No figure" not in page
    order = ["<h2>mine", "During training", "<table>", 'id="claims"']
    assert sorted(order, key=page.index) == order
    (folder / "window.json").write_text(json.dumps([{"text": "opens <here>"}]))
    (folder / "window.png").write_bytes(b"own")
    page = write_report(copy, name="mine").read_text()
    assert "opens &lt;here&gt;" in page and "base64,b3du" in page


@pytest.fixture
def page():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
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
    assert len(widths) == 2 and min(widths) > 300
    assert page.locator("h2").first.inner_text() == SCRIPT

    def shown():
        return page.locator("#runs tbody tr:visible td:first-child").all_inner_texts()

    runs = load_runs(reported).set_index("run_id")
    for column in ("ood_acc", "seed"):
        for ascending in (True, False):
            page.get_by_role("button", name=column).click()
            np.testing.assert_array_equal(
                runs.loc[shown(), column], runs[column].sort_values(ascending=ascending)
            )
    for text, query in {
        "DIVERGED": "status == 'diverged'",
        "seed=1 schedule.start>=20": "seed == 1 and onset >= 20",
        "=1+1": "`optimizer.kind` == 'sgd'",
        "no such thing": "seed < 0",
        "": "seed >= 0",
    }.items():
        page.fill("#filter", text)
        assert sorted(shown()) == sorted(runs.query(query).index), text

    assert not faults
    assert [request for request in requests if not request.startswith("data:")] == [url]


@pytest.mark.extended
def test_tensorboard_reads_the_export(outputs, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    curves = load_metrics(outputs, experiment="window_scan")
    export_tensorboard(curves.query("arm == 'none'"), tmp_path)
    directories = export_tensorboard(curves.replace({"arm": {"none": "../../up"}}), tmp_path)
    assert len(list(tmp_path.rglob("events.*"))) == len(list(tmp_path.glob("*/events.*"))) == 10
    rows = curves[curves["run_id"] == directories[-1].name[-16:]].set_index("step")
    scalars = events.EventAccumulator(str(directories[-1])).Reload().Scalars("ood_loss")
    assert {scalar.step: scalar.value for scalar in scalars} == pytest.approx(rows["ood_loss"].to_dict())
