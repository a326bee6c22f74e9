"""The default model: branches that fail in different ways, so that their blend rarely does."""

import keras

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import PiecewiseLinear
from keras_sam.models.blueprint import TABULAR_LOGITS, Blueprint, Inputs
from keras_sam.models.hierarchical import hierarchical_logits, self_interaction
from keras_sam.models.linear import ngram_logits

_TABULAR_UNITS = 256
_CATEGORY_UNITS = 32
_TABULAR_DROPOUT = 0.3


def auto(blueprint: Blueprint) -> keras.Model:
    inputs = blueprint.preprocessor.make_inputs()
    branches = [
        ngram_logits(blueprint, inputs, by_column=True),
        hierarchical_logits(blueprint, inputs, self_interaction(blueprint, "max")),
    ]
    if blueprint.numeric_columns or "categories" in inputs:
        branches.append(_tabular_logits(blueprint, inputs))
    return blueprint.model(inputs, branches, "auto")


def _tabular_logits(blueprint: Blueprint, inputs: Inputs) -> Tensor:
    """A small network over the columns that are not text."""
    parts = []
    if (scaler := blueprint.preprocessor.learnt.scaler) and blueprint.numeric_columns:
        numbers = blueprint.numbers(inputs)
        edges = [scaler.quantiles[column] for column in blueprint.numeric_columns]
        bins = PiecewiseLinear(edges, name="quantile_bins")(numbers)
        parts += [numbers, bins, blueprint.numbers(inputs, "numeric_missing")]
    if "categories" in inputs:
        parts.append(blueprint.embedded_categories(inputs, _CATEGORY_UNITS, "tabular_categories"))
    joined = parts[0] if len(parts) == 1 else keras.layers.Concatenate(name="tabular")(parts)
    hidden = keras.layers.Dense(_TABULAR_UNITS, "relu", name="tabular_hidden")(joined)
    hidden = keras.layers.Dropout(_TABULAR_DROPOUT, name="tabular_dropout")(hidden)
    return blueprint.logits(hidden, TABULAR_LOGITS)
