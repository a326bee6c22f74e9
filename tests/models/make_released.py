"""Saves tiny models in the current format. Run it once, when the format version goes up:

    python -m tests.models.make_released

With the older versions' they hold every layer. Never make an older version's files again.
"""

import json
import shutil
import tempfile
from pathlib import Path

import keras_sam
from keras_sam.features.encoder.fetch import ENGLISH
from keras_sam.members.columns import member, network
from keras_sam.runtime.manifest import FORMAT_VERSION
from keras_sam.sample_data import synthetic_listings
from tests.samples import LISTING_COLUMNS, NUMERIC, SMALL, tickets
from tests.tiny_encoders import replace_the_hub

COLUMNS = {"text": ["title", "text"], "numeric": NUMERIC, "categorical": ["channel"]}
TINY = SMALL | {"embedding_dim": 4, "units": 2}
AWKWARD = "Café &amp; 茶 😀<br>PLEASE help"
WORDS = {"billing": "发票错了", "delivery": "包裹还没有到", "technical": "应用无法登录"}


def gated():
    train, valid = tickets(), tickets(200, seed=2)
    classifier = keras_sam.DocumentClassifier(**COLUMNS).fit(train, train["team"])
    moved = classifier.threshold(valid, valid["team"], positive="billing", miss_cost=3)
    return moved.threshold(valid, valid["team"], min_precision=0.8), new_tickets()


def chinese():
    train = tickets(60)
    train["text"] = train["team"].map(WORDS) + train["customer_age"].astype(str)
    classifier = keras_sam.DocumentClassifier(text="text").fit(train, train["team"])
    return classifier, train[["text"]][:6]


def tagged(**settings):
    train = tickets()
    classifier = keras_sam.DocumentClassifier(**COLUMNS, **settings)
    return classifier.fit(train, train["tags"]), new_tickets()


def regressor():
    train, rows = synthetic_listings(200), synthetic_listings(6, seed=1).drop(columns="rent")
    rows.loc[0, ["description", "area", "district", "listed"]] = [AWKWARD, None, "", None]
    return keras_sam.DocumentRegressor(**LISTING_COLUMNS).fit(train, train["rent"]), rows


def new_tickets():
    rows = tickets(6, seed=1).drop(columns=["tags", "team"])
    rows.loc[0, ["text", "order_value", "channel"]] = [AWKWARD, None, ""]
    rows.loc[1, "channel"] = "EMAIL"
    return rows


MODELS = {
    "auto": gated,
    "auto_chinese": chinese,
    "auto_regressor": regressor,
    "auto_no_encoder": lambda: tagged(encoder="none", **TINY),
    "text_han": lambda: tagged(model="text_han", paper=True, **TINY),
    "text_sam_encoder": lambda: tagged(model="text_sam_max", encoder=ENGLISH, units=2, epochs=1),
}

if __name__ == "__main__":
    replace_the_hub()
    # Few trees and units keep the files small.
    member._MOST_ROUNDS, network._UNITS, network._LEAST_UNITS = 2, 10, 2
    for name, make in MODELS.items():
        archive = Path(__file__).parent / "released" / f"{FORMAT_VERSION}-{name}"
        if archive.with_suffix(".zip").exists():
            continue
        estimator, rows = make()
        answers = estimator.predict_frame(rows)
        expected = {
            "rows": json.loads(rows.to_json(orient="records")),
            "answers": json.loads(answers.to_json(orient="records")),
        }
        with tempfile.TemporaryDirectory() as folder:
            estimator.save(Path(folder) / "model")
            (Path(folder) / "expected.json").write_text(json.dumps(expected), "utf-8")
            shutil.make_archive(str(archive), "zip", folder)
