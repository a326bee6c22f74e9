"""What the evaluation's page must say, in a real browser."""

import re

import pytest

import keras_sam
from keras_sam.sample_data import synthetic_listings
from tests.samples import fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
HIDDEN = """[...document.querySelectorAll(".scroll")].filter(
    box => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1
).map(box => box.parentNode.id)"""


@pytest.fixture
def report(browser, run, tmp_path):
    """The page on a phone, where no table may be cut off, and the JSON."""
    page = browser.new_page(viewport={"width": 360, "height": 800})

    def made(arguments):
        scores = run.json(f"evaluate {arguments} --report page.html")
        page.goto((tmp_path / "page.html").as_uri())
        assert page.evaluate(HIDDEN) == []
        return page, scores

    yield made
    page.close()


def test_the_page_has_the_folders_the_warnings_the_verdict_and_the_curve(report):
    fitted("ngram").save("march")
    fitted("ngram", all_columns=False).save("february")
    tickets().drop(columns="tags").to_csv("rows.csv", index=False)
    page, scores = report("march rows.csv --against february --fail-if-worse 0 --positive billing")
    assert page.title() == "Evaluation of march against february"
    assert "240 of the 240 rows" in scores["warnings"][0]
    shown = page.locator(".caution").all_text_contents()
    assert shown == [f"Warning: {each}" for each in scores["warnings"]]
    assert page.locator("#verdict").text_content().startswith("Passed")
    floor = f"Commonest class: {tickets()['team'].value_counts(normalize=True).max():.3f}"
    assert floor in page.locator(".scores div").first.text_content()
    dot = page.locator("#precision-recall .cut-off circle").last
    place = float(dot.get_attribute("cx")) / 290, 1 - float(dot.get_attribute("cy")) / 170
    assert place == pytest.approx((scores["recall"], scores["precision"]), abs=1e-3)


@pytest.mark.parametrize("unit", [1e-7, 1e4])
def test_tiny_and_huge_targets_are_readable(report, unit):
    flats = synthetic_listings(200)
    flats["rent"] *= unit
    regressor = keras_sam.DocumentRegressor(model="ngram", text="description", verbose=False)
    regressor.fit(flats[:100], flats["rent"][:100]).save("model")
    flats[100:].to_csv("rows.csv", index=False)
    page, scores = report("model rows.csv --metric mae --by listed")
    shown = float(page.locator("#mae").text_content().replace(",", ""))
    assert shown == pytest.approx(scores["mae"], rel=1e-3)
    assert not re.search(r"\de[-+]\d", page.locator("main").text_content())
