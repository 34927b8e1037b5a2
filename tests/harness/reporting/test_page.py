"""The HTML report in a browser, on a phone's width and on a desktop's."""

import csv
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest

from cabinbench import leaderboard, render
from stores import COST, NAMES, Results, awkward_store, program

pytestmark = pytest.mark.slow
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
SFS = "sfs[estimator=lda,folds=3,max_features=2]"
KEPT = [f"column {i}" for i in range(45)]


def usual_store(folder):
    nested = {"estimator": {"use": "lda", "ridge": 1.0}, "penalty": "deprecated"}
    stage = {"stage": "selector", "component": "sfs"}
    selected = {
        "parameters": [stage | {"params": nested}],
        "exhibits": [
            stage | {"kind": "columns", "title": "Chosen columns", "names": KEPT},
            stage
            | {"kind": "ranking", "title": "sfs: chosen columns", "names": ["a"], "values": [1]},
        ],
    }
    tuning = {"metric": "macro_f1", "chosen": {}, "trials": []}
    tuned = {"tuning": tuning, "costs": [COST, COST | {"stage": "search", "fit_s": 50.0}]}
    leak = {"check": "subjects", "message": "30 of 30 subjects are on both sides of a split"}
    for lift, design in (0, {}), (0.15, {"protocol": "random", "leaky": True, "audit": [leak]}):
        results = Results(folder, dataset="sim1", **design)
        results.ease[results.subject == 7] = -1
        blanked = ["vehicle", "gaze", "body", "face"]
        results.add(lift + 0.8, classifier="lda", blanked=blanked)
        results.add(lift + 0.65, selector=SFS, record=selected)
        results.add(lift + 0.5, name="study recipe", classifier="lda", scale="none")
        results.add(lift + 0.3, classifier="svm", trials=9, record=tuned)
    return folder


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    found = {}
    for name, write in ("usual", usual_store), ("awkward", awkward_store):
        found[name] = folder = write(tmp_path_factory.mktemp(name))
        (folder / "report.html").write_text(render(folder, format="html"), encoding="utf-8")
    return found


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module", params=[360, 1280])
def tab(browser, request):
    page = browser.new_page(viewport={"width": request.param, "height": 740})
    yield page
    page.close()


@pytest.fixture
def page(tab, stores):
    """The usual report. It must raise no error and fetch nothing."""
    trouble = []

    def complain(what):
        trouble.append(what)

    def check(request):
        if not request.url.startswith(("data:", "blob:")) and "report.html" not in request.url:
            complain(request.url)

    listeners = {"console": complain, "pageerror": complain, "dialog": complain, "request": check}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.goto((stores["usual"] / "report.html").as_uri())
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not trouble


def ranks(page):
    return [text.rstrip("*") for text in page.locator("#table-1 td.rank:visible").all_inner_texts()]


def open_row(page, number):
    page.locator("#table-1 tr.opens").nth(number).press("Enter")
    return page.locator("dialog")


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text("utf-8")


def wait_until_closed(page):
    page.wait_for_function("() => !dialog.open && !location.hash.includes('row=')")


def test_the_filter_goes_by_the_axes_values_and_is_kept_in_the_address(page):
    for words, expected in {
        "sim1": "1234",
        "sfs": "2",
        "selector=lda": "",
        "scale=none": "3",
        "logis": "2",
        "study lda": "3",
        "LDA": "13",
    }.items():
        page.fill("#filter", words)
        assert ranks(page) == list(expected), words
    for plot in page.locator("#table-1 svg").all():
        assert "#1" in plot.text_content() and "#2" not in plot.text_content()
    assert "sfs" not in page.locator(".leak svg").text_content()
    page.select_option("select[name=scale]", "zscore")
    page.reload()
    assert (ranks(page), page.input_value("#filter")) == (["1"], "LDA")
    page.get_by_role("button", name="Clear").click()
    assert ranks(page) == list("1234") and "LDA" not in page.url


def test_typing_does_not_scroll_the_page(page):
    page.focus("#filter")
    page.evaluate("scrollTo(0, 600)")
    page.keyboard.type("sim1")
    assert page.evaluate("scrollY") == 600


def test_a_rows_details(page):
    opened = open_row(page, 1)
    drivers = opened.locator(".drivers")
    assert drivers.locator("tbody tr").count() == 30
    assert drivers.locator("td").first.inner_text() == "driver 7"
    drivers.get_by_role("button", name="driver", exact=True).press("Enter")
    names = drivers.locator("td:first-child").all_inner_texts()
    assert names == [f"driver {i}" for i in range(30)]
    assert len(saved(page, drivers.get_by_role("button", name="CSV")).splitlines()) == 31
    text = opened.text_content()
    assert all(name in text for name in KEPT)
    assert "sfs[estimator=lda[ridge=1]]" in text and "deprecated" not in text
    titles = opened.locator("figcaption").all_inner_texts()
    assert len({title.lower() for title in titles}) == len(titles) == 4
    zero = {"kind": "DriverChart", "title": "", "note": "", "names": ["a"], "values": [0]}
    assert page.evaluate("(c) => +figure(c, '').querySelector('rect').getAttribute('height')", zero)


def test_a_tuned_row_pays_for_its_search(page):
    dots = page.locator("#table-1 figure").last.locator("circle")
    places = {dot.text_content()[:2]: float(dot.get_attribute("cx")) for dot in dots.all()}
    assert places["#4"] > places["#1"]
    assert "50.0" in open_row(page, 3).inner_text()


def test_every_cell_is_on_the_screen_and_none_covers_another(page):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    boxes = page.locator("#table-1 td:visible").evaluate_all(
        "(cells) => cells.map((cell) => cell.getBoundingClientRect().toJSON())"
    )
    for i, a in enumerate(boxes):
        assert 0 <= a["left"] < a["right"] <= width
        for b in boxes[:i]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert across < 1 or min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) < 1


def test_printing_loses_no_column(page, tmp_path):
    cells = page.locator("#table-1 td.n").all_text_contents()
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output([program("pdftotext"), tmp_path / "report.pdf", "-"], text=True)
    assert all(cell in text for cell in [*cells, "without face", "peak MB"])


def test_the_dialog_closes_only_on_purpose_and_back_stays_in_the_report(page):
    opened, start = page.locator("dialog"), page.url
    page.locator("#table-1 td.rank").first.dblclick()
    assert opened.is_visible()
    for press, release in ((180, 300), (2, 300)), ((2, 300), (180, 300)):
        page.mouse.move(*press)
        page.mouse.down()
        page.mouse.move(*release)
        page.mouse.up()
        assert opened.is_visible()
    page.mouse.click(2, 300)
    wait_until_closed(page)
    open_row(page, 0)
    page.go_back()
    wait_until_closed(page)
    assert page.url == start
    page.go_forward()
    page.reload()
    assert opened.locator("h2").inner_text() == "lda"
    page.keyboard.press("Escape")
    wait_until_closed(page)


def test_tables_and_figures_can_be_saved_with_their_marks(page, stores):
    assert page.locator(".save").count() == page.locator("main table").count()
    leaky, heading = page.locator("#table-2"), "sim1, protocol random (leaky)"
    lines = list(csv.DictReader(saved(page, leaky.get_by_text("CSV")).splitlines()))
    scores = leaderboard(stores["usual"]).query("leaky")["macro_f1"]
    assert [(line["table"], line["macro-F1"]) for line in lines] == [
        (heading, f"{score:.3f}") for score in scores
    ]
    assert rf"\caption{{{heading}" in saved(page, leaky.get_by_text("LaTeX"))
    buttons = page.locator("#table-2, .leak").get_by_role("button", name="SVG").all()
    files = [saved(page, button) for button in buttons]
    leaky.locator("tr.opens").first.press("Enter")
    files += [
        saved(page, b) for b in page.locator("dialog").get_by_role("button", name="SVG").all()
    ]
    assert len(files) == 5
    for file in files:
        text = " ".join(ET.fromstring(file).itertext())
        assert "sim1" in text and "(leaky)" in text


def test_the_leak_card_gives_its_reason_and_leads_to_the_audit(page, stores):
    gap = leaderboard(stores["usual"]).query("leaky")["leak_gap"].iloc[0]
    assert page.inner_text(".leak .gap b") == f"{gap:.2f}"
    assert "the same drivers are in training and in the test" in page.inner_text(".leak")
    page.get_by_role("link", name="See the audit").click()
    finding = page.get_by_text("30 of 30 subjects are on both sides").bounding_box()
    assert 50 < finding["y"] < 740


def test_awkward_names_stay_text_and_sort_and_filter(page, stores):
    page.goto((stores["awkward"] / "report.html").as_uri())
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
    assert NAMES[0] in opened.locator("svg").first.text_content()
    assert not re.search("NaN|undefined|object|Infinity", opened.inner_html())
    ET.fromstring(saved(page, opened.get_by_role("button", name="SVG").nth(2)))
    page.get_by_role("button", name="Close").click()
    wait_until_closed(page)

    page.fill("#filter", "failed")
    table.locator("tr.opens:visible").press("Enter")
    assert "no memory" in opened.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
