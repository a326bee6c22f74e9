"""Kuang and Davison's numeric-attribute-powered sentence embedding."""

from keras_sam.members.numeric_paper.member import NumericEmbedding

__all__ = ["NumericEmbedding"]
