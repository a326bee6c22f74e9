"""Scoring a regression."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from keras_sam.tasks.scoring.bootstrap import share_interval
from keras_sam.tasks.scoring.scorer import Listing, Outcomes, Scorer, Scores, readable
from keras_sam.tasks.task import Predictions

_BANDS = 5
_POINTS_DRAWN = 1500
_BARS = 30
_ROUNDING = 1e-13  # of a sum of squares


class RegressionScorer(Scorer):
    titles: ClassVar = {
        "r2": "R²",
        "mae": "Mean absolute error",
        "rmse": "Root mean squared error",
        "interval_coverage": "Within the 90% interval",
    }
    second = "mae"
    constant = "One value for all"
    page = "values.html"

    def outcomes(self, targets: np.ndarray, predictions: Predictions) -> Outcomes:
        values = predictions.decisions.astype(np.float64)
        errors, ends = targets - values, predictions.interval
        lower, upper = (values, values) if ends is None else ends.T
        # In the model's precision, so that a target which is on an end counts as within it.
        within = (lower <= targets.astype(lower.dtype)) & (targets.astype(upper.dtype) <= upper)
        tallies = [np.ones(len(targets)), targets, targets**2, np.abs(errors), errors**2, within]
        return {
            "tallies": sparse.csr_array(np.column_stack(tallies)),
            "errors": np.abs(errors),
            "focus": np.zeros(len(targets), int),
            "targets": targets,
            "values": values,
            "widths": upper - lower,
        }

    def answers(self, predictions: Predictions) -> dict[str, Any]:
        columns = {"predicted_value": predictions.decisions}
        if predictions.interval is not None:
            columns |= zip(("lower", "upper"), predictions.interval.T, strict=True)
        return columns

    def figures(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        _, mean, square, absolute, squared, within = totals / totals[0]
        variance = square - mean**2
        varies = variance > _ROUNDING * square
        return {
            "r2": np.where(varies, 1 - squared / np.where(varies, variance, 1), squared == 0),
            "mae": absolute,
            "rmse": np.sqrt(squared),
            "interval_coverage": within,
        }

    def headline(self, outcomes: Outcomes, groups: np.ndarray | None = None) -> Scores:
        scores = super().headline(outcomes, groups)
        if groups is None:
            interval = share_interval(scores["interval_coverage"], scores["rows"])
            scores["intervals"]["interval_coverage"] = interval
        return scores

    def guess(self, targets: np.ndarray, rows: int, random: np.random.Generator) -> Predictions:
        values = np.full(rows, targets.mean())
        ends = np.tile(np.quantile(targets, [0.05, 0.95]), (rows, 1))
        return Predictions(values[:, None], values, ends[:, 0] - ends[:, 1], ends)

    def details(self, outcomes: Outcomes) -> Scores:
        values, errors = outcomes["values"], outcomes["targets"] - outcomes["values"]
        bands = np.searchsorted(np.sort(values), values) * _BANDS // len(values)
        by_value = []
        for rows in (np.flatnonzero(bands == band) for band in np.unique(bands)):
            figures = self.overall(outcomes["tallies"][rows])
            by_value.append(
                {
                    "from": float(values[rows].min()),
                    "to": float(values[rows].max()),
                    "rows": len(rows),
                    "mean_error": float(errors[rows].mean()),
                    "mae": figures["mae"],
                    "interval_coverage": figures["interval_coverage"],
                }
            )
        return {
            "mean_error": float(errors.mean()),
            "interval_width": float(outcomes["widths"].mean(dtype=np.float64)),
            "by_value": by_value,
        }

    def listings(self, scores: Scores) -> list[Listing]:
        rows = [
            [
                f"{readable(band['from'])} to {readable(band['to'])}",
                band["rows"],
                readable(band["mean_error"]),
                readable(band["mae"]),
                band["interval_coverage"],
            ]
            for band in scores["by_value"]
        ]
        header = ["Predicted", "Rows", "Mean error", "MAE", "Within interval"]
        note = "An error is the true value less the predicted one."
        return [Listing("by-value", "By predicted value", header, rows, note=note)]

    def exhibits(self, outcomes: Outcomes) -> dict[str, Any]:
        """A sample of the rows as points, and the shape of the errors without their far ends."""
        values, targets = outcomes["values"], outcomes["targets"]
        errors = targets - values
        drawn = np.random.default_rng(0).permutation(len(values))[:_POINTS_DRAWN]
        low, high = np.quantile(errors, [0.005, 0.995]).tolist()
        counts, edges = np.histogram(errors, _BARS, (low, high))
        ends = [values[drawn].min(), values[drawn].max()]
        return {
            "sampled": len(drawn) if len(drawn) < len(values) else None,
            "fit": {"rows": np.c_[values, targets][drawn], "perfect": np.c_[ends, ends]},
            "residuals": {"rows": np.c_[values, errors][drawn], "perfect": np.c_[ends, [0, 0]]},
            "shape": {"errors": np.c_[edges.repeat(2), np.pad(counts.repeat(2), 1)]},
        }
