"""Algorithm 1's embedding under one linear SVM for each label, written into a dense layer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse

from keras_sam.errors import warn
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.mean_vector import MeanWordVector
from keras_sam.members.numeric_paper.coordinates import Coordinates
from keras_sam.tasks import Classification, MultiLabel, Task
from keras_sam.training import solver
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import Scores
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import Inputs, ModelSpec, as_embedding, seeded

DEFAULT_C = 0.01
_BYTES_A_CELL = 40  # Our copies of the features, and the solver's.
_NOTABLE_BYTES = 2e9
_CATEGORY_SCALE = 3.0  # A one-hot column varies far less than a standardised one.


class _Layers(NamedTuple):
    branch: Branch
    mean_vector: Tensor
    projection: keras.Layer | None
    categories: keras.Layer | None


class NumericEmbedding(Member):
    name = "numeric_embedding"

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        return _layers(spec, inputs).branch

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted:
        branch, scores = data.once((self, *data.spec.numeric_columns), lambda: self._solve(data))
        return Fitted(self, scores, lambda _: branch)

    def _solve(self, data: TrainingData) -> tuple[Branch, Scores]:
        train, columns = data.folds.train, data.spec.numeric_columns
        rows = train[data.weights(train) > 0]
        _announce_memory(len(rows), data.spec.table_shape[1] + len(columns))
        with seeded(data.settings.seed):
            branch, mean_vector, projection, categories = _layers(data.spec, data.inputs)

        vectors = data.predict(keras.Model(data.inputs, mean_vector), rows)
        text = Coordinates.of_text(vectors)
        blocks = {"text": text(vectors), "bias": np.ones((len(rows), 1))}
        joined = data.settings.combine == "concatenate"
        if projection:
            values = data.documents.values("numeric", rows)[:, columns]
            if joined:
                numbers = Coordinates.of_plain_numbers(values)
            else:
                numbers = Coordinates.of_averaged_numbers(values, projection.directions)
            blocks["numbers"] = numbers(values)
        if categories:
            blocks["categories"] = data.one_hot_categories(rows) * _CATEGORY_SCALE

        weights = _solve_blocks(data, rows, blocks)
        kernel = text.to_embedding @ weights["text"]
        bias = weights["bias"][0] + text.offset(weights["text"])
        if projection:
            by_number = numbers.to_embedding @ weights["numbers"]
            if joined:
                by_number = np.einsum("qd,qk->qdk", projection.directions, by_number)
            kernel = np.vstack([kernel, by_number.reshape(-1, len(bias))])
            bias = bias + numbers.offset(weights["numbers"])
        branch.head.set_weights([kernel, bias])
        if categories:
            categories.set_weights([weights["categories"] * _CATEGORY_SCALE])
        outside = data.folds.outside
        return branch, Scores(
            outside, data.predict(keras.Model(data.inputs, branch.logits), outside)
        )

    def decision_rule(self, data: TrainingData, bias: np.ndarray) -> Task:
        """The paper goes by each SVM's sign: just above the probability of a score of zero."""
        if not (data.settings.paper and isinstance(data.task, MultiLabel)):
            return data.task
        return replace(data.task, thresholds=tuple(data.task.activate(bias + 1e-5).tolist()))


def fit_svms(data: TrainingData, rows: np.ndarray, features: Any, c: float, **options: Any) -> Any:
    """For a number in place of classes, ridge regression."""
    loss = solver.hinge if isinstance(data.task, Classification) else solver.squares
    return solver.solve(features, data.taught(rows), c * data.weights(rows), loss, **options)


def mean_word_vector(spec: ModelSpec, inputs: Inputs) -> Tensor:
    """Equation 2."""
    layer = MeanWordVector(*spec.table_shape, name="mean_word_vector")
    vector = layer(inputs["token_ids"])
    spec.initialise(layer)
    return vector


def _layers(spec: ModelSpec, inputs: Inputs) -> _Layers:
    parts, projection, categories = [mean_word_vector(spec, inputs)], None, None
    if spec.numeric_columns:
        projection = spec.numeric_projection()
        parts.append(projection(spec.numbers(inputs)))
    embedding, head = as_embedding(parts, "numeric_paper_embedding"), spec.head("logits")
    logits = head(embedding)
    if "categories" in inputs:
        categories = spec.category_embedding(spec.task.width, "category_term")
        total = keras.layers.Add(dtype="float32", name="sum")
        logits = total([logits, categories(inputs["categories"])])
    return _Layers(Branch(logits, embedding, head), parts[0], projection, categories)


def _solve_blocks(data: TrainingData, rows: np.ndarray, blocks: dict[str, Any]) -> dict[str, Any]:
    """The SVMs' weights, `(features, labels)`, for each block of features."""
    if any(map(sparse.issparse, blocks.values())):
        features = sparse.hstack([sparse.csr_matrix(block) for block in blocks.values()], "csr")
    else:
        features = np.hstack(list(blocks.values()))
    kernel = fit_svms(data, rows, features, data.settings.c or DEFAULT_C, tolerance=1e-6)
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    return dict(zip(blocks, np.split(kernel, ends[:-1]), strict=True))


def _announce_memory(rows: int, width: int) -> None:
    if (needed := rows * width * _BYTES_A_CELL) > _NOTABLE_BYTES:
        warn(
            f"numeric_embedding cannot stream: its SVMs need about {needed / 1e9:.1f} GB of memory "
            f"for {rows:,} rows of {width:,} features. With less, train on fewer rows, or choose "
            "another model."
        )
