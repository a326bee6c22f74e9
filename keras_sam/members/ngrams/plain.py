"""The baseline: one linear model over TF-IDF, the numbers and the categories."""

from collections.abc import Sequence

import keras
import numpy as np
from scipy import sparse

from keras_sam.layers.masking import Tensor
from keras_sam.members.ngrams.linear import Linear, mixing
from keras_sam.members.ngrams.table import ngram_logits, ngram_table, streamed
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores
from keras_sam.training.member import Branch, Fitted
from keras_sam.training.network import Network
from keras_sam.training.spec import Inputs, ModelSpec, as_embedding

# A standardised number is far larger than a TF-IDF value, and would slow the solver down.
_SIDE_SCALE = np.float32(0.2)


class PlainNgrams(Network):
    """Its embedding is its class scores, since the TF-IDF vector is too wide to hand out."""

    name = "ngram"

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        return self._layers(spec, inputs)[0]

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted | None:
        if data.plan.solvable_rows:
            return super().fit(streamed(data), earlier)
        key = ("plain n-grams", *data.spec.numeric_columns)
        linear = Linear.over(data, key, lambda: _features(data))
        c = linear.choose_c(data)
        scores = linear.scores(data.for_choosing(), c)
        matrix, shift = np.eye(data.task.width), np.zeros(data.task.width)
        if data.plan.taught:  # A student need not stay the plain baseline.
            matrix, shift = mixing(data, scores)

        def build(_: Sequence[Tensor]) -> Branch:
            branch, words, sides = self._layers(data.spec, data.inputs)
            kernel = linear.kernel(data, data.folds.final, c) @ matrix.astype(np.float32)
            own, rest = np.split(kernel, [words.rows])
            words.kernel.assign(own)
            words.bias.assign(rest[-1] + shift)
            for layer in sides:
                own, rest = np.split(rest, [layer.weights[0].shape[0]])
                layer.set_weights([own * _SIDE_SCALE])
            return branch

        scores = Scores(scores.rows, scores.logits @ matrix + shift)
        return Fitted(self, scores, build, choices={"c": c})

    def _layers(
        self, spec: ModelSpec, inputs: Inputs
    ) -> tuple[Branch, keras.Layer, list[keras.Layer]]:
        """The branch, its n-gram layer, and the layers of the numbers and the categories."""
        logits, words = ngram_logits(spec, inputs, ngram_table(spec, by_column=False))
        terms, sides = [logits], []
        if spec.numeric_columns:
            options = {"use_bias": False, "kernel_initializer": "zeros", "name": "numeric_term"}
            sides.append(keras.layers.Dense(spec.task.width, **options))
            terms.append(sides[-1](spec.numbers(inputs)))
        if "categories" in inputs:
            sides.append(spec.category_embedding(spec.task.width, "category_term"))
            terms.append(sides[-1](inputs["categories"]))
        if sides:
            logits = keras.layers.Add(dtype="float32", name="sum")(terms)
        logits = as_embedding([logits], "ngram_embedding")
        return Branch(logits, logits, words), words, sides


def _features(data: TrainingData) -> list[sparse.csr_matrix]:
    rows, spec = data.answered, data.spec
    blocks = [ngram_table(spec, by_column=False).tf_idf.matrix(data.documents, rows)]
    if columns := spec.numeric_columns:
        blocks.append(data.documents.values("numeric", rows)[:, columns] * _SIDE_SCALE)
    if spec.preprocessor.schema.categorical:
        blocks.append(data.one_hot_categories(rows) * _SIDE_SCALE)
    return list(map(sparse.csr_matrix, blocks))
