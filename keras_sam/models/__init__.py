"""The zoo: functional Keras models from a `Preprocessor`'s outputs to probabilities."""

from keras_sam.models.zoo import build, names

__all__ = ["build", "names"]
