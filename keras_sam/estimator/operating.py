"""What an estimator does once it is trained and in use, whatever its task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from keras_sam.errors import KerasSamError, recorded_warnings
from keras_sam.estimator.options import Options
from keras_sam.features.profile import watched
from keras_sam.progress import verbosity
from keras_sam.runtime.folder import read_folder
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Examples, as_table, evaluation_from, prediction_frame


class Operating(Options):
    def predict_frame(self, X: Any, *, top_k: int | None = None) -> pd.DataFrame:
        """The columns that `keras-sam predict` writes, under the index of a pandas `X`.

        Args:
            X: The rows.
            top_k: Give only this many of the most probable classes.
        """
        predictor = self._predictor
        outputs = predictor.output_chunks(watched(self._chunks(X), predictor.extras))
        frames = [prediction_frame(None, predictor.task, each, top_k) for each in outputs]
        frame = pd.concat(frames or [self._no_predictions(top_k)], ignore_index=True)
        frame.attrs = {}
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else frame

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        by: Any = None,
        against: Any = None,
        metric: str | None = None,
        positive: Any = None,
    ) -> dict[str, Any]:
        """All scores with their intervals, as `keras-sam evaluate --json` prints them.

        Args:
            X: The rows.
            y: Their answers. Rows without one are skipped.
            by: A column of `X`, or a value for each row: also score each segment.
            against: An older estimator or model folder, to give the paired difference from.
            metric: The score that comes first, and that segments and differences are given in.
            positive: A class to set against the rest. Of two, the rarer is by default.

        Returns:
            A dict, which a notebook shows as tables.
        """
        from keras_sam.analysis.evaluation import evaluate

        def examples_for(model: Predictor) -> Examples:
            return evaluation_from(X, y, model.schema, model.task)

        with verbosity(bool(self.verbose)), recorded_warnings() as warned:
            found = evaluate(self._predictor, examples_for, by, _older(against), metric, positive)
        found.scores["warnings"] = warned
        return found.scores

    def suggest(self, X: Any, rows: int = 100, *, keep: Sequence[str] = ()) -> pd.DataFrame:
        """The rows that are most worth labelling next: uncertain, varied, and without repeats.

        Args:
            X: The rows to choose from. Texts that the model was trained on are left out.
            rows: How many to choose.
            keep: The columns of `X` to return. By default, all.

        Returns:
            `row`, which counts from 1, the columns of `X`, and the prediction.
        """
        from keras_sam.analysis.suggest import suggest

        predictor = self._predictor
        table = as_table(X).with_text(predictor.schema.text)
        with verbosity(bool(self.verbose)):
            frames = suggest(predictor, table, rows, table.resolve(keep) or table.columns)
            return pd.concat(frames, ignore_index=True)

    def drift(self, X: Any) -> dict[str, Any]:
        """Whether the rows differ from the training rows, as `keras-sam drift --json` prints it.

        Returns:
            A dict with `drifted`, and under `columns` each one's `drifted` and `reason`. A
            notebook shows it as tables.
        """
        from keras_sam.analysis.drift import drift

        with verbosity(bool(self.verbose)):
            return drift(self._predictor, self._chunks(X))

    def info(self) -> dict[str, Any]:
        """What the model is, as `keras-sam info --json` prints it. A notebook shows tables."""
        from keras_sam.analysis.info import info
        from keras_sam.runtime.folder import facts

        return info(facts(self._predictor))

    def _no_predictions(self, top_k: int | None) -> pd.DataFrame:
        predictor = self._predictor
        chunks = self._chunks(dict.fromkeys(predictor.schema.columns, (None,)))
        return prediction_frame(None, predictor.task, next(predictor.output_chunks(chunks)), top_k)[
            :0
        ]


def _older(against: Any) -> Predictor | None:
    if against is None or isinstance(against, Operating):
        return against and against._predictor
    if isinstance(against, str | Path):
        return read_folder(against)
    raise KerasSamError(
        f"against must be a fitted estimator or a model folder, not a {type(against).__name__}."
    )
