"""The page, in a real browser."""

from keras_sam.serving import limits
from tests.serving.helpers import ROW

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
    assert page.inner_text("dl").split() == ["confidence", f"{expected['confidence']:.3g}"]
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


def test_an_empty_or_odd_form_gets_an_answer_and_a_large_one_a_message(client, monkeypatch):
    assert b"This row has no words" in client.send("POST", "/", "").body
    assert (
        b"<dt>unreadable</dt><dd><bdi>order_value" in client.send("POST", "/", "order_value=x").body
    )
    monkeypatch.setattr(limits, "BODY_BYTES", 10)
    reply = client.send("POST", "/", "text=more+than+ten+bytes")
    assert (reply.status, b'<p role="alert">The body is larger' in reply.body) == (413, True)
