import json
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest

import cabinbench
from cabinbench.reporting.boards import figures, leaderboard, render
from cabinbench.reporting.render.exhibits import command, exhibits
from cabinbench.reporting.statistics.ranking import rank
from stores import NAMES, Results, awkward_store, program

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_store(tmp_path_factory.mktemp("awkward"))


def test_exhibits_bring_the_folds_together(tmp_path):
    results = Results(tmp_path, folds=2)
    for fold, (names, values) in enumerate([(["a", "b"], [1, 4]), (["a"], [2])]):
        about = {"stage": "select", "component": "mi", "title": "T", "names": names}
        shown = [about | {"kind": "ranking", "values": values}, about | {"kind": "columns"}]
        stored = results.add(0.5, unfinished=[1 - fold], record={"exhibits": shown})
    (table,) = rank([tmp_path], (), None).tables
    matrix, drivers, ranking, chosen = exhibits(table, table.rows[0])
    predictions = pd.read_parquet(results.store.predictions(stored))
    crossed = pd.crosstab(predictions.true, predictions.predicted)
    right = (predictions.true == predictions.predicted).groupby(predictions.subject).mean()
    np.testing.assert_array_equal(matrix["counts"], crossed.loc[matrix["names"], matrix["names"]])
    assert dict(zip(drivers["names"], drivers["values"])) == right.to_dict()
    assert (ranking["names"], ranking["values"]) == (["b", "a"], [2, 1.5])
    assert (chosen["names"], chosen["values"]) == (["a", "b"], [1, 0.5])


@pytest.mark.slow
def test_a_rows_command_reproduces_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=120)
    data = pd.DataFrame({"x": x, "y": np.sin(9 * x) + x > 0, "who": np.arange(120) // 10})
    data.to_csv("my data.csv", index=False)
    matrix = {
        "dataset": {"use": "table", "path": "my data.csv", "label": "y", "subject": "who"},
        **{"classifier": "logistic", "scale": "none", "seed": [1, 2], "folds": 2},
        **{"sampler": "grid", "space": {"logistic": {"C": [0.01, 5.0]}}},
    }
    first = cabinbench.run(matrix, out="first", jobs=0)
    script = command(rank(["first"], (), None).tables[0].rows[0])
    program = f'cabinbench() {{ "{sys.executable}" -m cabinbench "$@" --jobs 0; }}\n'
    subprocess.run(["sh", "-c", program + script], check=True, env=os.environ)
    same = ["id", "seed", "table", "macro_f1"]
    pd.testing.assert_frame_equal(leaderboard("runs/again")[same], first[same])


@pytest.mark.slow
def test_figures_are_valid_files_that_carry_their_flags(awkward, tmp_path):
    paths = figures(awkward, output=tmp_path / "svg")
    texts = [" ".join(ET.parse(path).getroot().itertext()) for path in paths]
    assert len(paths) == 1 + 2 * 8 and all(path.parent == tmp_path / "svg" for path in paths)
    assert all(name in texts[1] for name in NAMES)
    assert all("(leaky)" in text for text in texts[-8:])
    Results(tmp_path / "plain").add(0.5)
    pdfs = figures(tmp_path / "plain", output=tmp_path / "pdf", format="pdf")
    assert [path.read_bytes()[:4] for path in pdfs] == [b"%PDF"] * 4


def test_figures_refuse_an_unknown_format_or_row(awkward, tmp_path):
    with pytest.raises(cabinbench.InputError, match="figure format"):
        figures(awkward, output=tmp_path, format="bmp")
    with pytest.raises(cabinbench.InputError, match="finished row 'nope'"):
        figures(awkward, output=tmp_path, rows=["nope"])


@pytest.mark.slow
def test_the_report_in_a_browser(awkward, tmp_path):
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    path = tmp_path / "report.html"
    path.write_text(render(awkward, format="html"), encoding="utf-8")
    best = next(row for row in json.loads(render(awkward, format="json")) if row["leaky"])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        trouble, requests = [], []
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.inner_text("main > :first-child .gap b") == f"{best['leak_gap']:.2f}"
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")

        table = page.locator("#table-1")
        names, scores = table.locator("td.name:visible"), table.locator("td.main")
        assert set(names.all_inner_texts()) == {*NAMES, "broken"}
        *ranked, failed = scores.all_inner_texts()
        for descending in True, False:
            table.get_by_role("button", name="macro-F1").click()
            assert scores.all_inner_texts() == [*sorted(ranked, reverse=descending), failed]

        page.fill("#filter", "A|B")
        assert names.all_inner_texts() == ["a|b"]
        names.click()
        opened = page.locator("dialog")
        assert opened.locator("figure").count() == 6
        assert "--classifier 'a|b'" in opened.locator(".command").inner_text()
        assert NAMES[0] in opened.locator(".matrix").inner_text()
        assert not re.search("NaN|undefined|object", opened.inner_html())
        page.get_by_role("button", name="Close").click()

        page.fill("#filter", "failed")
        table.locator("tr[data-row]:visible").press("Enter")
        assert "no memory" in opened.inner_text()
        page.keyboard.press("Escape")
        assert not opened.is_visible()

        page.fill("#filter", "")
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not trouble
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
