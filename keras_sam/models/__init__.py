"""The zoo: functional Keras models from a `Preprocessor`'s outputs to probabilities."""

from keras_sam.models.end_to_end import end_to_end
from keras_sam.models.zoo import build, names

__all__ = ["build", "end_to_end", "names"]
