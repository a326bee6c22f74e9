"""Every setting: its one name, its type, its default and what it does."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from keras_sam.errors import KerasSamError, suggestion

MEMBERS = ("ngrams", "encoder", "text_sam", "columns")

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", dict: "a mapping"}


def _setting(default: Any, kind: type, meaning: str, **bounds: Any) -> Any:
    """`bounds` may hold `least`, `most`, `above`, `below` and `choices`."""
    return field(default=default, metadata={"kind": kind, "meaning": meaning, **bounds})


@dataclass(frozen=True)
class Settings:
    """A default of `None` means that the value follows from the data."""

    paper: bool = _setting(False, bool, "Use the paper's own settings and formulas")
    effort: str = _setting("normal", str, "What auto spends", choices=("quick", "normal", "best"))
    class_descriptions: Mapping[str, str] | None = _setting(
        None, dict, "Words for each class; a class that has some needs no example"
    )
    members: Sequence[str] | None = _setting(
        None, list, "What auto tries, in place of its own choice", choices=MEMBERS
    )
    metric: str | None = _setting(None, str, "The score that decisions serve, and the headline")

    tokenizer: str = _setting(
        "words", str, "Whole words or learnt subwords", choices=("words", "wordpiece")
    )
    max_tokens: int = _setting(100_000, int, "Largest vocabulary", least=3)
    min_count: int = _setting(2, int, "Words of fewer rows are unknown, as a rule", least=1)
    max_sentences: int = _setting(256, int, "Sentences read from each text cell", least=1)
    max_words: int = _setting(32, int, "Length at which a sentence wraps", least=1)

    embedding_dim: int = _setting(
        200, int, "Width of word vectors, unless given vectors set it", least=1
    )
    train_embeddings: bool = _setting(True, bool, "Go on training the given word vectors")
    units: int = _setting(50, int, "Width of each LSTM direction", least=1)
    sentence_lstm: bool = _setting(True, bool, "Run a BiLSTM over the sentences")
    scale: bool = _setting(True, bool, "Divide self-interaction scores by the root of their width")
    dropout: float = _setting(
        0.3, float, "Dropout on word, sentence and document vectors", least=0, below=1
    )
    word_dropout: float = _setting(
        0.1, float, "Share of words left out in training", least=0, below=1
    )

    freeze_encoder: bool = _setting(False, bool, "Keep the encoder's weights as they are")
    encoder_learning_rate: float | None = _setting(
        None, float, "Peak rate in the encoder's own layers", above=0
    )
    teacher_weight: float = _setting(
        0.5, float, "Share of --teacher in a labelled row's target", least=0, most=1
    )

    scale_numbers: bool = _setting(True, bool, "Signed logarithm, then standardisation")
    combine: str = _setting(
        "average", str, "How projected attributes join", choices=("average", "concatenate")
    )
    select_numeric: bool = _setting(
        False, bool, "Keep only the attributes that help on held-out rows"
    )
    descriptions: Mapping[str, str] | None = _setting(
        None, dict, "Words to use in place of a numeric column's name"
    )

    ngram_order: int = _setting(2, int, "Longest n-gram", least=1, below=4)
    max_ngrams: int = _setting(500_000, int, "Most n-grams kept; fewer with many classes", least=1)
    c: float | None = _setting(None, float, "Inverse regularisation of a linear model", above=0)

    epochs: int | None = _setting(None, int, "Run exactly this many and keep the best", least=1)
    patience: int = _setting(1, int, "Epochs without gain before training stops by itself", least=1)
    batch_size: int = _setting(64, int, "Documents in each step; fewer if they are long", least=1)
    optimizer: str = _setting("adam", str, "Row-wise Adam or plain SGD", choices=("adam", "sgd"))
    learning_rate: float = _setting(0.002, float, "Rate at the first step", above=0)
    rate_decay: float = _setting(0.75, float, "Factor on the rate over each epoch", above=0)
    clip_norm: float = _setting(0.0, float, "Largest gradient norm; 0 for no clipping", least=0)
    average_weights: bool = _setting(True, bool, "Validate and keep each epoch's mean weights")
    class_weight: Any = _setting(
        None, dict, 'A weight for each class, or "balanced"', choices=("balanced",)
    )
    clip_outliers: bool = _setting(
        True, bool, "Learn far values that nothing foretells as usual ones"
    )
    precision: str = _setting(
        "float32",
        str,
        "Arithmetic in training",
        choices=("float32", "mixed_float16", "mixed_bfloat16"),
    )
    calibrate: bool = _setting(True, bool, "Calibrate probabilities on validation rows")
    validation_fraction: float = _setting(
        0.1, float, "Share held out when no validation rows are given", least=0, below=1
    )
    seed: int = _setting(0, int, "Seed of every random choice", least=0, below=2**31)


FIELDS = {setting.name: setting for setting in fields(Settings)}


def checked(values: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings as plain Python values, without those that are `None`."""
    check_names(values)
    return {name: _checked(name, value) for name, value in values.items() if value is not None}


def check_names(values: Mapping[str, Any], known: Collection[str] = FIELDS) -> None:
    for name in values:
        if name not in known:
            hint = suggestion(name, known) or " `keras-sam models` lists the settings."
            raise KerasSamError(f'There is no setting "{name}".{hint}')


def parse(assignment: str) -> tuple[str, Any]:
    """The name and checked value of `KEY=VALUE`."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise KerasSamError(f'Expected KEY=VALUE, such as units=64, but received "{assignment}".')
    check_names({name: text})
    kind = FIELDS[name].metadata["kind"]
    if kind is list:
        return name, _checked(name, text)
    try:
        value = (
            _TRUTH[text.lower()] if kind is bool else (json.loads if kind is dict else kind)(text)
        )
    except (KeyError, ValueError):
        value = text
    return name, _checked(name, value)


def _checked(name: str, value: Any) -> Any:
    rule = FIELDS[name].metadata
    kind, choices = rule["kind"], rule.get("choices", ())
    if kind is list:
        return _names(name, value, choices)
    if hasattr(value, "item") and not getattr(value, "ndim", 1):
        value = value.item()
    if isinstance(value, str) and value in choices:
        return value
    if kind is str and not choices:
        if not isinstance(value, str | Path) or not str(value):
            raise KerasSamError(f"{name} must be a name or a path, but is {value!r}.")
        return str(value)
    if kind is str or not _is_a(kind, value):
        allowed = [f'"{choice}"' for choice in choices] + (
            [] if kind is str else [_KIND_NAMES[kind]]
        )
        raise KerasSamError(f"{name} must be {' or '.join(allowed)}, but is {value!r}.")
    for bound, words, holds in (
        ("least", "at least", lambda limit: value >= limit),
        ("most", "at most", lambda limit: value <= limit),
        ("above", "above", lambda limit: value > limit),
        ("below", "below", lambda limit: value < limit),
    ):
        if bound in rule and not holds(rule[bound]):
            raise KerasSamError(f"{name} must be {words} {rule[bound]}, but is {value!r}.")
    if kind is dict:
        return {
            str(key): getattr(item, "item", lambda item=item: item)() for key, item in value.items()
        }
    return kind(value)


def _names(name: str, value: Any, choices: Sequence[str]) -> list[str]:
    """From a list, or a text with commas, in the order of `choices`."""
    given = value if isinstance(value, list | tuple | set) else str(value).split(",")
    names = [str(each).strip() for each in given]
    for each in names or [""]:
        if each not in choices:
            raise KerasSamError(
                f'{name} cannot include "{each}".{suggestion(each, choices)} '
                f"Choose from {', '.join(choices)}."
            )
    return [each for each in choices if each in names]


def _is_a(kind: type, value: Any) -> bool:
    if kind is bool or isinstance(value, bool):
        return kind is bool and isinstance(value, bool)
    if kind is float:
        return isinstance(value, Real) and math.isfinite(value)
    return isinstance(value, Integral if kind is int else Mapping)
