"""From raw columns to explanations."""

from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf

from keras_sam.errors import warn
from keras_sam.explain.deletion import MOST_PROBABLE, Deletion, Weights
from keras_sam.explain.explanation import Explanation, Explanations, Span
from keras_sam.explain.reading import Place, Reading, read
from keras_sam.progress import Progress
from keras_sam.runtime.keras_network import full_float32
from keras_sam.runtime.names import INTERACTION, PROBABILITIES, SENTENCE_ATTENTION, WORD_ATTENTION
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns

_ROWS_AT_ONCE = 16
_traced: WeakKeyDictionary[Predictor, Any] = WeakKeyDictionary()


def explain(predictor: Predictor, chunks: Iterable[Columns], target: Any = None) -> Explanations:
    return Explanations(explain_lazily(predictor, chunks, target))


def explain_lazily(
    predictor: Predictor, chunks: Iterable[Columns], target: Any
) -> Iterator[Explanation]:
    class_id = MOST_PROBABLE if target is None else predictor.task.index(target)
    with Progress("Explaining") as progress:
        for columns in chunks:
            yield from explain_rows(predictor, columns, class_id, progress)


def explain_rows(
    predictor: Predictor, columns: Columns, class_ids: np.ndarray | int, progress: Progress
) -> list[Explanation]:
    """`class_ids` is the target of each row, or of all."""
    preprocessor = predictor.preprocessor
    documents = preprocessor.encode(columns)
    targets = np.broadcast_to(class_ids, len(documents)).astype(np.int32)
    order = np.argsort(documents.sentence_counts, kind="stable")
    explained = {}
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        inputs = documents.inputs(rows)
        texts = [{name: columns[name][row] for name in preprocessor.schema.text} for row in rows]
        readings = [read(preprocessor.vectorizer.tokenizer, each) for each in texts]
        grids = np.stack([each.grid(inputs["token_ids"].shape[1:]) for each in readings])
        batch = _weigh(predictor, inputs, grids, targets[rows])
        labels = predictor.task.texts(predictor.predictions(batch.outputs[PROBABILITIES]).decisions)
        for index, row in enumerate(rows):
            weights = tf.nest.map_structure(lambda each, index=index: each[index], batch)
            explained[row] = Explanation(
                label=labels[index],
                **_by_name(predictor, weights),
                **_spans(texts[index], readings[index], grids[index], weights),
                texts=texts[index],
                values={n: columns[n][row] for n in columns if n not in texts[index]},
                cut=bool(documents.lost[row]),
            )
        progress.advance(len(rows))
    return [explained[row] for row in range(len(order))]


@full_float32()
def _weigh(predictor: Predictor, inputs: dict[str, np.ndarray], *others: np.ndarray) -> Weights:
    """`Deletion`, traced once for each predictor, on NumPy arrays."""
    if predictor not in _traced:
        specs = predictor.preprocessor.output_specs()
        _traced[predictor] = tf.function(
            Deletion(predictor), autograph=False
        ).get_concrete_function(
            specs, tf.TensorSpec([None] * 3, tf.int32), tf.TensorSpec([None], tf.int32)
        )
    weights = _traced[predictor](*tf.nest.map_structure(tf.constant, (inputs, *others)))
    return tf.nest.map_structure(_finite, weights)


def _finite(tensor: tf.Tensor) -> np.ndarray:
    values = tensor.numpy()
    if not np.isfinite(values).all():
        warn(
            "The model answered NaN for a row or a shortened copy of one, so those figures are "
            "given as 0. Make it accept a document without words."
        )
    return np.nan_to_num(values, posinf=0, neginf=0)


def _by_name(predictor: Predictor, weights: Weights) -> dict[str, Any]:
    schema, classes = predictor.preprocessor.schema, predictor.task.names

    def named(names: tuple[str, ...], numbers: Any) -> dict[str, float]:
        return dict(zip(names, map(float, numbers), strict=True))

    return {
        "target": classes[weights.targets],
        "probabilities": named(classes, weights.outputs[PROBABILITIES]),
        "numeric": named(schema.numeric, weights.columns.get("numeric", ())),
        "categorical": named(schema.categorical, weights.columns.get("categories", ())),
    }


def _spans(
    texts: dict[str, str], reading: Reading, grid: np.ndarray, weights: Weights
) -> dict[str, Any]:
    def spans(places: list[Place], *figures: np.ndarray | None) -> list[Span]:
        lists = [[None] * len(places) if each is None else each.tolist() for each in figures]
        return [
            Span(column, texts[column][start:end], start, end, *rest)
            for (column, start, end), *rest in zip(places, *lists, strict=False)
        ]

    def attention(name: str, shape: tuple[int, ...]) -> np.ndarray | None:
        """In a model of the user's own, the layer may attend to other things than these."""
        scores = weights.outputs.get(name)
        return scores if scores is not None and scores.shape == shape else None

    count, height = len(reading.sentences), len(grid)
    of_words = attention(WORD_ATTENTION, grid.shape)
    of_sentences = attention(SENTENCE_ATTENTION, (height,))
    interaction = attention(INTERACTION, (height, height))
    if of_words is not None:
        of_words = np.bincount(grid[grid >= 0], of_words[grid >= 0])
    if interaction is not None:
        interaction = interaction[:count, :count].copy()
        if of_sentences is None:
            of_sentences = interaction.sum(axis=0) / max(count, 1)
    return {
        "words": spans(reading.words, weights.words, of_words, weights.weighed),
        "sentences": spans(reading.sentences, weights.sentences, of_sentences),
        "interaction": interaction,
    }
