"""A pretrained sentence encoder under a linear head, briefly tuned on the labels."""

from keras_sam.members.encoder.member import Encoder

__all__ = ["Encoder"]
