"""Why a model answered as it did."""

from keras_sam.explain.explainer import explain
from keras_sam.explain.explanation import Explanation, Explanations

__all__ = ["Explanation", "Explanations", "explain"]
