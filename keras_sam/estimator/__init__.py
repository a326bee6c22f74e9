"""What the scikit-learn estimators share."""

from keras_sam.estimator.base import DocumentEstimator
from keras_sam.estimator.options import documented

__all__ = ["DocumentEstimator", "documented"]
