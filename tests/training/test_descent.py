import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_sam import DocumentClassifier, KerasSamError
from keras_sam.layers.graph.forms import Form, traced_as
from keras_sam.tables import TEST, TRAIN, VALID, examples_from
from keras_sam.training import plan
from keras_sam.training.descent.checkpoints import Checkpoints
from keras_sam.training.descent.datasets import shuffled_batches
from keras_sam.training.options import TrainingOptions
from keras_sam.training.train import train
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets()
EXAMPLES = examples_from(FRAME, FRAME["team"], text="text", numeric=NUMERIC)


def probabilities(predictor):
    return predictor.predict(EXAMPLES.features()).probabilities


class Interrupt(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 2:
            raise KeyboardInterrupt


def test_resuming_gives_the_model_of_an_unbroken_run_and_refuses_any_change(tmp_path, capsys):
    def run(examples=EXAMPLES, settings=SMALL, **options):
        checkpoints = Checkpoints(tmp_path / "checkpoints")
        return train(
            examples, TrainingOptions("text_han", settings, checkpoints=checkpoints, **options)
        )

    unbroken = run()
    capsys.readouterr()
    after_the_last_epoch = run(resume=True)
    assert "Epoch" not in capsys.readouterr().err
    assert_array_equal(probabilities(after_the_last_epoch), probabilities(unbroken))
    with pytest.raises(KeyboardInterrupt):
        run(callbacks=[Interrupt()])
    with pytest.raises(KerasSamError, match="units changed"):
        run(settings=SMALL | {"units": 3}, resume=True)
    other = FRAME.assign(order_value=FRAME["order_value"] + 1)
    with pytest.raises(KerasSamError, match="the data changed"):
        run(examples_from(other, other["team"], text="text", numeric=NUMERIC), resume=True)
    capsys.readouterr()
    resumed = run(resume=True)
    assert "Epoch 1" not in capsys.readouterr().err
    assert_allclose(probabilities(resumed), probabilities(unbroken), atol=1e-6)
    assert resumed.record["history"]["loss"] == pytest.approx(unbroken.record["history"]["loss"])


def test_training_stops_by_itself_keeps_its_best_epoch_and_serves_callbacks(tmp_path):
    noise = np.random.default_rng(0).permutation(FRAME["team"])
    texts = [f"word{row} word{row}" for row in range(len(FRAME))]
    seen = []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.append(dict(logs))),
        keras.callbacks.TensorBoard(tmp_path),
    ]
    classifier = DocumentClassifier(
        model="text_sam_ave", calibrate=False, **SMALL | {"epochs": None}
    )
    classifier.fit(texts, noise, validation_data=(texts, FRAME["team"]), callbacks=callbacks)
    losses = [logs["val_loss"] for logs in seen]
    assert losses == classifier.history_["val_loss"]
    assert len(losses) < 10
    assert min(losses) < losses[-1]
    truth = np.searchsorted(classifier.classes_, FRAME["team"])
    kept = -np.log(classifier.predict_proba(texts)[np.arange(len(texts)), truth]).mean()
    assert kept == pytest.approx(min(losses), abs=1e-4)
    assert list(tmp_path.glob("validation/events.*"))


def test_test_rows_change_nothing():
    part = np.resize([TRAIN, TRAIN, VALID, TEST], len(FRAME))
    changed = FRAME.copy()
    changed.loc[part == TEST, ["text", "order_value", "team"]] = ["secret secret", 1e9, "billing"]
    ours, theirs = (
        train(
            examples_from(f, f["team"], text="text", numeric=NUMERIC).with_parts(part),
            TrainingOptions("ngram"),
        )
        for f in (FRAME, changed)
    )
    assert "secret" not in theirs.preprocessor.vectorizer.get_vocabulary()
    assert_array_equal(probabilities(ours), probabilities(theirs))


def test_the_gpu_form_in_mixed_precision_gives_a_float32_model_for_the_cpu():
    with traced_as(Form.STOCK):
        predictor = train(
            EXAMPLES, TrainingOptions("text_sam_max", SMALL | {"precision": "mixed_float16"})
        )
    assert {layer.compute_dtype for layer in predictor.model.layers} <= {"float32", "int32"}
    assert (probabilities(predictor).argmax(axis=1) == EXAMPLES.targets).mean() > 0.85


@pytest.mark.parametrize("model", ["ngram", pytest.param("auto", marks=pytest.mark.full)])
def test_ngrams_too_large_for_the_exact_solver_are_streamed(model, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_ENTRIES", 0)
    predictor = train(EXAMPLES, TrainingOptions(model, SMALL | {"epochs": 8}))
    ran = predictor.record["settings"] | predictor.record["members"][0]["settings"]
    # In auto the user's rate is TextSAM's, and the n-grams keep their own.
    assert ran["learning_rate"] == {"ngram": SMALL["learning_rate"], "auto": 0.03}[model]
    assert ran["rate_decay"] == 0.5
    assert "c" not in predictor.record["choices"]
    assert (probabilities(predictor).argmax(axis=1) == EXAMPLES.targets).mean() > 0.85


def test_cached_tokens_are_used_again_only_for_the_same_rows_and_splitting(tmp_path, capsys):
    runs = [
        train(EXAMPLES, TrainingOptions("ngram", s, cache_dir=tmp_path))
        for s in ({}, {}, {"max_words": 2})
    ]
    assert capsys.readouterr().err.count("tokens cached") == 1
    assert len(list(tmp_path.glob("tokens-*"))) == 2
    assert_array_equal(probabilities(runs[0]), probabilities(runs[1]))


def test_unlabeled_text_joins_the_vocabulary():
    classifier = DocumentClassifier(model="numeric_embedding", text="text", embedding_dim=4)
    classifier.fit(FRAME, FRAME["team"], unlabeled=["a novel word", "a novel thing"])
    assert "novel" in classifier.preprocessor_.vectorizer.get_vocabulary()


def test_batches_mix_a_file_that_is_sorted_by_label():
    rows, random = np.arange(6400), np.random.default_rng(0)
    batches = shuffled_batches(rows, random.integers(1, 30, len(rows)), 64, random)
    assert sorted(np.concatenate(batches)) == rows.tolist()
    assert all(0.25 < np.mean(batch < 3200) < 0.75 for batch in batches)


def test_float16_training_keeps_gradients_too_small_for_float16():
    """Adam's first step is as large as its rate, but only for a gradient that is not zero."""

    def faint(preprocessor, classes, _):
        inputs = preprocessor.make_inputs()
        hidden = keras.layers.Dense(classes, kernel_initializer="zeros", name="deep")
        x = keras.layers.Rescaling(1e-4)(keras.layers.Rescaling(1e-3)(hidden(inputs["numeric"])))
        return keras.Model(inputs, keras.layers.Softmax(dtype="float32")(x))

    settings = {"precision": "mixed_float16", "epochs": 1, "validation_fraction": 0}
    predictor = train(EXAMPLES, TrainingOptions(faint, settings))
    assert np.abs(predictor.model.get_layer("deep").kernel.numpy()).max() > 1e-6
