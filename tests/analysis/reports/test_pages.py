"""The commands' pages, in a real browser."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import keras_sam
from keras_sam.cli import main
from tests.samples import fitted, tickets

MARKUP = "<script>document.title='ran'</script>\"><img src=x>"
TEXT, NUMBER, KIND = (f"{name} {MARKUP}" for name in ("text", "number", "kind"))
LABELS = [f"{MARKUP} {number}" for number in range(120)]
UNKNOWN = f"unknown {MARKUP}"
WIDTHS = (1200, 360)


def run(*arguments):
    main([str(argument) for argument in arguments])


@pytest.fixture
def visit(browser):
    """Opens a file, which must load nothing else, log nothing, and fit a phone and a desktop."""
    page, requests, problems = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)

    def open_file(path):
        requests.clear()
        page.goto(path.as_uri())
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img").count() == 0
        assert (requests, problems) == ([path.as_uri()], [])
        return page

    yield open_file
    page.close()


def saved(classifier, frame, folder):
    classifier.save(folder / "model")
    frame.to_csv(folder / "rows.csv", index=False)
    return folder / "model", folder / "rows.csv"


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """Synthetic rows of 120 classes, with markup in the texts, labels, categories and headers."""
    numbers = np.arange(480) % len(LABELS)
    words = ("".join(chr(ord("a") + int(digit)) for digit in str(n)) for n in numbers)
    frame = pd.DataFrame({TEXT: [f"word{each} {MARKUP} {'x' * 90}" for each in words]})
    frame[TEXT] += np.repeat(["", " again", " once more", " at last"], len(LABELS))
    frame[NUMBER], frame[KIND], frame["label"] = numbers, MARKUP, np.array(LABELS)[numbers]
    classifier = keras_sam.DocumentClassifier(
        model="ngram", text=TEXT, numeric=[NUMBER], categorical=[KIND], c=10.0, verbose=False
    ).fit(frame, frame["label"])
    frame.loc[[2, 70], "label"] = [LABELS[9], UNKNOWN]
    return saved(classifier, frame[:120], tmp_path_factory.mktemp("marked_up"))


def test_markup_stays_text_in_explanations(marked_up, visit, tmp_path):
    run("explain", *marked_up, "--out", tmp_path / "why.html", "--target", LABELS[100])
    cards = visit(tmp_path / "why.html").locator("article")
    assert cards.count() == 120
    assert (
        "".join(cards.first.locator(".line p").all_text_contents()) == f"worda {MARKUP} {'x' * 90}"
    )
    for shown in (LABELS[0], f"Weights for {LABELS[100]}", NUMBER, f"{KIND} {MARKUP}"):
        assert shown in cards.first.text_content()


def test_the_report_takes_markup_many_classes_and_no_epochs(marked_up, visit, tmp_path):
    run("evaluate", *marked_up, "--label", "label", "--report", tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator("#labels th[scope=row]").all_text_contents()[0] == UNKNOWN
    assert set(page.locator("#labels th[scope=row]").all_text_contents()) == {*LABELS, UNKNOWN}
    assert sum(map(int, page.locator("#confusion th ~ td").all_text_contents())) == 120
    assert page.locator(".curve").count() == 0
    assert sorted(page.locator("article header .note").all_text_contents()) == [
        f"Data row 3. True label: {LABELS[9]}",
        f"Data row 71. True label: {UNKNOWN} (not seen in training)",
    ]


@pytest.mark.parametrize("label", ["team", pytest.param("tags", marks=pytest.mark.full)])
def test_the_report_shows_the_scores_and_the_mistakes(label, visit, tmp_path, capsys):
    classifier = fitted(multi_label=True) if label == "tags" else fitted()
    frame = tickets(60, seed=4)
    frame.loc[:14, label] = frame[label][30:45].to_numpy()
    wrong = [a != b for a, b in zip(classifier.predict(frame), frame[label], strict=True)]
    paths = saved(classifier, frame.assign(tags=frame["tags"].str.join(";")), tmp_path)
    run("evaluate", *paths, "--label", label, "--json", "--report", tmp_path / "report.html")
    scores, page = json.loads(capsys.readouterr().out), visit(tmp_path / "report.html")
    for name in ("accuracy", "macro_f1"):
        assert page.locator(f"#{name}").text_content() == f"{scores[name]:.3f}"
    assert page.locator("#calibration .this circle").count() == len(scores["calibration"])
    assert page.locator(".curve .validation circle").count() == 2 * 3
    assert page.locator("article").count() == min(10, sum(wrong)) > 5
    for card in page.locator("article").all():
        row = int(card.locator("header .note").text_content().split()[2].rstrip(".")) - 1
        assert wrong[row]
        shown = "".join(card.locator(".line p").all_text_contents())
        assert shown == frame["title"][row] + frame["text"][row]


def test_a_notebook_shows_shades_and_attention_and_keeps_its_own_styles(visit, tmp_path):
    frame = tickets(12).assign(text="Hello. The invoice is wrong.")
    explanations = fitted().explain(frame, target="billing")
    html = f"<!doctype html><meta charset=utf-8><h3>Outside</h3>{explanations._repr_html_()}"
    (tmp_path / "notebook.html").write_text(html, "utf-8")
    page = visit(tmp_path / "notebook.html")
    card = page.locator("article").first

    def style(locator, name):
        return locator.first.evaluate(f"element => getComputedStyle(element).{name}")

    assert style(page.locator("h3"), "fontWeight") == "700"
    assert page.locator("article").count() == 10
    assert "2 more rows" in page.locator(".ksam > .note").last.text_content()
    assert card.locator(".heat rect").count() == 3 * 3
    cue = card.locator(".line p .w", has_text="invoice")
    assert style(cue, "backgroundColor").startswith("rgba(38, 120, 214")
    card.get_by_label("Show attention").check()
    assert style(cue, "backgroundColor").startswith("rgba(104, 94, 140")


def test_the_command_writes_the_records_of_python(tmp_path, capsys):
    frame, out = tickets(5).drop(columns="tags"), tmp_path / "why.json"
    paths = saved(fitted(), frame, tmp_path)
    run("explain", *paths, "--out", out, "--target", "delivery")
    assert json.loads(out.read_bytes()) == fitted().explain(frame, target="delivery").to_dict()

    before = out.read_bytes()
    frame[:0].to_csv(paths[1], index=False)
    with pytest.raises(SystemExit, match="2"):
        run("explain", *paths, "--out", out, "--overwrite")
    assert "no rows" in capsys.readouterr().err
    assert out.read_bytes() == before


@pytest.mark.parametrize(("command", "flag"), [("explain", "--out"), ("evaluate", "--report")])
@pytest.mark.parametrize(("name", "remedy"), [("a.pdf", ".html"), ("taken.html", "--overwrite")])
def test_output_problems_show_first_and_at_once(command, flag, name, remedy, tmp_path):
    (tmp_path / "taken.html").touch()
    arguments = ["-X", "importtime", "-m", "keras_sam", command, "none", "none.csv", flag, name]
    done = subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert remedy in done.stderr.splitlines()[-1]
    assert "numpy" not in done.stderr
