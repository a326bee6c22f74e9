"""How the release that wrote format 2 (commit 7034c0f) made fixtures/2-*.zip. Never run it again.

python -m tests.release.make_fixtures_2
"""

import json
import pickle
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np

import keras_sam
from keras_sam import layers
from keras_sam.cli import main
from keras_sam.features.encoder.fetch import ENGLISH
from keras_sam.members.columns import member, network
from keras_sam.sample_data import synthetic_listings
from tests.samples import LISTING_COLUMNS, NUMERIC, SMALL, tickets
from tests.tiny_encoders import replace_the_hub

COLUMNS = {"text": ["title", "text"], "numeric": NUMERIC, "categorical": ["channel"]}
TRAIN, ROWS = tickets(), tickets(8, seed=1).drop(columns=["tags", "team"])
ROWS.loc[0, ["text", "order_value", "channel"]] = ["Café &amp; 茶 😀<br>PLEASE help", None, ""]
ROWS.loc[1:4, "channel"] = ["Phone", "phone", "PHONE", "EMAIL"]


def answers(estimator, rows):
    frames = {"rows": rows, "answers": estimator.predict_frame(rows)}
    return {name: json.loads(frame.to_json(orient="records")) for name, frame in frames.items()}


def pickled_regressor(folder):
    train, rows = synthetic_listings(200), synthetic_listings(6, seed=1).drop(columns="rent")
    rows.loc[0, ["area", "district", "listed"]] = [None, "", None]
    regressor = keras_sam.DocumentRegressor(model="ngram", **LISTING_COLUMNS)
    (folder / "model.pickle").write_bytes(pickle.dumps(regressor.fit(train, train["rent"])))
    return answers(regressor, rows)


def pickled_threshold(folder):
    """With a threshold for each class, out-of-scope rows and a class that is only described."""
    valid, strange = tickets(200, seed=2), synthetic_listings(30)["description"]
    described = {"praise": "thanks for the good service"}
    classifier = keras_sam.DocumentClassifier(**COLUMNS, class_descriptions=described)
    classifier.fit(TRAIN, TRAIN["team"], out_of_scope={"title": strange, "text": strange})
    gated = classifier.threshold(valid, valid["team"], min_precision=0.9, per_class=True)
    (folder / "model.pickle").write_bytes(pickle.dumps(gated))
    return answers(gated, ROWS)


def ratings(folder):
    """From a CSV file, with classes in numeric order and categories that differ only in case."""
    train = TRAIN.assign(rating=TRAIN["team"].map({"billing": 2, "delivery": 10, "technical": 1}))
    train.loc[:59, "channel"] = np.where(train["team"][:60] == "billing", "Phone", "phone")
    flags = "--text title,text --label rating --categorical channel --model ngram"
    with tempfile.TemporaryDirectory() as scratch:
        train.to_csv(data := Path(scratch) / "ratings.csv", index=False)
        main(["train", str(data), *flags.split(), "--out", str(folder / "model")])
    return answers(keras_sam.load(folder / "model"), ROWS)


def wordpiece(folder):
    settings = SMALL | {"embedding_dim": 4, "units": 2, "tokenizer": "wordpiece"}
    classifier = keras_sam.DocumentClassifier(model="text_sam_max", **COLUMNS, **settings)
    classifier.fit(TRAIN, TRAIN["team"]).save(folder / "model")
    return answers(classifier, ROWS)


def own_encoder(folder):
    keras.utils.set_random_seed(0)
    preprocessor = layers.Preprocessor(text=["title", "text"], encoder=ENGLISH)
    preprocessor.adapt(TRAIN)
    inputs = preprocessor.make_inputs()
    vectors = layers.PretrainedEncoder.from_preset(ENGLISH, vectors="sentences")
    pooled = layers.SelfInteractionAttention("max")(vectors(inputs["encoder_ids"]))
    model = keras.Model(inputs, keras.layers.Dense(3, "softmax")(pooled))
    model.save(folder / "own.keras")
    raw = {name: keras.Input((), dtype="string", name=name) for name in ("title", "text")}
    keras.Model(raw, preprocessor(raw)).save(folder / "preprocessor.keras")
    return {
        "rows": ROWS[["title", "text"]].to_dict("records"),
        "probabilities": model.predict(keras_sam.make_dataset(preprocessor, ROWS)).tolist(),
    }


if __name__ == "__main__":
    replace_the_hub()
    # Few trees and units keep the files small.
    member._MOST_ROUNDS, network._UNITS, network._LEAST_UNITS = 2, 10, 2
    for make in (pickled_regressor, pickled_threshold, ratings, wordpiece, own_encoder):
        archive = Path(__file__).parent / "fixtures" / f"2-{make.__name__}"
        if not archive.with_suffix(".zip").exists():
            with tempfile.TemporaryDirectory() as folder:
                expected = make(Path(folder))
                (Path(folder) / "expected.json").write_text(json.dumps(expected), "utf-8")
                shutil.make_archive(str(archive), "zip", folder)
