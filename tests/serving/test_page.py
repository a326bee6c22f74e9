"""The page, in a real browser."""

from dataclasses import replace

import pytest

from keras_sam.serving import limits
from tests.serving.helpers import ROW, released, running, variant

MARKUP = '</textarea><img src=x onerror="document.title=1"> I was charged twice.\nCafé 茶'


def test_a_person_tries_the_model_on_a_phone(browser, client):
    page, url = (
        browser.new_page(viewport={"width": 360, "height": 740}),
        f"http://{client.address}/",
    )
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(url)
    assert page.locator("form label > bdi").all_inner_texts() == [
        *("title", "text", "order_value", "days_since_order", "customer_age", "channel")
    ]
    row = ROW | {"text": MARKUP, "customer_age": float("nan")}
    for name in ("title", "text", "order_value", "days_since_order"):
        page.fill(f"form [name={name}]", str(row[name]))
    page.select_option("[name=channel]", "web")
    page.click("button")

    (expected,) = client.predict(instances=[row]).json["predictions"]
    assert page.inner_text("h3") == f"Predicted {expected['label']}"
    pairs = zip(expected["classes"], expected["probabilities"], strict=True)
    assert set(page.locator(".classes li").all_inner_texts()) == {f"{c}: {p:.1%}" for c, p in pairs}
    assert page.locator(".predicted bdi").all_inner_texts() == [expected["label"]]
    assert page.locator(".doubt").count() == 0
    shade = page.locator(".passage .w", has_text="charged").evaluate(
        "word => getComputedStyle(word).backgroundColor"
    )
    assert shade != "rgba(0, 0, 0, 0)"
    assert (page.input_value("[name=text]"), page.input_value("[name=channel]")) == (MARKUP, "web")
    assert (page.title(), page.locator("img, script").count()) == ("reviews", 0)
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (requests, problems) == ([url, url], [])


def test_an_empty_form_gets_an_answer_and_a_large_one_a_message(client, monkeypatch):
    assert b"This row has no words" in client.send("POST", "/", "").body
    monkeypatch.setattr(limits, "BODY_BYTES", 10)
    reply = client.send("POST", "/", "text=more+than+ten+bytes")
    assert (reply.status, b'<p role="alert">The body is larger' in reply.body) == (413, True)


@pytest.fixture
def phone(browser):
    return browser.new_page(viewport={"width": 360, "height": 740})


def submit(page, **fields):
    for name, value in fields.items():
        page.fill(f"form [name={name}]", value)
    with page.expect_navigation():
        page.click("button")


def test_a_number_reaches_the_model_as_it_was_typed(phone, client):
    phone.goto(f"http://{client.address}/")
    submit(phone, text="Refund", order_value="$26.54")
    assert "order_value 26.54" in phone.inner_text("aside")
    submit(phone, order_value="1O0")
    assert '"order_value" holds "1O0"' in phone.inner_text("[role=alert]")
    assert (phone.input_value("[name=order_value]"), phone.locator("h3").count()) == ("1O0", 0)


def test_a_rejected_text_says_so_first(phone, tmp_path):
    released("auto", tmp_path / "model")
    variant(tmp_path / "1", tmp_path / "model", accepts_from=1.5)
    with running(tmp_path) as client:
        phone.goto(f"http://{client.address}/")
        submit(phone, text="I was charged twice.")
    assert phone.inner_text("#answer").startswith("Not accepted.")
    assert 0 <= phone.locator(".doubt").first.bounding_box()["y"] < 700


def test_each_predicted_label_is_marked_and_explained(phone, tmp_path):
    released("ngram", tmp_path / "1")
    with running(tmp_path) as client:
        row, predictor = dict.fromkeys(ROW, ""), client.versions.current.predictor
        reply = client.predict(instances=[row], signature_name="from_strings")
        (answer,) = reply.json["predictions"]
        shares = dict(zip(answer["classes"], answer["probabilities"], strict=True))
        best, *others = sorted(shares, key=shares.get, reverse=True)
        thresholds = tuple(float(name == best) for name in answer["classes"])
        predictor.task = replace(predictor.task, thresholds=thresholds)
        phone.goto(f"http://{client.address}/")
        submit(phone)
    assert len(others) > 1
    assert phone.locator(".predicted bdi").all_inner_texts() == others
    assert phone.locator(".key b").all_inner_texts() == others


def test_a_form_for_other_columns_keeps_its_text_and_gets_no_answer(phone, tmp_path):
    released("auto", tmp_path / "old")
    variant(tmp_path / "new", tmp_path / "old", renamed={"text": "body"})
    with running(tmp_path / "old") as before, running(tmp_path / "new") as after:
        phone.goto(f"http://{before.address}/")
        phone.evaluate(f"document.forms[0].action = 'http://{after.address}/'")  # as if restarted
        submit(phone, title="Help", text=MARKUP)
        assert "reads other columns" in phone.inner_text("[role=alert]")
        assert (phone.input_value("[name=title]"), phone.inner_text("dd")) == ("Help", MARKUP)
        assert phone.locator("h3, img").count() == 0
        submit(phone, body="I was charged twice.")
        assert phone.inner_text("h3").startswith("Predicted")
        fewer = "form.layout=text+title&title=Help"
        assert after.send("POST", "/", fewer).status == 409
