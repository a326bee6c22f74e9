"""The scikit-learn estimator."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from keras_sam import catalog
from keras_sam import settings as settings_module
from keras_sam.errors import KerasSamError
from keras_sam.explain import Explanations, explain
from keras_sam.files import atomic_folder
from keras_sam.layers import Preprocessor
from keras_sam.outcome import outcome
from keras_sam.progress import note, verbosity
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder, write_folder
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, as_table, encode_labels, examples_from, feature_chunks
from keras_sam.tasks import Predictions
from keras_sam.training.pipeline import Recipe, train

_SETTINGS = tuple(settings_module.FIELDS)


class _NotFitted(KerasSamError, NotFittedError):
    pass


class DocumentClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Classifies documents, with any numeric and categorical columns that come with them.

    Args:
        model: A name from `keras_sam.models.names()`, or a function
            `(preprocessor, num_classes, multi_label)` that returns a `keras.Model`.
        text: The text column or columns. Not needed for a list of strings.
        numeric: The numeric columns, or `"auto"` for all that have no other role.
        categorical: The categorical columns.
        vectors: A word vector file, a gensim download name, `KeyedVectors`, `"corpus"` or `"none"`.
        encoder: A KerasHub preset, `hf://` name or folder, to read the words in place of the LSTM.
        teacher: The folder of a model whose probabilities are learnt as well as the labels.
        verbose: Print the data summary and progress on standard error.
        **settings: Any setting, such as `epochs=3`. `None` leaves the model's default.

    Attributes:
        classes_: The labels, sorted.
        preprocessor_: The adapted `Preprocessor`.
        model_: The `keras.Model` from the preprocessor's outputs to calibrated probabilities.
        history_: The figures of each epoch, by name.
    """

    def __init__(
        self,
        *,
        model: str | Callable[..., keras.Model] = catalog.DEFAULT_MODEL,
        text: str | Sequence[str] | None = None,
        numeric: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        vectors: Any = None,
        encoder: str | Path | None = None,
        teacher: str | Path | None = None,
        verbose: bool = True,
        **settings: Any,
    ) -> None:
        self.model, self.vectors, self.verbose = model, vectors, verbose
        self.text, self.numeric, self.categorical = text, numeric, categorical
        self.encoder, self.teacher = encoder, teacher
        settings_module.check_names(settings)
        for name in _SETTINGS:
            setattr(self, name, settings.get(name))

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        validation_data: tuple[Any, Any] | None = None,
        groups: Any = None,
        sample_weight: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        unlabeled: Any = None,
    ) -> Self:
        """Train on a DataFrame or a list of strings.

        Args:
            y: A label for each row. For multi-label data, lists of labels or a 0/1 matrix.
            validation_data: `(X, y)` to choose on. By default a share of the rows is held out.
            groups: Rows of one group stay on one side of every split.
            unlabeled: More text, like `X`, to learn word vectors from and for a teacher to label.
        """
        chosen = {name: getattr(self, name) for name in _SETTINGS}
        catalog.settings_for(self.model, chosen, self.encoder)
        with verbosity(bool(self.verbose)):
            examples = examples_from(
                X,
                y,
                text=self.text,
                numeric=self.numeric,
                categorical=self.categorical,
                validation_data=validation_data,
                groups=groups,
                sample_weight=sample_weight,
            )
            extra = None if unlabeled is None else as_table(unlabeled)
            recipe = Recipe(self.model, chosen, self.vectors, extra, callbacks or ())
            recipe = replace(recipe, encoder=self.encoder, teacher=self.teacher)
            self._fitted = train(examples, recipe)
            note("\n".join(outcome(self._fitted.record)))
        return self

    def predict(self, X: Any) -> Any:
        """Each row's label; for multi-label models its labels, in the form that `y` had."""
        return self._predictor.task.decode(self._predictions(X).decisions)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, `(rows, classes)`, in the order of `classes_`."""
        return self._predictions(X).probabilities

    def transform(self, X: Any) -> np.ndarray:
        """Each document's embedding, `(rows, width)`."""
        parts = list(self._predictor.embed_chunks(self._chunks(X)))
        return np.vstack([np.zeros((0, self._predictor.embedding_width), np.float32), *parts])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or macro-F1 for multi-label models."""
        labels, decisions = self._predictor.task, self._predictions(X).decisions
        targets = encode_labels(y, labels)
        if len(targets) != len(decisions):
            raise KerasSamError(f"X has {len(decisions)} rows, but y has {len(targets)}.")
        return labels.score(targets, decisions, sample_weight)

    def explain(self, X: Any, *, target: Any = None) -> Explanations:
        """Why each row got its prediction: signed weights of words, sentences and numbers.

        The weights refer to the class `target`, by default each row's most probable one.
        """
        with verbosity(bool(self.verbose)):
            return explain(self._predictor, self._chunks(X), target)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model folder, which `keras_sam.load` and the commands open."""
        predictor = self._predictor
        with atomic_folder(path, overwrite=overwrite, marker=manifest.FILE_NAME) as draft:
            write_folder(predictor, draft)

    @property
    def classes_(self) -> np.ndarray:
        classes = self._predictor.task.classes
        return np.array(classes, object if isinstance(classes[0], str) else None)

    @property
    def preprocessor_(self) -> Preprocessor:
        return self._predictor.preprocessor

    @property
    def model_(self) -> keras.Model:
        return self._predictor.model

    @property
    def history_(self) -> dict[str, list[float]]:
        return self._predictor.record["history"]

    @property
    def _predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise _NotFitted("This DocumentClassifier is not fitted yet. Call fit(X, y) first.")
        return self._fitted

    def _chunks(self, X: Any) -> Iterator[Columns]:
        return feature_chunks(as_table(X), self.preprocessor_.schema)

    def _predictions(self, X: Any) -> Predictions:
        return self._predictor.predict(self._chunks(X))

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return sorted([*super()._get_param_names(), *_SETTINGS])

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        defaults = type(self)().get_params()
        changed = (
            f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the files of the model folder, so it lasts as long as those do."""
        state = dict(super().__getstate__())
        if predictor := state.pop("_fitted", None):
            with tempfile.TemporaryDirectory() as folder:
                write_folder(predictor, Path(folder))
                state["_files"] = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
            layers = [predictor.model, *predictor.model._flatten_layers()]
            own = {type(each) for each in layers if not type(each).__module__.startswith("keras")}
            state["_layers"] = {kind.__name__: kind for kind in own}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict.fromkeys(_SETTINGS) | state
        if files := state.pop("_files", None):
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    (Path(folder) / name).write_bytes(content)
                state["_fitted"] = read_folder(folder, state.pop("_layers"))
        super().__setstate__(state)


def load(path: str | Path, *, custom_objects: dict[str, Any] | None = None) -> DocumentClassifier:
    """Open a model folder. `custom_objects` names any layers of your own in it."""
    predictor = read_folder(path, custom_objects)
    record, schema = predictor.record, predictor.preprocessor.schema
    classifier = DocumentClassifier(
        model=record["model"],
        text=list(schema.text),
        numeric=list(schema.numeric),
        categorical=list(schema.categorical),
        vectors=record["vectors"],
        encoder=record.get("encoder"),
        teacher=record.get("teacher"),
        **record["chosen_settings"],
    )
    classifier._fitted = predictor
    return classifier
