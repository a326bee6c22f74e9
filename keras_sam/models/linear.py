"""The two models that are linear in their features."""

import keras

from keras_sam.errors import KerasSamError
from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.mean_vector import MeanWordVector
from keras_sam.layers.parts.ngram_linear import NgramLinear
from keras_sam.models.blueprint import NGRAM_LOGITS, Blueprint, Inputs, as_embedding

MEAN_WORD_VECTOR = "mean_word_vector"
NUMERIC_TERM = "numeric_term"
CATEGORY_TERM = "category_term"
_MOST_NGRAM_WEIGHTS = 12_000_000


def ngram(blueprint: Blueprint) -> keras.Model:
    """Its embedding is its class scores, since the TF-IDF vector is too wide to hand out."""
    inputs = blueprint.preprocessor.make_inputs()
    terms = [ngram_logits(blueprint, inputs, by_column=False)]
    if blueprint.numeric_columns:
        dense = keras.layers.Dense(
            blueprint.num_classes, use_bias=False, kernel_initializer="zeros", name=NUMERIC_TERM
        )
        terms.append(dense(blueprint.numbers(inputs)))
    return blueprint.model(inputs, [as_embedding([_sum(blueprint, inputs, terms)])], "ngram")


def numeric_embedding(blueprint: Blueprint) -> keras.Model:
    """Algorithm 1's embedding, with the linear SVMs as a dense layer."""
    inputs = blueprint.preprocessor.make_inputs()
    mean = MeanWordVector(*blueprint.table_shape, name=MEAN_WORD_VECTOR)
    parts = [mean(inputs["token_ids"])]
    blueprint.initialise(mean)
    if blueprint.numeric_columns:
        parts.append(blueprint.projected_numbers(inputs))
    logits = _sum(blueprint, inputs, [blueprint.logits(as_embedding(parts))])
    return blueprint.model(inputs, [logits], "numeric_embedding")


def ngram_logits(blueprint: Blueprint, inputs: Inputs, by_column: bool) -> Tensor:
    """With `by_column`, an n-gram in a title also gets a weight of its own."""
    table = blueprint.preprocessor.learnt.ngrams
    if table is None:
        raise KerasSamError(
            "This model needs n-gram counts, which a saved Preprocessor does not keep. "
            "Call preprocessor.adapt(table) first."
        )
    count = min(blueprint.settings.max_ngrams, _MOST_NGRAM_WEIGHTS // blueprint.num_classes)
    layer = NgramLinear.over(
        table.most_frequent(count, by_column),
        blueprint.num_classes,
        dtype="float32",
        name=NGRAM_LOGITS,
    )
    return layer(inputs["token_ids"], inputs.get("sentence_columns"))


def _sum(blueprint: Blueprint, inputs: Inputs, terms: list[Tensor]) -> Tensor:
    """The terms, plus a weight for each category and class."""
    if "categories" in inputs:
        terms = [
            *terms,
            blueprint.embedded_categories(inputs, blueprint.num_classes, CATEGORY_TERM),
        ]
    return terms[0] if len(terms) == 1 else keras.layers.Add(dtype="float32", name="sum")(terms)
