"""A preprocessor and a network as one Keras model."""

import keras

from keras_sam.errors import KerasSamError
from keras_sam.layers import Preprocessor


def end_to_end(preprocessor: Preprocessor, model: keras.Model) -> keras.Model:
    """One model from raw columns, which saves as one `.keras` file and shares `model`'s weights.

    It takes a dict with a `(batch,)` tensor or array for each column, such as a DataFrame's
    `column.to_numpy()`. Numbers are floats, with NaN for a missing one. The rest are strings, with
    `""`, and dates are in ISO 8601.

    Args:
        preprocessor: The adapted layer that `model` was built on, such as `preprocessor_`.
        model: A model of that layer's outputs, such as an estimator's `model_`.
    """
    preprocessor.check_adapted()
    columns, taken = {}, {preprocessor.name, model.name}
    for column in preprocessor.schema.columns:
        name = column.replace("/", "_")  # A layer's name has no slash, and is its own.
        while name in taken:
            name += "_"
        taken.add(name)
        dtype = "float32" if column in preprocessor.schema.numeric else "string"
        columns[column] = keras.Input((), dtype=dtype, name=name)
    return keras.Model(columns, model(_inputs_of(model, preprocessor(columns))), name="end_to_end")


def _inputs_of(model: keras.Model, given: dict[str, keras.KerasTensor]) -> object:
    """Those that the model takes, in its own structure. A subclassed model takes them all."""
    if not isinstance(model, keras.Function):
        return given
    taken = model.input
    names = list(taken) if isinstance(taken, dict) else [each.name for each in model.inputs]
    if missing := [name for name in names if name not in given]:
        raise KerasSamError(
            f"The model takes {missing}, but this preprocessor gives {list(given)}. "
            "Pass the one that the model was built on."
        )
    if isinstance(taken, dict):
        return {name: given[name] for name in names}
    return keras.tree.pack_sequence_as(taken, [given[name] for name in names])
