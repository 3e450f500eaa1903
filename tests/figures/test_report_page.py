"""The pages, opened from a file in headless Chromium."""

import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import figures
from dynamics import formula_game, load
from figures.page import format_value
from paper_repro import page as reproduction_page
from paper_repro import reproduce
from verification import check

PHONE, DESKTOP = 360, 1280
MARKUP = "<script>document.title='ran'</script><img src=x> $a_b$ & {{ 1 + 1 }}"


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one from `playwright install chromium`."""
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        if not program and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def passing_report(tmp_path_factory):
    report = check(load("three-arm"), seed=7)
    return figures.write_report(report, tmp_path_factory.mktemp("sound"), "fwsp check three-arm")


def open_page(browser, file, width):
    """Fails if the page asks for any other file, or logs an error."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(file.as_uri())
    assert (requests, messages) == ([file.as_uri()], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_report_is_self_contained_and_starts_with_its_verdicts(
    browser, passing_report, width, tmp_path
):
    page = open_page(browser, tmp_path.joinpath(shutil.copy(passing_report, tmp_path)), width)
    summary = page.locator("#summary")
    verdicts = summary.locator(".verdict").all_inner_texts()
    assert verdicts == ["proved"] * 2 + ["holds"] * 4 + ["proved"]
    assert summary.bounding_box()["y"] < 400
    for link in summary.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [975] * 4
    claim, evidence = (
        page.locator(f"#lyapunov {part}").bounding_box() for part in (".claim", "img")
    )
    assert (evidence["x"] >= claim["x"] + claim["width"]) == (width == DESKTOP)
    above, below = (row.bounding_box() for row in page.locator("#lyapunov mfrac > *").all())
    assert above["y"] + above["height"] <= below["y"]
    footer = page.locator("footer dd").all_inner_texts()
    assert footer[:2] == ["fwsp check three-arm", "7"]
    assert f"numba {version('numba')}" in footer[2]


@pytest.fixture(scope="module")
def reproduction_file(tmp_path_factory):
    result = reproduce(["strict-order", "three-arm-path", "nash-equilibrium"], seed=3)
    return reproduction_page.write_reproduction(
        result, tmp_path_factory.mktemp("reproduced"), "fwsp reproduce"
    )


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_reproduction_shows_each_claim_with_its_values(browser, reproduction_file, width):
    page = open_page(browser, reproduction_file, width)
    rows = page.locator(".folded > summary")
    assert [" ".join(text.split()) for text in rows.all_inner_texts()] == [
        "holds Both players reach the equilibrium",
        "holds The flow has a closed form",
        "corrected A strict inequality has one exception",
    ]
    assert rows.locator("[data-verdict]").count() == 2  # An erratum has no tick.
    assert not page.locator("#strict-order").is_visible()
    for row in rows.all():
        row.click()
    written = "D(p, 2) < D(p, 3) for all p"
    assert page.locator("#strict-order").get_by_text(written).is_visible()
    sentence = page.locator("#three-arm-path .formula p").first.bounding_box()
    assert sentence["x"] + sentence["width"] <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [975] * 2
    game = page.locator("#nash-equilibrium dt", has_text="gaussian-pareto")
    assert not game.is_visible()
    page.click("#nash-equilibrium summary")
    assert game.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("footer dd").all_inner_texts()[:3] == ["fwsp reproduce", "3", "default"]


def test_each_figure_of_the_report_has_its_own_files(passing_report):
    names = ("lyapunov", "flow", "game-value", "tracking")
    expected = {f"{name}.{kind}" for name in names for kind in ("pdf", "png", "csv")}
    assert {file.name for file in (passing_report.parent / "figures").glob("[!.]*")} == expected


def test_a_refutation_shows_its_witness_in_full_and_cites_no_theorem(browser, tmp_path):
    report = check(formula_game(["p1 + p2", "p1^2 + p2^2/2"], 2))
    page = open_page(browser, figures.write_report(report, tmp_path), PHONE)
    section = page.locator("#concavity")
    facts = dict(zip(*(section.locator(tag).all_inner_texts() for tag in ("dt", "dd"))))
    shown = [float(weight) for weight in facts["Witness p"].strip("()").split(",")]
    assert shown == list(report["concavity"].witness["p"])
    assert facts["Witness scenario"] == "2"
    assert section.locator("img").count() == 1
    assert "(Theorem" not in page.inner_text("body")
    assert page.locator("#problem math").count() == 2


def test_markup_is_escaped_and_long_lines_fit_a_narrow_viewport(browser, tmp_path):
    latex = [r"a < b \text{<script>1</script><img src=x>}", "+".join(["x^2"] * 80)]
    latex.append(r"\text{<img src=x>}")
    facts = {MARKUP: MARKUP, "long": "9" * 300, "folded": {MARKUP: MARKUP}}
    drawn = {"../outside": figures.subplots(width=6.75)}
    section = figures.Section(MARKUP, MARKUP, MARKUP[:20], MARKUP, facts, drawn, latex, MARKUP)
    file = figures.write_page(
        tmp_path / "page.html", MARKUP, MARKUP, [section], {"Command": MARKUP}
    )
    page = open_page(browser, file, PHONE)
    assert page.locator("script").count() == 0
    assert page.locator("img").count() == 1
    assert page.title() == page.inner_text("h1") == page.inner_text("footer dd") == MARKUP
    assert page.locator("math").first.text_content().startswith("a<b<script>")
    assert {file.name for file in tmp_path.iterdir()} == {"page.html", "figures", ".fwsp-manifest"}


def test_long_lists_are_truncated():
    assert format_value({"p": [[1 / 3, 2], list(range(5))]}, max_entries=3) == (
        "p = ((0.333333, 2), (0, 1, 2, … 2 more))"
    )
