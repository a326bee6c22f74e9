"""The scikit-learn regressor. Pickles name this module."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from keras_sam.errors import KerasSamError
from keras_sam.estimator import DocumentEstimator, documented

if TYPE_CHECKING:
    import keras

    from keras_sam.explain import Explanations


@documented
class DocumentRegressor(RegressorMixin, DocumentEstimator):
    """Predicts a number from documents, and from the numbers, categories and dates beside them.

    It takes the options and the kinds of `X` that `DocumentClassifier` takes. Give targets in their
    own units: it finds a scale for skewed ones, and keeps outliers from dragging the fit.

    Attributes:
        preprocessor_: The adapted `Preprocessor`.
        model_: The `keras.Model` from the preprocessor's outputs to values, `(batch, 1)`.
        history_: The figures of each epoch, by name. Losses are on the model's own scale.

    Example:
        ```python
        flats = keras_sam.sample_data.synthetic_listings(300)
        regressor = keras_sam.DocumentRegressor(
            model="ngram", text="description", numeric="area", dates="listed"
        )
        regressor.fit(flats, flats["rent"])
        regressor.predict_interval(flats[:5])  # (5, 2)
        ```
    """

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        validation_data: tuple[Any, Any] | None = None,
        groups: Any = None,
        times: Any = None,
        sample_weight: Any = None,
        callbacks: Sequence["keras.callbacks.Callback"] | None = None,
        unlabeled: Any = None,
    ) -> Self:
        """Train, and return this regressor.

        Args:
            X: The rows.
            y: A number for each row, paired by position. Rows without one are skipped.
            validation_data: `(X, y)` to choose on and to size the intervals by. By default, rows
                are held out.
            groups, times, sample_weight, callbacks, unlabeled: As for `DocumentClassifier.fit`.
        """
        rows = {"validation_data": validation_data, "groups": groups, "times": times}
        return self._fit(
            X, y, callbacks, unlabeled, task="regression", sample_weight=sample_weight, **rows
        )

    def predict(self, X: Any) -> np.ndarray:
        """Each row's expected value, `(rows,)`."""
        return self._predictor.task.decode(self._predictions(X).decisions)

    def predict_interval(self, X: Any) -> np.ndarray:
        """The lower and upper ends, `(rows, 2)`, that hold the true value for 90% of new rows."""
        if (interval := self._predictions(X).interval) is None:
            raise KerasSamError(
                "Too few rows were held out, so this model has no intervals. Train it on more "
                "rows, with validation_data, or with a larger validation_fraction."
            )
        return interval

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 is perfect, and 0 is as good as the mean of `y`. Rows without a `y` are skipped."""
        return self._score(X, y, sample_weight)

    def explain(self, X: Any) -> "Explanations":
        """What each word, sentence and other column adds to the value, in the target's units.

        Returns:
            One explanation for each row, with `to_dict()` and `to_html()`.
        """
        return self._explain(X, None)
