"""The documented names, arguments and flags, as a user's program has them."""

import csv
import io
import json
import pickle
import runpy
import subprocess
import sys
from contextlib import redirect_stdout
from unittest import mock

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import keras_sam
from keras_sam import DocumentClassifier, KerasSamError, layers

pytestmark = pytest.mark.filterwarnings("ignore")

TEAMS = ["billing", "delivery", "technical"]
ZOO = ["text_rnn", "text_han", "text_sam_ave", "text_sam_max", "text_sam_att"]
ZOO += ["numeric_embedding", "ngram", "auto"]
SETTINGS = {
    "paper": False, "tokenizer": "words", "max_tokens": 500, "min_count": 1, "max_sentences": 8,
    "max_words": 16, "embedding_dim": 4, "train_embeddings": True, "units": 2,
    "sentence_lstm": False, "scale": True, "dropout": 0.1, "word_dropout": 0.1,
    "teacher_weight": 0.5, "scale_numbers": True, "combine": "average", "select_numeric": False,
    "descriptions": {"order_value": "refund"}, "ngram_order": 2, "max_ngrams": 1000, "c": 1.0,
    "epochs": 2, "patience": 1, "batch_size": 32, "optimizer": "adam", "learning_rate": 0.02,
    "rate_decay": 0.75, "clip_norm": 5.0, "average_weights": True, "class_weight": "balanced",
    "precision": "float32", "calibrate": True, "validation_fraction": 0.2, "seed": 1,
}  # fmt: skip
READING = "--encoding --delimiter --decimal --sheet --overwrite"
LEARNING = (
    "--text --label --out --numeric --categorical --ignore --multi-label --split --group --time "
    "--model --paper --vectors --encoder --teacher --unlabeled --epochs --batch-size --seed --set "
    f"--cache-dir {READING}"
)
FLAGS = {
    "demo": "--out --overwrite",
    "models": "--help",
    "train": f"{LEARNING} --distribute --resume",
    "evaluate": f"--split --label --json --report {READING}",
    "predict": f"--out --keep --keep-all --top-k {READING}",
    "embed": f"--out {READING}",
    "explain": f"--out --target {READING}",
    "compare": f"{LEARNING} --models --folds --sweep --json",
    "export": "--format --out --version --quantize --overwrite",
}

FRAME = keras_sam.sample_data.synthetic_tickets(rows=150, seed=0)
FRAME["part"] = ["train"] * 100 + ["valid"] * 20 + ["test"] * 30
FRAME["customer"], FRAME["day"] = np.arange(150) // 3, np.arange(150)
TAGS = [[team] + ["urgent"] * ("urgent" in text) for team, text in FRAME[["team", "text"]].values]
FRAME["tags"] = ["|".join(tags) for tags in TAGS]
ROWS = FRAME[-4:].fillna({"order_value": 20.0})
COLUMNS = {"text": "text", "numeric": ["order_value"], "categorical": ["channel"]}


def command(line):
    """What `python -m keras_sam LINE` prints."""
    with (
        mock.patch("sys.argv", ["keras-sam", *line.split()]),
        redirect_stdout(io.StringIO()) as out,
    ):
        try:
            runpy.run_module("keras_sam", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise
    return out.getvalue()


def word_vectors():
    vectors = KeyedVectors(4)
    words = sorted({*FRAME["text"].str.lower().str.findall("[a-z]+").explode(), "order", "value"})
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 4)))
    return vectors


def own_model(preprocessor, num_classes, multi_label):
    inputs = preprocessor.make_inputs()
    encoder = layers.SentenceEncoder(preprocessor.vectorizer.vocabulary_size(), 4, 2)
    attend = layers.SelfInteractionAttention("attention", name="document_embedding")
    head = keras.layers.Dense(num_classes, "sigmoid" if multi_label else "softmax")
    return keras.Model(inputs, head(attend(encoder(inputs["token_ids"]))))


def raw_inputs():
    return {
        "text": tf.constant(ROWS["text"].tolist()),
        "order_value": tf.constant(ROWS["order_value"].tolist(), tf.float32),
        "channel": tf.constant(ROWS["channel"].tolist()),
    }


def strings(tensor):
    return np.char.decode(tensor.numpy().astype(bytes)).tolist()


@pytest.fixture(scope="module")
def classifier():
    return DocumentClassifier(model="ngram", verbose=False, **COLUMNS).fit(FRAME, FRAME["team"])


@pytest.fixture
def folder(classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classifier.save("model")
    FRAME.drop(columns="part").to_csv("tickets.csv", index=False)
    FRAME.to_csv("parts.csv", index=False)
    ROWS.to_csv("new.csv", index=False)
    return tmp_path


def test_the_names():
    assert issubclass(KerasSamError, ValueError)
    assert set(ZOO) <= set(keras_sam.models.names())
    assert callable(keras_sam.sample_data.imdb_reviews)
    options = dict.fromkeys(["vectors", "encoder", "teacher"]) | COLUMNS | SETTINGS
    options |= {"model": "text_han", "verbose": False}
    for made in (DocumentClassifier(**options), DocumentClassifier().set_params(**options)):
        assert clone(made).get_params().items() >= options.items()
    listed = command("models").split()
    assert [name for name in (*ZOO, *SETTINGS) if name not in listed] == []
    assert keras_sam.__version__ in command("--version")


@pytest.mark.parametrize("name", FLAGS)
def test_the_flags(name):
    assert set(FLAGS[name].split()) <= set(command(f"{name} --help").replace(",", " ").split())


def test_the_layers():
    h = tf.constant(np.random.default_rng(0).normal(size=(2, 3, 4)), tf.float32)
    mask = tf.constant([[True, True, False], [False] * 3])
    pooled, scores = layers.WordAttention(units=5)(h, mask=mask, return_attention_scores=True)
    assert_allclose(pooled, np.einsum("bs,bsd->bd", scores, h), atol=1e-6)
    assert_allclose(np.sum(scores, axis=1), [1, 0], atol=1e-6)
    for aggregation in ("average", "max", "attention", None):
        layer = layers.SelfInteractionAttention(aggregation=aggregation, units=3, scale=False)
        found, scores = layer(h, mask=mask, return_attention_scores=True)
        assert (
            found.shape == layer.compute_output_shape(h.shape) == ((2, 4), h.shape)[not aggregation]
        )
        assert scores.shape == (2, 3, 3)
        assert not np.any(found[1])
        assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()

    values, subjects = tf.constant([[2.0, np.nan]]), [[3.0, 4.0], [0.0, 1.0]]
    joined = layers.NumericProjection(subject_vectors=subjects, combine="concatenate")
    assert_allclose(joined(values), [[1.2, 1.6, 0, 0]], atol=1e-6)
    named = layers.NumericProjection.from_names(names=["order", "value"], vectors=word_vectors())
    assert named(values).shape == (1, 4)

    vectorizer = layers.DocumentVectorizer(max_tokens=20, max_sentences=4, max_words=8)
    vectorizer.adapt(texts=["Good tea. Bad tea!"])
    assert vectorizer.get_vocabulary() == ["", "[UNK]", "tea", "!", ".", "bad", "good"]
    ids = vectorizer(["Good coffee. Tea"])
    assert ids.numpy().tolist() == [[[6, 1, 4], [2, 0, 0]]]
    encoder = layers.SentenceEncoder(
        vocabulary_size=vectorizer.vocabulary_size(), embedding_dim=4, units=3, dropout=0.1
    )
    sentences, scores = encoder(ids, return_attention_scores=True)
    assert (sentences.shape, scores.shape) == ((1, 2, 6), (1, 2, 3))

    preprocessor = layers.Preprocessor(**COLUMNS, vectorizer=layers.DocumentVectorizer(50))
    preprocessor.adapt(table=FRAME)
    names = {"token_ids", "numeric", "numeric_missing", "categories"}
    assert names <= set(preprocessor(raw_inputs())) == set(preprocessor.make_inputs())
    assert preprocessor.vectorizer.vocabulary_size() == 50
    two = layers.Preprocessor(text=["channel", "text"])
    two.adapt(FRAME)
    assert "sentence_columns" in two.make_inputs()


def test_the_estimator(classifier, folder):
    probabilities = classifier.predict_proba(ROWS)
    assert (classifier.classes_.tolist(), probabilities.dtype) == (TEAMS, np.float32)
    assert classifier.predict(ROWS).tolist() == [TEAMS[i] for i in probabilities.argmax(axis=1)]
    right = np.mean(classifier.predict(FRAME) == FRAME["team"])
    assert classifier.score(FRAME, FRAME["team"]) == pytest.approx(right)
    assert right > 0.7
    assert len(classifier.transform(ROWS)) == 4
    assert isinstance(classifier.model_, keras.Model)
    assert_allclose(
        classifier.model_(classifier.preprocessor_(raw_inputs())), probabilities, atol=1e-4
    )
    assert_allclose(classifier.predict_proba(ROWS.to_dict("list")), probabilities, atol=1e-6)
    with pytest.raises(KerasSamError):
        classifier.save("model")
    classifier.save(path="model", overwrite=True)
    for copy in (
        keras_sam.load("model", custom_objects={}),
        pickle.loads(pickle.dumps(classifier)),
    ):
        assert_allclose(copy.predict_proba(ROWS), probabilities, atol=1e-5)

    explanations = classifier.explain(ROWS, target="billing")
    record = explanations[0].to_dict()
    assert (len(explanations), record["target"]) == (4, "billing")
    assert explanations.to_dict()[0] == record
    assert record["label"] == classifier.predict(ROWS)[0]
    assert list(record["probabilities"]) == TEAMS
    assert (list(record["numeric"]), list(record["categorical"])) == (["order_value"], ["channel"])
    for part in (record["words"][0], record["sentences"][0]):
        assert ROWS[part["column"]].iloc[0][part["start"] : part["end"]] == part["text"]
        assert np.isfinite(part["weight"])
    assert "billing" in explanations[0].to_html()
    assert "billing" in explanations.to_html()


def test_the_commands_that_use_a_model(classifier, folder):
    expected = classifier.predict_proba(ROWS)
    printed = pd.read_csv(io.StringIO(command("predict model new.csv --keep channel,day")))
    released = ["channel", "day", "predicted_label", "confidence", *(f"p_{t}" for t in TEAMS)]
    assert list(printed)[:7] == released
    assert_allclose(printed[released[4:]], expected, atol=1e-4)
    assert_allclose(printed["confidence"], expected.max(axis=1), atol=1e-4)

    ROWS.to_csv("odd.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    ROWS.to_excel("new.xlsx", sheet_name="rows", index=False)
    odd = "odd.csv --encoding cp1252 --delimiter ; --decimal ,"
    for data, out, read in [
        (odd, "out.parquet", pd.read_parquet),
        ("new.xlsx --sheet rows", "out.xlsx", pd.read_excel),
        ("new.csv", "out.jsonl", lambda path: pd.read_json(path, lines=True)),
        ("new.csv", "out.tsv", lambda path: pd.read_csv(path, sep="\t")),
    ]:
        command(f"predict model {data} --keep-all --top-k 2 --out {out} --overwrite")
        assert {*ROWS, "label_1", "label_2", "probability_2"} <= set(read(out))
        assert_allclose(read(out)["probability_1"], expected.max(axis=1), atol=1e-4)

    scores = json.loads(command("evaluate model parts.csv --label team --split part --json"))
    assert scores["rows"] == 30
    assert scores["accuracy"] == pytest.approx(classifier.score(FRAME[120:], FRAME["team"][120:]))
    assert {"macro_f1", "micro_f1", "log_loss", "calibration_error", "calibration"} <= set(scores)
    assert {"precision", "recall", "f1", "support"} <= set(scores["per_label"]["billing"])
    assert {"confidence", "coverage", "accuracy"} <= set(scores["coverage"][0])

    command("embed model new.csv --out embeddings.npy")
    assert_allclose(np.load("embeddings.npy"), classifier.transform(ROWS), atol=1e-4)
    command("explain model new.csv --out why.json --target delivery")
    assert [each["target"] for each in json.loads((folder / "why.json").read_text())] == [
        "delivery"
    ] * 4
    with pytest.raises(SystemExit, match="2"):
        command("explain model new.csv --out why.json")


def test_the_saved_model(classifier, folder):
    command("export model --format saved_model --out serving --version 3")
    loaded = tf.saved_model.load("serving/3")
    signatures, inputs = loaded.signatures, raw_inputs()
    as_text = inputs | {"order_value": tf.constant(ROWS["order_value"].astype(str).tolist())}
    for answer in (signatures["serving_default"](**inputs), signatures["from_strings"](**as_text)):
        assert_allclose(answer["probabilities"], classifier.predict_proba(ROWS), atol=1e-4)
        assert_allclose(answer["confidence"], np.max(answer["probabilities"], axis=1))
        assert strings(answer["label"]) == classifier.predict(ROWS).tolist()
        assert strings(answer["classes"]) == [TEAMS] * 4
    embedding = signatures["embed"](**inputs)["embedding"]
    assert_allclose(embedding, classifier.transform(ROWS), atol=1e-4)
    why = signatures["explain"](**inputs)
    assert why["words"].shape == why["word_weights"].shape
    assert why["numeric_weights"].shape == (4, 1)
    extras = {path.name for path in (folder / "serving/3/assets.extra").iterdir()}
    assert {"README.md", "request.json", "tf_serving_warmup_requests"} <= extras


@pytest.mark.full
def test_the_pages(folder):
    command("evaluate model tickets.csv --report report.html")
    command("explain model new.csv --out why.html")
    for page in ("report.html", "why.html"):
        assert "billing" in (folder / page).read_text("utf-8")


@pytest.mark.full
def test_the_tflite_folder(classifier, folder):
    expected = classifier.predict_proba(ROWS)
    command("export model --format tflite --out lite --quantize float16")
    assert keras_sam.export.to_tflite(classifier, "lite", quantize="int8", overwrite=True).exists()
    files = {"model.tflite", "predict.py", "tokenizer.py", "tokenizer.json", "columns.json"}
    assert files | {"test_vectors.json"} <= {path.name for path in (folder / "lite").iterdir()}

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd="lite", text=True)

    printed = list(csv.DictReader(io.StringIO(python("predict.py", "../new.csv"))))
    assert_allclose([float(row["p_billing"]) for row in printed], expected[:, 0], atol=0.05)
    row = {"text": "Refund it.", "order_value": 31, "channel": "email"}
    program = f"from predict import Classifier; print(*Classifier().predict([{row}]))"
    assert {"label", "confidence", "probabilities"} <= set(python("-c", program).split())


@pytest.mark.full
def test_several_labels(folder):
    texts, matrix = FRAME["text"].tolist(), FRAME["tags"].str.get_dummies().to_numpy()
    by_matrix = DocumentClassifier(model="ngram").fit(texts, matrix)
    assert by_matrix.predict(texts).shape == matrix.shape
    by_lists = DocumentClassifier(model="ngram", **COLUMNS).fit(FRAME, TAGS)
    assert by_lists.score(FRAME, TAGS) > 0.6
    version = keras_sam.export.to_saved_model(by_lists, "serving")
    loaded = tf.saved_model.load(str(version))
    answer = loaded.signatures["serving_default"](**raw_inputs())
    chosen = [by_lists.classes_[row].tolist() for row in answer["selected"].numpy()]
    assert chosen == [list(labels) for labels in by_lists.predict(ROWS)]
    assert strings(answer["label"]) == [";".join(labels) for labels in chosen]
    command("train tickets.csv --text text --label tags --multi-label | --model ngram --out tags")
    assert "|urgent" in command("predict tags tickets.csv")


@pytest.mark.full
def test_scikit_learn():
    texts, teams = FRAME["text"].tolist(), FRAME["team"]
    pipeline = Pipeline([("sam", DocumentClassifier(model="ngram", verbose=False))])
    search = GridSearchCV(pipeline, {"sam__c": [0.5, 5.0]}, cv=2).fit(texts, teams)
    assert search.best_score_ > 0.4
    assert cross_val_score(pipeline, texts, teams, cv=2).min() > 0.4
    weights = {"billing": 2.0, "delivery": 1.0, "technical": 1.0}
    weighted = DocumentClassifier(model="ngram", class_weight=weights)
    assert weighted.fit(texts, teams, groups=FRAME["customer"]).score(texts, teams) > 0.4


@pytest.mark.full
@pytest.mark.parametrize("model", ["auto", "text_sam_max", own_model])
def test_a_network_is_trained(model, folder):
    logs, train = [], FRAME[:120]
    classifier = DocumentClassifier(model=model, vectors=word_vectors(), **COLUMNS, **SETTINGS)
    classifier.fit(
        train,
        train["team"],
        validation_data=(FRAME[120:], FRAME["team"][120:]),
        sample_weight=np.ones(120),
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda _, each: logs.append(each))],
        unlabeled=FRAME[:10],
    )
    assert len(logs) == len(classifier.history_["loss"]) == 2
    assert {"loss", "val_loss", "val_accuracy"} <= set(logs[0]) & set(classifier.history_)
    expected = classifier.predict_proba(ROWS)
    assert_allclose(classifier.model_(classifier.preprocessor_(raw_inputs())), expected, atol=1e-4)
    classifier.save("network")
    assert_allclose(keras_sam.load("network").predict_proba(ROWS), expected, atol=1e-4)
    assert len(classifier.transform(ROWS)) == 4
    record = classifier.explain(ROWS[:1])[0].to_dict()
    if model != "auto":
        assert "attention" in set(record["words"][0]) & set(record["sentences"][0])
        assert len(record["interaction"]) == len(record["sentences"])


@pytest.mark.full
def test_the_zoo(folder):
    preprocessor = layers.Preprocessor(**COLUMNS)
    preprocessor.adapt(FRAME)
    small = {"units": 2, "embedding_dim": 4}
    for name in ZOO[:-1]:
        model = keras_sam.models.build(name, preprocessor, 4, multi_label=True, **small)
        assert model.output.shape == (None, 4)
    model = keras_sam.models.build(
        "text_sam_max", preprocessor, num_classes=3, vectors=word_vectors(), units=2
    )
    model.compile(keras_sam.optimizers.LazyAdam(), "sparse_categorical_crossentropy")
    class_ids = np.unique(FRAME["team"], return_inverse=True)[1]
    batches = keras_sam.make_dataset(
        preprocessor, FRAME, class_ids, batch_size=64, shuffle=True, sample_weight=[1] * 150, seed=0
    )
    model.fit(batches, epochs=1, shuffle=False)
    expected = model.predict(keras_sam.make_dataset(preprocessor, ROWS))
    model.save("mine.keras")
    reloaded = keras.saving.load_model("mine.keras")
    assert_allclose(reloaded(preprocessor(raw_inputs())), expected, atol=1e-5)

    parts = {"preprocessor": preprocessor, "classes": TEAMS, "thresholds": 0.3, "overwrite": True}
    version = keras_sam.export.to_saved_model(model=model, path="serving", version=2, **parts)
    loaded = tf.saved_model.load(str(version))
    answer = loaded.signatures["serving_default"](**raw_inputs())
    assert_allclose(answer["probabilities"], expected, atol=1e-4)
    assert answer["selected"].numpy().tolist() == (answer["probabilities"].numpy() >= 0.3).tolist()
    assert (keras_sam.export.to_tflite(model=model, path="lite", **parts) / "model.tflite").exists()


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        "--numeric auto --ignore day,customer --categorical channel --split part",
        "--model ngram --group customer --numeric order_value --numeric customer_age --set c=2",
        "--model numeric_embedding --paper --vectors corpus --numeric order_value --time day",
        "--model text_han --vectors vectors.txt --epochs 1 --batch-size 32 --set units=2 "
        "--teacher model --unlabeled new.csv --numeric order_value --categorical channel "
        "--seed 3 --cache-dir cache --resume",
        "--model text_rnn --vectors none --epochs 1 --set units=2 --set tokenizer=wordpiece "
        "--distribute",
    ],
)
def test_train(flags, folder):
    word_vectors().save_word2vec_format("vectors.txt")
    table = "parts.csv" if "--split" in flags else "tickets.csv"
    command(f"train {table} --text text --label team --out trained {flags}")
    assert keras_sam.load("trained").classes_.tolist() == TEAMS
    assert json.loads(command("evaluate trained tickets.csv --json"))["rows"] == 150


@pytest.mark.full
def test_compare(folder):
    line = "compare tickets.csv --text text --label team --models ngram --folds 3 --sweep c=1,9"
    printed = json.loads(command(f"{line} --json --out results"))
    assert {"metric", "rows", "split", "bootstrap", "models"} <= set(printed)
    assert json.loads((folder / "results/comparison.json").read_text()) == printed
    assert {"name", "series", "model", "role", "control_of", "settings", "swept"} <= set(
        printed["models"][-1]
    )
    assert {"accuracy", "intervals", "differences", "seconds", "folds", "by_sentences"} <= set(
        printed["models"][-1]
    )
    nothing = dict.fromkeys(["vectors", "encoder", "teacher", "folds", "sweep", "out"])
    for splitting in ({"split": "part"}, {"groups": "customer"}, {"times": "day"}):
        result = keras_sam.compare(
            FRAME,
            FRAME["team"],
            models={"mine": own_model} if "split" in splitting else ["ngram"],
            overwrite=False,
            verbose=False,
            epochs=1,
            text="text",
            numeric=(),
            categorical=["channel"],
            **{name: FRAME[column] for name, column in splitting.items()} | nothing,
        )
        assert {"stratified guess", "ngram"} <= {row["name"] for row in result.to_dict()["models"]}
    assert "ngram" in str(result)
    assert {"scores", "sentences"} <= set(result.plots())
