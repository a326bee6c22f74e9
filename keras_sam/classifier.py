"""The scikit-learn classifier. Pickles name this module."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from keras_sam.estimator import DocumentEstimator, documented
from keras_sam.estimator.deciding import Deciding
from keras_sam.regressor import DocumentRegressor
from keras_sam.runtime.folder import read_folder
from keras_sam.tasks import Regression, with_classes

if TYPE_CHECKING:
    import keras

    from keras_sam.explain import Explanations


@documented
class DocumentClassifier(ClassifierMixin, DocumentEstimator, Deciding):
    """Classifies documents, with any numeric and categorical columns that come with them.

    It is a scikit-learn estimator, and its options are keyword-only. In every method, `X` is a
    DataFrame (pandas, polars or Arrow), a dict of columns, a list of records or a list of strings.

    Attributes:
        classes_: The labels, sorted.
        preprocessor_: The adapted `Preprocessor`.
        model_: The `keras.Model` from the preprocessor's outputs to calibrated probabilities.
        history_: The figures of each epoch, by name.

    Example:
        ```python
        tickets = keras_sam.sample_data.synthetic_tickets(300)
        classifier = keras_sam.DocumentClassifier(model="ngram", text="text", numeric="auto")
        classifier.fit(tickets, tickets["team"])
        classifier.predict_proba(tickets[:5])  # (5, 3)
        ```
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        validation_data: tuple[Any, Any] | None = None,
        groups: Any = None,
        times: Any = None,
        sample_weight: Any = None,
        callbacks: Sequence["keras.callbacks.Callback"] | None = None,
        unlabeled: Any = None,
        out_of_scope: Any = None,
    ) -> Self:
        """Train, and return this classifier.

        Args:
            X: The rows.
            y: A label for each row, paired by position. Rows without one are learnt from as
                `unlabeled` is, and with `class_descriptions` none needs one. For multi-label data,
                lists of labels or a 0/1 matrix, `(rows, labels)`.
            validation_data: `(X, y)` to choose on. By default a share of the rows is held out.
            groups: A group for each row. Each stays on one side of every split.
            times: A date or number for each row. The newest rows are then the ones held out.
            sample_weight: A weight for each row.
            callbacks: Keras callbacks, for whichever network is trained.
            unlabeled: More rows, like `X`, for the encoder, word vectors or a teacher.
            out_of_scope: Rows, like `X`, that belong to no class. They sharpen `novelty`.
        """
        return self._fit(
            X,
            y,
            callbacks,
            unlabeled,
            out_of_scope,
            validation_data=validation_data,
            groups=groups,
            times=times,
            sample_weight=sample_weight,
        )

    def predict(self, X: Any) -> Any:
        """Each row's label, `(rows,)`; for multi-label models its labels, in the form of `y`."""
        return self._predictor.task.decode(self._predictions(X).decisions)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, as float32 `(rows, classes)`, in the order of `classes_`."""
        return self._predictions(X).probabilities[:, self._order]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or macro-F1 for multi-label models.

        Args:
            X: The rows.
            y: Their labels. `5`, `5.0` and `"5"` are one label. Rows without one are skipped.
            sample_weight: A weight for each row.
        """
        return self._score(X, y, sample_weight)

    def explain(self, X: Any, *, target: Any = None) -> "Explanations":
        """Why each row got its prediction: signed weights of words, sentences and numbers.

        Args:
            X: The rows.
            target: The class that the weights refer to. By default, each row's predicted one.

        Returns:
            One explanation for each row, with `to_dict()` and `to_html()`.
        """
        return self._explain(X, target)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        classes = with_classes(self._predictor.task).classes
        return np.array(classes, object if isinstance(classes[0], str) else None)[self._order]

    @property
    def _order(self) -> Any:
        """scikit-learn expects the order of `np.unique`, which not every stored model has."""
        task = with_classes(self._predictor.task)
        if task.multi_label or len(set(map(type, task.classes))) > 1:
            return slice(None)
        return sorted(range(task.width), key=task.classes.__getitem__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def load(path: str | Path, *, custom_objects: dict[str, Any] | None = None) -> Any:
    """Open a model folder as a fitted `DocumentClassifier` or `DocumentRegressor`.

    Labels keep the type that training saw. A CSV file holds only text, so a model trained on one
    predicts `"5"`, which does not equal `5`: compare with `frame["rating"].astype(str)`, or use
    `score` or `evaluate`, which match the two.

    Args:
        path: A folder written by `save` or by `keras-sam train`.
        custom_objects: Any layers of your own in the model, by class name.

    Example:
        ```python
        tickets = keras_sam.sample_data.synthetic_tickets(300)
        classifier = keras_sam.DocumentClassifier(model="ngram")
        classifier.fit(tickets["text"], tickets["team"]).save("team-model")
        keras_sam.load("team-model").predict(["The parcel never came."])
        ```
    """
    predictor = read_folder(path, custom_objects)
    kind = DocumentRegressor if isinstance(predictor.task, Regression) else DocumentClassifier
    return kind._around(predictor)
