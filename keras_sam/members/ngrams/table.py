"""The n-grams that a model has room for."""

from dataclasses import replace
from typing import Any

from keras_sam.errors import KerasSamError
from keras_sam.features.ngrams import NgramTable
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.ngram_linear import NgramLinear
from keras_sam.training.data import TrainingData
from keras_sam.training.plan import ENCODER, TEXT_SAM
from keras_sam.training.spec import Inputs, ModelSpec

_STREAMED: dict[str, Any] = {"learning_rate": 0.03, "rate_decay": 0.5, "batch_size": 256}
_MOST_WEIGHTS = 12_000_000


def ngram_table(spec: ModelSpec, by_column: bool) -> NgramTable:
    """With `by_column`, an n-gram in a title also gets a weight of its own."""
    table = spec.preprocessor.learnt.ngrams
    if table is None:
        raise KerasSamError(
            "This model needs n-gram counts, which a saved Preprocessor does not keep. "
            "Call preprocessor.adapt(table) first."
        )
    count = min(spec.settings.max_ngrams, _MOST_WEIGHTS // spec.task.width)
    return table.most_frequent(count, by_column)


def ngram_logits(spec: ModelSpec, inputs: Inputs, table: NgramTable) -> tuple[Tensor, NgramLinear]:
    layer = NgramLinear.over(table, spec.task.width, dtype="float32", name="ngram_logits")
    return layer(inputs["token_ids"], inputs.get("sentence_columns")), layer


def streamed(data: TrainingData) -> TrainingData:
    """For rows too many to solve exactly. Stopping early then takes the place of C."""
    if not {ENCODER, TEXT_SAM}.intersection(data.plan.members):
        own = {name: value for name, value in _STREAMED.items() if not data.options.changed(name)}
        return data.with_spec(settings=replace(data.settings, **own))
    # The user's settings and callbacks are meant for the other network.
    settings = replace(data.settings, **_STREAMED, epochs=None, optimizer="adam")
    return replace(data, options=replace(data.options, callbacks=())).with_spec(settings=settings)
