"""What a fitted classifier does to turn its probabilities into decisions that keep a promise."""

from typing import Any, Self

from keras_sam.estimator.options import Options
from keras_sam.progress import note, verbosity
from keras_sam.runtime.abstention import threshold_figures


class Deciding(Options):
    def threshold(
        self,
        X: Any,
        y: Any,
        *,
        min_precision: float | None = None,
        per_class: bool = False,
        confidence: float = 0.95,
        positive: Any = None,
        min_recall: float | None = None,
        miss_cost: float | None = None,
    ) -> Self:
        """A copy of this classifier that keeps a promise on new rows like these.

        Its `predict_frame` and exports also give `accepted`, for as many rows as the promise
        allows. With `positive`, that class's cut-off moves instead, and so the predictions change.

        Args:
            X: Rows drawn as new ones will be. Any that it learnt from are left out.
            y: Their labels. A row whose label is not one of the classes should be turned away.
            min_precision: The share of the accepted rows, or of those given `positive`, that must
                be right. Without `positive`, it is 0.95 by default.
            per_class: Promise that share for each predicted class.
            confidence: How sure the promise is. 0.5 only aims at it on average.
            positive: One class, or one of several labels, to set against the rest.
            min_recall: The share of the `positive` rows that must be found.
            miss_cost: How many false alarms are as bad as one missed `positive` row.

        Raises:
            KerasSamError: If the rows cannot promise it. The message says what they could.
        """
        from keras_sam.analysis.threshold import Request, with_threshold

        if positive is None and min_precision is None:
            min_precision = 0.95
        request = Request(min_precision, per_class, confidence, positive, min_recall, miss_cost)
        request.check(self._predictor)
        changed = type(self)(**self.get_params(deep=False))
        with verbosity(bool(self.verbose)):
            changed._fitted, result = with_threshold(self._predictor, self._examples(X, y), request)
            note(result.listings[0].note)
        return changed

    @property
    def threshold_(self) -> dict[str, Any] | None:
        """What the last `keras-sam threshold --json` printed, if the classifier has a threshold."""
        return threshold_figures(self._predictor.extras)
