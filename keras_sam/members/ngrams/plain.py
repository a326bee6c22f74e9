"""The baseline: one linear model over TF-IDF, the numbers and the categories."""

from collections.abc import Sequence

import keras
import numpy as np
from scipy import sparse

from keras_sam.members.ngrams.linear_fit import LinearModel, fit_linear
from keras_sam.members.ngrams.table import STREAMED, fits_in_memory, ngram_logits, ngram_table
from keras_sam.training.member import Branch, FittedMember, Member
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec, as_embedding

# A standardised number is far larger than a TF-IDF value, and would slow the solver down.
_SIDE_SCALE = np.float32(0.2)


class PlainNgrams(Member):
    """Its embedding is its class scores, since the TF-IDF vector is too wide to hand out."""

    name = "ngram"
    reads_ngrams = cross_validates = True

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        return self._layers(spec, inputs)[0]

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        if not fits_in_memory(run):
            return super().fit(run.with_defaults(STREAMED), earlier)
        model = solve_plain(run)
        branch, words, sides = self._layers(run.spec, run.inputs)
        own, rest = np.split(model.kernel, [words.rows])
        words.kernel.assign(own)
        words.bias.assign(model.bias)
        for layer in sides:
            own, rest = np.split(rest, [layer.weights[0].shape[0]])
            layer.set_weights([own * _SIDE_SCALE])
        return FittedMember(self, branch, model.scores, run.settings, choices={"c": model.c})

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


def solve_plain(run: TrainingRun) -> LinearModel:
    rows, spec = np.arange(len(run.targets)), run.spec
    blocks = [ngram_table(spec, by_column=False).tf_idf.matrix(run.documents, rows)]
    if columns := spec.numeric_columns:
        blocks.append(run.documents.values("numeric", rows)[:, columns] * _SIDE_SCALE)
    if spec.preprocessor.schema.categorical:
        blocks.append(run.one_hot_categories(rows) * _SIDE_SCALE)
    return fit_linear(run, sparse.hstack(list(map(sparse.csr_matrix, blocks)), "csr"))
