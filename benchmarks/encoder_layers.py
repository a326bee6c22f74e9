"""What the papers' layers add to the frozen sentence encoder, with 200 labels.

    python -m benchmarks.encoder_layers DATA

DATA holds the review tables and, in `suite`, the suite's. Each figure is the best epoch's on
validation rows, and the mean of three seeds.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from keras import ops
from sklearn.metrics import accuracy_score, roc_auc_score

import keras_sam
from keras_sam.features.vectors import name_words
from keras_sam.layers import (
    NumericProjection,
    Preprocessor,
    PretrainedEncoder,
    SelfInteractionAttention,
    WordAttention,
)
from keras_sam.layers.masking import masked_mean

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS, VALID_ROWS, BATCH, EPOCHS, SEEDS, UNITS = 200, 400, 16, 8, 3, 32
Batches = list[tuple[np.ndarray, np.ndarray]]


def mean(words: Any, real: Any) -> Any:
    return ops.sum(words, (1, 2)) / ops.sum(ops.cast(real, "float32"), (1, 2))[:, None]


def word_attention(words: Any, real: Any) -> Any:
    return masked_mean(WordAttention(UNITS)(words, mask=real), ops.any(real, 2))


def self_interaction(words: Any, real: Any) -> Any:
    sentences = WordAttention(UNITS)(words, mask=real)
    return SelfInteractionAttention("attention", UNITS)(sentences, mask=ops.any(real, 2))


def samples(file: Path) -> list[pd.DataFrame]:
    rows = pd.read_parquet(file).sample(frac=1, random_state=0)
    return [rows.query("split == 'train'")[:LABELS], rows.query("split == 'valid'")[:VALID_ROWS]]


def best_score(
    build: Callable[[], keras.Model], train: Batches, valid: Batches, score: Callable[..., float]
) -> float:
    truth, found = np.concatenate([y for _, y in valid]), np.zeros((SEEDS, EPOCHS))
    for seed in range(SEEDS):
        keras.utils.set_random_seed(seed)
        model, random = build(), np.random.default_rng(seed)
        model.optimizer.build(model.trainable_weights)
        specs = tf.TensorSpec(model.input_shape), tf.TensorSpec((None, *truth.shape[1:]))
        step = tf.function(model.train_step, input_signature=[specs])
        predict = tf.function(model, input_signature=specs[:1])
        for epoch in range(EPOCHS):
            for index in random.permutation(len(train)):
                step(train[index])
            found[seed, epoch] = score(truth, np.vstack([predict(x) for x, _ in valid]))
    return found.max(axis=1).mean()


def poolings(file: Path, label: str) -> dict[str, float]:
    """Accuracy of one dense layer over each way to pool the encoder's word vectors."""
    parts = samples(file)
    classes = np.unique(pd.concat(parts)[label])
    preprocessor = Preprocessor(text="text", encoder=ENCODER)
    preprocessor.adapt(parts[0])
    read = PretrainedEncoder.from_preset(ENCODER, vectors="words").to_numpy()

    def batches(rows: pd.DataFrame) -> Batches:
        ids, found = np.searchsorted(classes, rows[label]).astype("float32"), []
        for inputs, y in keras_sam.make_dataset(preprocessor, rows, ids, batch_size=BATCH):
            words = read(inputs["encoder_ids"].numpy())
            found.append((words[:, words.any(axis=(0, 2, 3))], y.numpy()))
        return found

    def build(pool: Callable[[Any, Any], Any]) -> keras.Model:
        words = keras.Input((None, None, read.architecture.width))
        pooled = pool(words, ops.not_equal(words[..., 0], 0))
        model = keras.Model(words, keras.layers.Dense(len(classes), "softmax")(pooled))
        model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
        return model

    train, valid = map(batches, parts)
    return {
        pool.__name__: best_score(
            lambda pool=pool: build(pool), train, valid, lambda y, p: accuracy_score(y, p.argmax(1))
        )
        for pool in (mean, word_attention, self_interaction)
    }


def projections(file: Path) -> dict[str, float]:
    """Macro AUROC from the numbers alone, along their names' vectors or along random ones."""
    parts = samples(file)
    names = list(parts[0].select_dtypes("number").columns)
    truth = pd.concat(parts)["labels"].str.get_dummies(";").to_numpy("float32")
    preprocessor = Preprocessor(text="text", numeric=names, encoder=ENCODER)
    preprocessor.adapt(parts[0])
    train, valid = (
        [
            (x["numeric"], y)
            for x, y in keras_sam.make_dataset(preprocessor, rows, own, batch_size=BATCH)
        ]
        for rows, own in zip(parts, np.split(truth, [LABELS]), strict=True)
    )
    spelt = parts[0][: len(names)].assign(text=[" ".join(name_words(name)) for name in names])
    ids = next(iter(keras_sam.make_dataset(preprocessor, spelt)))["encoder_ids"]
    meanings = PretrainedEncoder.from_preset(ENCODER, vectors="document").to_numpy()(ids.numpy())

    def build(directions: np.ndarray) -> keras.Model:
        numbers = keras.Input((len(names),))
        hidden = keras.layers.Dense(64, "relu")(NumericProjection(directions)(numbers) * len(names))
        model = keras.Model(numbers, keras.layers.Dense(truth.shape[1], "sigmoid")(hidden))
        model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
        return model

    kinds = {
        "names": meanings,
        "centred names": meanings - meanings.mean(axis=0),
        "random": np.random.default_rng(0).normal(size=meanings.shape),
    }
    return {
        name: best_score(lambda each=each: build(each), train, valid, roc_auc_score)
        for name, each in kinds.items()
    }


def show(name: str, scores: dict[str, float]) -> None:
    print(name, *(f"{kind} {score:.3f}" for kind, score in scores.items()), sep="; ", flush=True)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    show("yelp_categories", projections(data / "yelp_categories.parquet"))
    show("yelp_stars", poolings(data / "yelp_stars.parquet", "stars"))
    show("bbc_news", poolings(data / "suite" / "bbc_news.parquet", "label"))
