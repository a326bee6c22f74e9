"""A small network over the columns that are not text."""

from collections.abc import Sequence

import keras

from keras_sam.layers.parts.tabular import PiecewiseLinear
from keras_sam.progress import verbosity
from keras_sam.training.member import Branch, FittedMember, Member, Scores
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec

_UNITS = 256
_CATEGORY_UNITS = 32
_DROPOUT = 0.3
_DEFAULTS = {
    "learning_rate": 0.003,
    "batch_size": 128,
    "epochs": None,
    "patience": 3,
    "optimizer": "adam",
    "precision": "float32",
}


class OtherColumns(Member):
    name = "other columns"
    starting_weight = 0.7

    def applies(self, spec: ModelSpec) -> bool:
        return bool(spec.numeric_columns or spec.preprocessor.schema.categorical)

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        parts = []
        if (scaler := spec.preprocessor.learnt.scaler) and spec.numeric_columns:
            numbers = spec.numbers(inputs)
            edges = [scaler.quantiles[column] for column in spec.numeric_columns]
            bins = PiecewiseLinear(edges, name="quantile_bins")(numbers)
            parts += [numbers, bins, spec.numbers(inputs, "numeric_missing")]
        if "categories" in inputs:
            categories = spec.category_embedding(_CATEGORY_UNITS, "tabular_categories")
            parts.append(categories(inputs["categories"]))
        joined = parts[0] if len(parts) == 1 else keras.layers.Concatenate(name="tabular")(parts)
        hidden = keras.layers.Dense(_UNITS, "relu", name="tabular_hidden")(joined)
        hidden = keras.layers.Dropout(_DROPOUT, name="tabular_dropout")(hidden)
        head = spec.head("tabular_logits")
        return Branch(head(hidden), head=head)

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        """Its logits are evidence beyond the base rates, which the text members already know."""
        with verbosity(False):
            fitted = super().fit(run.as_helper().with_defaults(_DEFAULTS), earlier)
        fitted.branch.head.bias.assign_sub(base := run.base_logits())
        fitted.scores = Scores(fitted.scores.rows, fitted.scores.logits - base)
        fitted.history, fitted.choices = {}, {}
        return fitted
