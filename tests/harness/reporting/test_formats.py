import csv
import io
import os
import pickle
import re
import subprocess
import sys
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from cabinbench.reporting.boards import FORMATS, leaderboard, render
from cabinbench.store.folder import Store
from stores import NAMES, Results, awkward_store, made_from, program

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


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_shows_stale_rows_mixed_versions_and_causal_rows(tmp_path, format):
    results = Results(tmp_path)
    for classifier, numpy in ("svm", "2.0.1"), ("knn", "2.4.6"):
        versions = {"numpy": numpy, "scipy": "1.17.9"}
        results.add(0.5, classifier=classifier, about={"provenance": {"versions": versions}})
    results.add(0.9, classifier="tree", about=made_from("tree"))
    results.add(0.9, classifier="rnn", record={"access": "causal"})
    results.outdate("tree")
    text = render(tmp_path, format=format, width=200).partition('<script id="details"')[0]
    for said in "stale", "the code of tree has changed", "numpy 2.0.1", "numpy 2.4.6", "causal":
        assert said in text
    assert "1.17.9" not in text
    board = leaderboard(tmp_path).set_index("classifier")
    assert board["rank"].dropna().sort_values().tolist() == [1, 1, 2]
    assert board.loc["rnn", ["access", "rank"]].tolist() == ["causal", 1]


@pytest.mark.parametrize("format", ["table", "md", "latex", "html"])
def test_a_finding_is_shown_once(tmp_path, format):
    shortcut, empty, outlier = (
        {"check": check, "message": f"found by {check}"}
        for check in ("shortcut", "empty", "outlier")
    )
    results = Results(tmp_path, audit=[shortcut, empty])
    results.add(0.5, record={"audit": [empty, outlier]})
    results.add(0.5, classifier="svm", record={"audit": [outlier]})
    results.add(0.5, adapter="per_subject", access="transductive")
    Results(tmp_path, split_seed=1).add(0.5)
    text = render(tmp_path, format=format, width=200).partition('<script id="details"')[0]
    assert [text.count(found["message"]) for found in (shortcut, empty, outlier)] == [1, 1, 1]
    assert "see the inductive rows" in text
    assert leaderboard(tmp_path)["audit"].map(len).max() == 3


@pytest.mark.parametrize(
    "skills, subjects, sentence, stars",
    [
        ((0.8, 0.3, 0.2), 30, r"a beats b by 0\.\d{3} macro-F1 \(95% interval \+.*\)\.", 0),
        ((0.5, 0.5, 0.1), 30, r"[ab] leads [ab] by .*, which may be chance\.", 2),
        ((2, 2), 30, r"a and b have the same macro-F1\.", 2),
        ((0.8, 0.3), 5, r"a leads b by .*, on too few subjects to test it\.", 0),
    ],
)
def test_a_table_ends_by_saying_whether_its_leader_wins(
    tmp_path, skills, subjects, sentence, stars
):
    results = Results(tmp_path, subjects=subjects)
    for name, skill in zip("abc", skills):
        results.add(skill, classifier=name)
    text = render(tmp_path, width=200)
    assert re.fullmatch(sentence, text.splitlines()[-1])
    assert len(re.findall(r"^\d\*", text, re.MULTILINE)) == stars
    assert ("cannot be told from the leader" in text) == bool(stars)


@pytest.mark.parametrize(
    "datasets, titles",
    [
        (["table[label=y,path=/home/me/drives.csv,subject=who]"], ["table drives.csv"]),
        ([r'table[label=y,path="C:\\my, data\\drives.csv"]'], ["table drives.csv"]),
        (["advitam[task=road]", "sim1"], ["advitam[task=road]", "sim1"]),
        (
            ["table[label=y,path=/home/a/x.csv]", "table[label=z,path=/home/a/x.csv]"],
            ["table x.csv [label=y]", "table x.csv [label=z]"],
        ),
        (
            ["table[path=/home/a/x.csv]", "table[path=/home/b/x.csv]"],
            ["table x.csv [path=a/x.csv]", "table x.csv [path=b/x.csv]"],
        ),
    ],
)
def test_titles_are_short_and_hold_no_local_path(tmp_path, datasets, titles):
    for dataset in datasets:
        Results(tmp_path, dataset=dataset).add(0.5)
    assert list(leaderboard(tmp_path)["dataset_name"]) == titles
    assert not re.search("home|C:", render(tmp_path, format="latex"))


def test_a_datasets_name_is_its_title(tmp_path):
    Results(tmp_path, dataset="table[path=x.csv]", name="Our drives").add(0.5)
    assert r"\caption{Our drives, protocol subject." in render(tmp_path, format="latex")


def test_redirected_output_is_utf8_whatever_the_code_page(awkward):
    command = [sys.executable, "-m", "cabinbench", "leaderboard", awkward, "--format", "html"]
    page = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "驾驶" in page.decode()


def test_a_notebook_shows_the_tables_until_the_frame_is_changed(awkward):
    board = leaderboard(awkward)
    shown = board._repr_html_()
    assert "Leaky: these scores" in shown and f"{board['macro_f1'][0]:.3f}" in shown
    assert "<script" not in shown
    assert type(board.head()) is pd.DataFrame
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(board)), board)
    board["mine"] = 1
    assert "<th>mine</th>" in board._repr_html_()
