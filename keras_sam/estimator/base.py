"""Training, prediction and saving, whatever the task. Only training imports TensorFlow."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError

from keras_sam import catalog, settings
from keras_sam.errors import KerasSamError, recorded_warnings
from keras_sam.estimator.numbered_classes import for_numbered_classes
from keras_sam.estimator.operating import Operating
from keras_sam.estimator.options import Options
from keras_sam.features.profile import watched
from keras_sam.files import atomic_folder
from keras_sam.outcome import outcome
from keras_sam.progress import note, verbosity
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder, write_folder
from keras_sam.runtime.predictor import Predictor
from keras_sam.runtime.stored_model import KerasProcess
from keras_sam.tables import (
    ROLES,
    Columns,
    Examples,
    as_table,
    evaluation_from,
    examples_from,
    feature_chunks,
)
from keras_sam.tasks import Predictions

if TYPE_CHECKING:
    import keras

    from keras_sam.explain import Explanations
    from keras_sam.layers import Preprocessor
    from keras_sam.training.options import TrainingOptions


class _NotFitted(KerasSamError, NotFittedError):
    pass


class DocumentEstimator(TransformerMixin, Operating):
    """A subclass adds `fit`, `predict`, `score` and `explain`, in the words of its task."""

    def transform(self, X: Any) -> np.ndarray:
        """Each document's embedding, as float32 `(rows, width)`."""
        parts = list(self._predictor.embed_chunks(self._chunks(X)))
        return np.vstack([np.zeros((0, self._predictor.embedding_width), np.float32), *parts])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns: `embedding_0`, `embedding_1` and so on."""
        return np.array([f"embedding_{i}" for i in range(self._predictor.embedding_width)], object)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model folder, which `keras_sam.load` and the commands open.

        Args:
            path: The folder to make.
            overwrite: Replace a model that is already there.
        """
        predictor = self._predictor
        with atomic_folder(path, overwrite=overwrite, own=manifest.own_files) as draft:
            write_folder(predictor, draft)

    @property
    def preprocessor_(self) -> "Preprocessor":
        """The adapted layer from raw columns to the inputs of `model_`."""
        return self._predictor.preprocessor

    @property
    def model_(self) -> "keras.Model":
        """The trained Keras model, with any calibration."""
        return self._predictor.model

    @property
    def history_(self) -> dict[str, list[float]]:
        """The figures of each epoch, by name. Empty if no network was trained."""
        return self._predictor.record["history"]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the `X` that it was fitted on, or for a loaded model those it reads."""
        return np.array(vars(self).get("_columns", self._predictor.schema.columns), object)

    @property
    def n_features_in_(self) -> int:
        """How many they are."""
        return len(self.feature_names_in_)

    @classmethod
    def _around(cls, predictor: Predictor) -> Self:
        """A fitted estimator with the options that the predictor was trained with."""
        record, schema = predictor.record, predictor.schema
        options: dict[str, Any] = {role: list(names) for role, names in schema.roles.items()}
        options |= {name: record.get(name) for name in ("vectors", "encoder", "teacher")}
        estimator = cls(model=record["model"], **options, **record["chosen_settings"])
        estimator._fitted = predictor
        return estimator

    def _fit(
        self,
        X: Any,
        y: Any,
        callbacks: Sequence["keras.callbacks.Callback"] | None,
        unlabeled: Any,
        out_of_scope: Any = None,
        **about_rows: Any,
    ) -> Self:
        with verbosity(bool(self.verbose)):
            with recorded_warnings() as warnings:
                examples, asked = self._training(X, y, **about_rows)
            from keras_sam.training.record import kept_warnings
            from keras_sam.training.train import train

            given = {"unlabeled": unlabeled, "out_of_scope": out_of_scope}
            tables: dict[str, Any] = {
                name: as_table(rows, name) for name, rows in given.items() if rows is not None
            }
            self._fitted = train(examples, replace(asked, callbacks=callbacks or (), **tables))
            self._columns = list(examples.table.columns)
            self._fitted.record["warnings"][:0] = kept_warnings(warnings, examples)
            note("\n".join(outcome(self._fitted.record)))
        return self

    def _training(self, X: Any, y: Any, **about_rows: Any) -> tuple[Examples, "TrainingOptions"]:
        """`about_rows` are further arguments of `examples_from`."""
        chosen = {name: getattr(self, name) for name in settings.FIELDS}
        catalog.settings_for(self.model, chosen, self.encoder)
        chosen = for_numbered_classes(chosen, X, y)
        roles = {role: getattr(self, role) for role in ROLES}
        described = list(settings.checked(chosen).get("class_descriptions", ()))
        examples = examples_from(X, y, **roles, class_names=described, **about_rows)
        KerasProcess.enter()
        from keras_sam.training.options import TrainingOptions

        sources = {name: getattr(self, name) for name in ("vectors", "encoder", "teacher")}
        return examples, TrainingOptions(self.model, chosen, **sources)

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        examples = self._examples(X, y, sample_weight)
        decisions = self._predictor.predict(examples.features()).decisions
        return examples.task.score(examples.targets, decisions, examples.weights)

    def _explain(self, X: Any, target: Any) -> "Explanations":
        from keras_sam.explain import explain

        with verbosity(bool(self.verbose)):
            return explain(self._predictor, self._chunks(X), target)

    @property
    def _predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise _NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        return self._fitted

    def _chunks(self, X: Any) -> Iterator[Columns]:
        return feature_chunks(as_table(X), self._predictor.schema)

    def _examples(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        """The rows that have an answer, to score the model on."""
        schema, task = self._predictor.schema, self._predictor.task
        return evaluation_from(X, y, schema, task, sample_weight)

    def _predictions(self, X: Any) -> Predictions:
        return self._predictor.predict(watched(self._chunks(X), self._predictor.extras))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the files of the model folder, so it lasts as long as those do."""
        state = dict(super().__getstate__())
        state.pop("_columns", None)  # As in a folder, the names of unused columns are not kept.
        if predictor := state.pop("_fitted", None):
            with tempfile.TemporaryDirectory() as folder:
                write_folder(predictor, Path(folder))
                state["_files"] = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
            state["_layers"] = predictor.own_layers()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sentence_encoder" in state:
            from keras_sam.runtime.older.options import upgraded_options

            state = upgraded_options(state)
        state = vars(Options()) | state  # An older pickle lacks the newer options.
        if files := state.pop("_files", None):
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    (Path(folder) / name).write_bytes(content)
                state["_fitted"] = read_folder(folder, state.pop("_layers"))
        super().__setstate__(state)
