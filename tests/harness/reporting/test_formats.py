import csv
import io
import re
import subprocess
from html import unescape

import pytest
from markdown_it import MarkdownIt

from cabinbench.reporting.boards import FORMATS, render
from cabinbench.store.folder import Store
from stores import NAMES, Results, awkward_store, program

EXTRAS = ["recall", "cost", "robustness", "log_loss", "macro_precision", "id"]
LONG = "mi[k=30]+sffs[max_features=12,estimator=lssvm[C=10]]"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_store(tmp_path_factory.mktemp("awkward"))


@pytest.mark.parametrize("format", ["table", "md", "csv", "latex", "html"])
def test_every_format_says_what_limits_a_score(tmp_path, format):
    finding = {"check": "overlap", "message": "windows overlap"}
    giveaway = {"audit": [{"check": "giveaway", "message": "one column tells all"}]}
    Results(tmp_path, leaky=True, simulated=True, audit=[finding]).add(0.5, record=giveaway)
    other = Results(tmp_path, dataset="other", leaky=None, shuffled=True)
    other.add(0.5, access="transductive", record={"notes": ["approximated"]})
    other.add(0.5, classifier="svm", failing=[0])
    other.announce(dataset="lost", error="no such file")
    text = render(tmp_path, format=format, width=200)
    for said in [
        *("leaky", "simulated", "unverified", "shuffled", "transductive", "weighted"),
        *("windows overlap", "one column tells all", "approximated", "no memory", "no such file"),
    ]:
        assert said in text


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_store(tmp_path, format):
    Store.create(tmp_path)
    empty = {"csv": "", "json": "[]", "latex": "booktabs"}.get(format, "No results yet")
    assert empty in render(tmp_path, format=format)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_terminal_table_fits_and_loses_no_score(tmp_path, width):
    results = Results(tmp_path)
    for selector in "none", LONG:
        for fusion in "concat", "stacking[base=forest]":
            results.add(0.5, selector=selector, fusion=fusion, blanked=["gaze", "vehicle"])
    fitted, wide = (render(tmp_path, metrics=EXTRAS, width=w) for w in (width, 999))
    assert max(map(len, fitted.splitlines())) <= width
    assert sorted(re.findall(r"\d\.\d+", fitted)) == sorted(re.findall(r"\d\.\d+", wide))


def test_the_terminal_gets_no_control_characters(awkward):
    assert "\x1b" not in render(awkward)


def test_names_stay_text_in_markdown(awkward):
    page = MarkdownIt().enable("table").render(render(awkward, format="md", metrics=EXTRAS))
    assert set(NAMES) <= set(map(unescape, re.findall(r"<td[^>]*>([^<]*)</td>", page)))
    assert not re.search("<(script|em|a) ?", page)


def test_names_stay_text_in_csv(awkward):
    rows = list(csv.DictReader(io.StringIO(render(awkward, format="csv", metrics=EXTRAS))))
    assert {row["classifier"] for row in rows} == {*NAMES, "'=1+1", "broken"} - {"=1+1"}
    assert float(rows[0]["macro_f1_ci_low"]) < float(rows[0]["macro_f1"])


@pytest.mark.slow
def test_latex_compiles_fits_the_page_and_keeps_names(awkward, tmp_path):
    pdflatex, pdftotext = program("pdflatex"), program("pdftotext")
    many = Results(tmp_path / "many")
    for i in range(50):
        many.add(0.5, classifier=f"knn[k={i // 2}]", selector=LONG if i % 2 else "none")
    body = render(awkward, tmp_path / "many", format="latex", metrics=["cost", "recall"])
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}} {body}"
    (tmp_path / "paper.tex").write_text(document + r"\end{document}", encoding="utf-8")
    log = subprocess.check_output([pdflatex, "-halt-on-error", "paper"], cwd=tmp_path, input=b"")
    assert b"Overfull" not in log and b"too large" not in log
    text = subprocess.check_output([pdftotext, "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(part in text for part in ("<script>", "=1+1", "a|b", "50%", r"\input{x}"))


def test_a_name_stands_for_what_its_rows_share_and_is_spelled_out_once(tmp_path):
    results = Results(tmp_path)
    results.add(0.9, name="searched", selector=LONG, classifier="lssvm")
    results.add(0.7, name="searched", selector=LONG, classifier="knn")
    results.add(0.5, name="plain", scale="minmax")
    results.add(0.1, fusion="late")
    text = render(tmp_path, format="md").split("###")[1]
    cells = [[c.strip() for c in line.split("|")[2:5]] for line in text.splitlines() if "|" in line]
    assert cells[:1] + cells[2:] == [
        ["name", "fusion", "classifier"],
        ["searched", "", "lssvm"],
        ["searched", "", "knn"],
        ["plain", "", ""],
        ["", "late", "logistic"],
    ]
    assert text.count(LONG) == 1
    assert f"- searched: selector {LONG}\n- plain: scale minmax; classifier logistic\n" in text
