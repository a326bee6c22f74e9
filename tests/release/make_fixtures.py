"""How release 0.1.0 (commit 2451805) made the files in fixtures/. Never make them again.

.venv-pretrained/bin/python -m tests.release.make_fixtures encoder
.venv/bin/python -m tests.release.make_fixtures pickle own
"""

import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import keras_sam
from keras_sam import layers
from tests.samples import NUMERIC, SMALL, tickets

COLUMNS = {"text": ["title", "text"], "numeric": NUMERIC, "categorical": ["channel"]}
TRAIN, ROWS = tickets(), tickets(6, seed=1).drop(columns=["tags", "team"])
ROWS.loc[0, ["text", "order_value", "channel"]] = ["Café &amp; 茶 😀<br>PLEASE help", None, ""]
ROWS.loc[1, "text"] = "The parcel is late and the app crashes. " * 12 + "Refund it."


def answers(classifier):
    return {
        "probabilities": classifier.predict_proba(ROWS).tolist(),
        "labels": list(classifier.predict(ROWS)),
        "embeddings": classifier.transform(ROWS).tolist(),
    }


def encoder(folder):
    from tests.pretrained.tiny import save_preset

    with tempfile.TemporaryDirectory() as preset:
        classifier = keras_sam.DocumentClassifier(
            model="text_sam_max",
            encoder=save_preset(preset),
            precision="float32",
            units=4,
            epochs=3,
            batch_size=16,
            learning_rate=0.02,
            **COLUMNS,
        ).fit(TRAIN, TRAIN["team"])
    classifier.save(folder / "model")
    return answers(classifier)


def pickled(folder):
    settings = SMALL | {"embedding_dim": 4, "units": 2}
    classifier = keras_sam.DocumentClassifier(**COLUMNS, **settings).fit(TRAIN, TRAIN["tags"])
    (folder / "classifier.pickle").write_bytes(pickle.dumps(classifier))
    unfitted = keras_sam.DocumentClassifier(model="ngram", text="text", ngram_order=1)
    (folder / "unfitted.pickle").write_bytes(pickle.dumps(unfitted))
    return answers(classifier)


def own(folder):
    keras.utils.set_random_seed(0)
    preprocessor = layers.Preprocessor(**COLUMNS)
    preprocessor.adapt(TRAIN)
    inputs = preprocessor.make_inputs()
    size = preprocessor.vectorizer.vocabulary_size()
    sentences = layers.SentenceEncoder(size, 4, 3)(inputs["token_ids"])
    parts = [
        *(layers.SelfInteractionAttention(way)(sentences) for way in ("average", "max")),
        layers.SelfInteractionAttention("attention", units=5, scale=False)(sentences),
        layers.WordAttention(4)(layers.SelfInteractionAttention(None)(sentences)),
        layers.NumericProjection(np.eye(3, 4) + 0.5, "concatenate")(inputs["numeric"]),
    ]
    head = keras.layers.Dense(3, "softmax")
    model = keras.Model(inputs, head(keras.layers.Concatenate()(parts)))
    model.compile(keras_sam.optimizers.LazyAdam(0.02), "sparse_categorical_crossentropy")
    class_ids = np.unique(TRAIN["team"], return_inverse=True)[1]
    model.fit(keras_sam.make_dataset(preprocessor, TRAIN, class_ids, batch_size=16), epochs=2)
    model.save(folder / "own.keras")

    names = [*COLUMNS["text"], *NUMERIC, "channel"]
    raw = {
        name: keras.Input((), dtype="float32" if name in NUMERIC else "string", name=name)
        for name in names
    }
    keras.Model(raw, preprocessor(raw)).save(folder / "preprocessor.keras")

    vectorizer = layers.DocumentVectorizer(max_tokens=40, max_sentences=3, max_words=6)
    vectorizer.adapt(TRAIN["text"].tolist())
    texts = keras.Input((), dtype="string")
    keras.Model(texts, vectorizer(texts)).save(folder / "vectorizer.keras")
    return {
        "probabilities": model.predict(keras_sam.make_dataset(preprocessor, ROWS)).tolist(),
        "ids": vectorizer(ROWS["text"].tolist()).numpy().tolist(),
    }


if __name__ == "__main__":
    for name in sys.argv[1:]:
        archive = Path(__file__).parent / "fixtures" / name
        assert not archive.with_suffix(".zip").exists(), "a released fixture stays as it is"
        with tempfile.TemporaryDirectory() as folder:
            expected = {"encoder": encoder, "pickle": pickled, "own": own}[name](Path(folder))
            expected["rows"] = json.loads(ROWS.to_json(orient="records"))
            (Path(folder) / "expected.json").write_text(json.dumps(expected), "utf-8")
            shutil.make_archive(str(archive), "zip", folder)
