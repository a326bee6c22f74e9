"""A row written as its training table was gets one answer, whichever way it reaches the model."""

import os
import random
import sys
from datetime import date, timedelta

import pandas as pd
import pytest
from babel.dates import format_date
from babel.numbers import format_decimal

import keras_sam
from keras_sam.cli import main
from tests.serving.helpers import running

LOCALES = ["en_US", "en_GB", "en_IN", "de", "de_CH", "fr", "es", "pt", "pl", "ru", "tr", "ja", "vi"]
SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 20))]


class Convention:
    def __init__(self, draw):
        self.locale, self.width = draw.choice(LOCALES), draw.choice(["short", "short", "long"])
        self.unit, self.delimiter = draw.choice(["", " €", " kg"]), draw.choice(",;\t")

    def row(self, amount, day):
        number = format_decimal(amount, locale=self.locale) + self.unit
        return {
            "text": "an order",
            "amount": number,
            "day": format_date(day, self.width, self.locale),
        }

    def csv(self, rows):
        return pd.DataFrame(rows).to_csv(sep=self.delimiter, index=False).encode()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_in_gives_the_plain_rows_answer(seed, browser, tmp_path, monkeypatch):
    draw = random.Random(seed)
    written, rows = Convention(draw), []
    for _ in range(80):
        amount, days = draw.randrange(4, 4_000_000) / 4, draw.randrange(365)
        odds = amount / 1e6 + days / 365 + draw.gauss(0, 0.3)
        rows.append(written.row(amount, date(2024, 1, 1) + timedelta(days)) | {"late": odds > 1})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_bytes(written.csv(rows))
    roles = "--text text --label late --numeric amount --dates day"
    main(f"train train.csv {roles} --model ngram --set c=1 --out model".split())
    classifier = keras_sam.load("model")

    def command(source):
        main(["predict", "model", source, "--out", "out.csv", "--overwrite"])
        return pd.read_csv("out.csv")["p_True"].item()

    def piped(row):
        outlet, inlet = os.pipe()
        os.write(inlet, written.csv([row]))
        os.close(inlet)
        with os.fdopen(outlet) as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stream)
            return command("-")

    with running(tmp_path / "model") as client, browser.new_page() as page:
        for month, day in (draw.sample(range(1, 13), 2) for _ in range(2)):
            # Alone, such a row shows neither its decimal mark nor its order of day and month.
            amount, when = draw.randrange(100, 999) * 1000, date(2024, month, day)
            plain = {"text": ["an order"], "amount": [amount], "day": [when.isoformat()]}
            expected, row = classifier.predict_proba(plain)[0, 1], written.row(amount, when)
            misread = classifier.predict_proba(plain | {"amount": [amount / 1000]})[0, 1]
            assert abs(misread - expected) > 0.002

            (tmp_path / "row.csv").write_bytes(written.csv([row]))
            reply = client.predict(instances=[row], signature_name="from_strings").json
            served = reply["predictions"][0]["probabilities"][1]
            answers = [
                command("row.csv"),
                piped(row),
                classifier.predict_proba([row])[0, 1],
                served,
            ]
            assert answers == pytest.approx([expected] * 4, abs=2e-6)

            page.goto(f"http://{client.address}/")
            for name, cell in row.items():
                page.fill(f"form [name={name}]", cell)
            page.click("button")
            page.wait_for_selector(".classes li")
            assert f"True: {served:.1%}" in page.locator(".classes li").all_inner_texts()
