"""The page in Chromium, without a network."""

import csv
import shutil

import pytest
from report.report_support import HOSTILE_NAME, write_results, write_sweep

from aminoaseed import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="`chromium` is not on the path; .ci/run installs Debian's"),
]
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

LAPTOP = {"width": 1280, "height": 720}
PHONE = {"width": 390, "height": 800}
VALUES = {"leader": 0.9, "compact": 0.8, "compact:geometry": 0.78, HOSTILE_NAME: 0.7, "constant": float("nan")}
TESTS = {
    ("leader", "compact"): (0.05, 0.15),
    ("leader", "compact:geometry"): (0.06, 0.18),
    ("compact:geometry", "compact"): (-0.05, 0.01),
}


@pytest.fixture(scope="module")
def browser_page():
    errors = []

    def record_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    with playwright.sync_playwright() as driver:
        # Without a GPU, WebGL needs the software renderer.
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(offline=True, viewport=LAPTOP)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", record_dialog)
        page.on("request", lambda request: request.url.startswith(("http", "ws")) and errors.append(request.url))
        yield page, errors


@pytest.fixture(scope="module")
def page_urls(tmp_path_factory, results, run):
    directory = tmp_path_factory.mktemp("browser")
    trials = [({"probe.learning_rates": [rate]}, {"validation/loss": 1 / rate}) for rate in (0.1, 0.001)]
    write_report([results, run, write_sweep(directory / "sweep", trials)], directory / "complete.html")
    write_report(write_results(directory / "scores", VALUES, TESTS), directory / "scores.html")
    return {path.stem: path.as_uri() for path in directory.glob("*.html")}


@pytest.fixture
def open_page(browser_page, page_urls):
    """Return a function that shows a page without a filter. A loaded page is reused, because loading is slow."""
    page, errors = browser_page

    def open_by_name(name, viewport=LAPTOP):
        page.set_viewport_size(viewport)
        if page.url != page_urls[name]:
            page.goto(page_urls[name])
        page.fill("#filter", "")
        return page

    yield open_by_name
    assert errors == []


def wait_until_drawn(page, panel_id):
    panel = page.locator(f"#{panel_id}")
    panel.scroll_into_view_if_needed()
    page.wait_for_selector(f"#{panel_id}[data-drawn]")
    return panel


def download_file(panel, button_name):
    with panel.page.expect_download() as download:
        panel.get_by_role("button", name=button_name).click()
    return download.value.path().read_bytes()


def download_rows(panel):
    return list(csv.DictReader(download_file(panel, "CSV").decode().splitlines()))


def get_visible_names(page, panel_id="leaderboard"):
    return page.locator(f"#{panel_id} tr:visible td:first-child").all_text_contents()


def test_comparison_uses_best_visible_row(open_page):
    page = open_page("scores")
    tasks = wait_until_drawn(page, "tasks")
    expect(tasks.locator("th.difference:visible")).to_contain_text("Difference from leader")
    assert tasks.locator(".verdict:visible").all_text_contents() == ["significant", "significant", "not tested"]
    expect(page.locator("#leaderboard .best")).to_contain_text(["90.0"])
    expect(page.locator("#leaderboard .tie")).to_have_count(0)

    page.fill("#filter", "compact*")
    expect(tasks.locator("th.difference:visible")).to_contain_text("Difference from compact")
    expected_texts = ["reference", "\N{MINUS SIGN}2.0 pointstie: not significant\N{MINUS SIGN}5.0 to +1.0"]
    assert tasks.locator("td.difference:visible").all_text_contents() == expected_texts
    expect(page.locator("#leaderboard .tie:visible")).to_contain_text(["80.0", "78.0"])
    expect(tasks.locator(".ytick")).to_have_count(2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Compact", ["compact"]),
        ("compact*", ["compact", "compact:geometry"]),
        (" geom, leader,", ["leader", "compact:geometry"]),
    ],
)
def test_filter_selects_names(text, expected, open_page):
    page = open_page("scores")
    page.fill("#filter", text)
    assert get_visible_names(page) == expected


def test_filter_without_match_shows_everything_and_explains(open_page):
    page = open_page("scores")
    page.fill("#filter", "unknown")
    assert get_visible_names(page) == list(VALUES)
    expect(page.locator("#filter-status")).to_contain_text("No name matches")


def test_verdict_fits_phone(open_page):
    page = open_page("scores", PHONE)
    page.fill("#filter", "compact*")
    tasks = wait_until_drawn(page, "tasks")
    container = tasks.locator(".scroll:visible").bounding_box()
    verdict = tasks.locator(".verdict:visible").bounding_box()
    assert verdict["x"] + verdict["width"] <= container["x"] + container["width"]


def test_names_stay_text_in_figures_and_downloads(open_page):
    tasks = wait_until_drawn(open_page("scores"), "tasks")
    assert HOSTILE_NAME in tasks.locator(".ytick text").all_text_contents()
    assert download_rows(tasks)[3]["Tokenizer"] == f"'{HOSTILE_NAME}"
    assert b"AUROC" in download_file(tasks, "SVG")
    assert download_file(tasks, "PNG").startswith(b"\x89PNG")


def test_csv_follows_sort_and_filter(open_page):
    page = open_page("scores")
    tasks = wait_until_drawn(page, "tasks")
    page.fill("#filter", "compact*, constant")
    for _ in range(2):
        tasks.get_by_role("button", name="AUROC").click()
    rows = download_rows(tasks)
    assert [row["Tokenizer"] for row in rows] == ["compact:geometry", "compact", "constant"]
    assert (rows[0]["AUROC"], rows[0]["AUROC low"], rows[2]["AUROC"]) == ("0.78", "0.73", "")
    suffixes = ("", " low", " high", " significance")
    differences = [rows[0][f"Difference from compact{suffix}"] for suffix in suffixes]
    assert differences == ["-0.02", "-0.05", "0.01", "tie: not significant"]


def test_back_restores_filter_in_tables_and_figures(open_page):
    page = open_page("scores")
    page.fill("#filter", "compact")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("compact")
    assert get_visible_names(page) == ["compact"]
    expect(wait_until_drawn(page, "tasks").locator(".ytick")).to_have_count(1)


def test_3d_panels_show_same_tokenizer(open_page):
    page = open_page("complete")
    panel = wait_until_drawn(page, "structure-tokens")
    get_labels = "plot => plot.data[1].hovertext"
    previous_labels = panel.locator(".plot").evaluate(get_labels)
    menus = page.locator("#structures select")

    panel.locator("select").select_option("3di")
    assert [menu.input_value() for menu in menus.all()] == ["3di"] * 4
    assert wait_until_drawn(page, "structure-tokens").locator(".plot").evaluate(get_labels) != previous_labels
    expect(page.locator("#structure-reconstruction .plot")).to_be_hidden()
    page.fill("#filter", "trained")
    assert [menu.input_value() for menu in menus.all()] == ["trained"] * 4


def test_every_figure_draws_and_fits_phone(open_page):
    page = open_page("complete", PHONE)
    panel_ids = page.locator(".panel:has(.plot)").evaluate_all("panels => panels.map(panel => panel.id)")
    assert len(panel_ids) == 15
    for panel_id in panel_ids:
        assert wait_until_drawn(page, panel_id).locator(".point, .js-line, canvas").count() > 0, panel_id
    page.wait_for_function("() => document.documentElement.scrollWidth === 390")
    image_url = page.evaluate("figureImage('training-curves', {view: 'Training loss', format: 'svg'})")
    assert "Training%20loss" in image_url
