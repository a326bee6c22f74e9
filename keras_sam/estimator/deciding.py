"""What a fitted classifier does to turn its probabilities into decisions that keep a promise."""

from typing import Any, Self

from keras_sam.estimator.options import Options
from keras_sam.progress import note, verbosity
from keras_sam.runtime.abstention import THRESHOLD


class Deciding(Options):
    def threshold(
        self, X: Any, y: Any, *, min_precision: float = 0.95, per_class: bool = False
    ) -> Self:
        """A copy of this classifier whose `predict_frame` and exports also give `accepted`.

        It accepts as many rows as it can, by their confidence and novelty.

        Args:
            X: Rows that it did not learn from.
            y: Their labels. A row whose label is not one of the classes should be turned away.
            min_precision: The share of accepted rows that must be right.
            per_class: Reach that share for each predicted class.
        """
        from keras_sam.analysis.threshold import check_request, with_threshold

        check_request(self._predictor, min_precision)
        gated, wanted = type(self)(**self.get_params(deep=False)), float(min_precision)
        with verbosity(bool(self.verbose)):
            examples = self._examples(X, y)
            gated._fitted, result = with_threshold(self._predictor, examples, wanted, per_class)
            note(f"{result.listings[0].note} That is {result['coverage']:.1%} of these rows.")
        return gated

    @property
    def threshold_(self) -> dict[str, Any] | None:
        """What `keras-sam threshold --json` prints, if the classifier has a threshold."""
        return self._predictor.extras.get(THRESHOLD, {}).get("figures")
