"""The estimators' arguments, spelt out so that `help` and an editor can show them."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from sklearn.base import BaseEstimator

from keras_sam import catalog, settings

if TYPE_CHECKING:
    import keras

_Function = TypeVar("_Function", bound=Callable[..., None])
_Class = TypeVar("_Class", bound=type)


def _checking_names(constructor: _Function) -> _Function:
    """Answer a mistyped argument with the nearest names, as `--set` does."""
    known = list(inspect.signature(constructor).parameters)

    @functools.wraps(constructor)
    def checked(*positional: Any, **given: Any) -> None:
        settings.check_names(given, known)
        constructor(*positional, **given)

    return cast(_Function, checked)


class Options(BaseEstimator):
    def __init__(
        self,
        *,
        model: "str | Callable[..., keras.Model]" = catalog.DEFAULT_MODEL,
        text: str | Sequence[str] | None = None,
        numeric: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        dates: str | Sequence[str] = (),
        vectors: Any = None,
        encoder: str | Path | None = None,
        teacher: str | Path | None = None,
        verbose: bool = True,
        # The fields of `Settings`.
        paper: bool | None = None,
        effort: Literal["quick", "normal", "best"] | None = None,
        class_descriptions: Mapping[Any, str] | None = None,
        members: str | Sequence[str] | None = None,
        metric: str | None = None,
        tokenizer: Literal["words", "wordpiece"] | None = None,
        max_tokens: int | None = None,
        min_count: int | None = None,
        max_sentences: int | None = None,
        max_words: int | None = None,
        embedding_dim: int | None = None,
        train_embeddings: bool | None = None,
        units: int | None = None,
        sentence_lstm: bool | None = None,
        scale: bool | None = None,
        dropout: float | None = None,
        word_dropout: float | None = None,
        freeze_encoder: bool | None = None,
        encoder_learning_rate: float | None = None,
        teacher_weight: float | None = None,
        scale_numbers: bool | None = None,
        combine: Literal["average", "concatenate"] | None = None,
        select_numeric: bool | None = None,
        descriptions: Mapping[str, str] | None = None,
        ngram_order: int | None = None,
        max_ngrams: int | None = None,
        c: float | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        batch_size: int | None = None,
        optimizer: Literal["adam", "sgd"] | None = None,
        learning_rate: float | None = None,
        rate_decay: float | None = None,
        clip_norm: float | None = None,
        average_weights: bool | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        clip_outliers: bool | None = None,
        precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] | None = None,
        calibrate: bool | None = None,
        validation_fraction: float | None = None,
        seed: int | None = None,
    ) -> None:
        """
        Args:
            model: A name from `keras_sam.models.names()`, or a function
                `(preprocessor, num_classes, multi_label)` that returns a `keras.Model`.
            text: The text column or columns. Not needed for a list of strings.
            numeric: The numeric columns, or `"auto"` for all that have no other role.
            categorical: The categorical columns, or `"auto"` for all that have no other role.
            dates: The columns of dates or times.
            vectors: A word vector file, a gensim download name, `KeyedVectors`, `"corpus"` or
                `"none"`.
            encoder: A pretrained encoder on Hugging Face or in a folder: a member of `auto`, or the
                word reader of `text_han` and `text_sam_*`. By default `auto` takes one that fits
                the language, if it can be downloaded. `"auto"` insists on that, and `"none"`
                never touches the network.
            teacher: The folder of a model whose probabilities are learnt as well as the labels.
            verbose: Print the data summary and progress on standard error.
        """
        given = dict(locals())
        vars(given.pop("self")).update(given)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        defaults = type(self)().get_params()
        changed = (
            f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k])
        )
        return f"{type(self).__name__}({', '.join(changed)})"


# Not as a decorator, behind which some editors lose the signature.
Options.__init__ = _checking_names(Options.__init__)  # type: ignore[method-assign]


def documented(estimator: _Class) -> _Class:
    """Put the options and the settings into the class's docstring, before its attributes."""
    lines = [inspect.getdoc(Options.__init__) or "", "", "Settings (`None` leaves the default):"]
    for name, setting in settings.FIELDS.items():
        choices = (
            setting.metadata.get("choices", ()) if setting.metadata["kind"] in (str, list) else ()
        )
        allowed = f": {', '.join(map(repr, choices))}" if choices else ""
        default = "" if setting.default is None else f" Usually {setting.default!r}."
        line = f"{name}: {setting.metadata['meaning']}{allowed}.{default}"
        lines += textwrap.wrap(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    summary, heading, rest = inspect.cleandoc(estimator.__doc__ or "").partition("Attributes:")
    estimator.__doc__ = summary + "\n".join(lines) + f"\n\n{heading}{rest}"
    return estimator
