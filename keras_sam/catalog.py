"""The zoo's register. Listing it needs no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from keras_sam.errors import KerasSamError, suggestion
from keras_sam.settings import Settings, checked

DEFAULT_MODEL, BASELINE = "auto", "ngram"

TEXT_SAM_PAPER = {
    "max_sentences": 30,
    "max_words": 30,
    "min_count": 1,
    "scale": False,
    "dropout": 0.0,
    "word_dropout": 0.0,
    "optimizer": "sgd",
    "learning_rate": 0.001,
    "rate_decay": 1.0,
    "clip_norm": 5.0,
    "average_weights": False,
    "calibrate": False,
    "patience": 3,  # Plain SGD's loss falls slowly and unevenly.
}
WITH_ENCODER = {
    "dropout": 0.1,
    "word_dropout": 0.0,
    "batch_size": 32,
    "learning_rate": 0.001,
    "average_weights": False,
}
# A teacher's probabilities are far less noisy than labels, so `auto` learns them more freely.
AS_STUDENT = {"dropout": 0.1, "word_dropout": 0.03, "learning_rate": 0.005}
TAKE_AN_ENCODER = ("auto", "text_han", "text_sam_ave", "text_sam_max", "text_sam_att")
_TAKE_WORD_VECTORS = (*TAKE_AN_ENCODER, "text_rnn", "numeric_embedding")


@dataclass(frozen=True)
class Entry:
    description: str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    paper: Mapping[str, Any] | None = None
    vectors: str = "none"  # the source of word vectors when the user names none


ZOO = {
    "auto": Entry(
        "An encoder or TextSAM, n-grams and the other columns, weighed on held-out rows",
    ),
    "ngram": Entry(
        "TF-IDF over word n-grams with logistic regression: the baseline",
    ),
    "numeric_embedding": Entry(
        "Kuang and Davison: mean word vector, projected attributes, linear SVMs",
        defaults={"select_numeric": True, "train_embeddings": False},
        paper={"scale_numbers": False},
        vectors="corpus",
    ),
    "text_rnn": Entry(
        "One BiLSTM over the whole document",
        paper=TEXT_SAM_PAPER,
    ),
    "text_han": Entry(
        "Attention over words, then over sentences",
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_ave": Entry(
        "TextSAM: self-interaction between sentences, averaged",
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_max": Entry(
        "TextSAM: self-interaction between sentences, max-pooled",
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_att": Entry(
        "TextSAM: self-interaction between sentences, pooled by attention",
        paper=TEXT_SAM_PAPER,
    ),
}
# What applies to a model that the user's own function builds.
OWN_MODEL = Entry("A model of your own")


def entry_for(model: Any) -> Entry:
    if callable(model):
        return OWN_MODEL
    if not isinstance(model, str) or model not in ZOO:
        hint = suggestion(str(model), ZOO)
        raise KerasSamError(f'There is no model "{model}".{hint} The models are {", ".join(ZOO)}.')
    return ZOO[model]


def settings_for(
    model: Any, chosen: Mapping[str, Any], encoder: Any = None, teacher: Any = None
) -> Settings:
    """The defaults, then the model's, then its paper's if asked for, then what the user chose."""
    entry, chosen = entry_for(model), checked(chosen)
    if encoder == "auto" and model not in _TAKE_WORD_VECTORS:
        raise KerasSamError(
            f"{name_of(model)} has no use for an encoder. Drop --encoder, or choose one of "
            f"{', '.join(_TAKE_WORD_VECTORS)}."
        )
    if "members" in chosen and model != DEFAULT_MODEL:
        raise KerasSamError(
            f"Only auto has members. Drop --members, or the model {name_of(model)}."
        )
    if encoder_reads_words(model, encoder) and not callable(model):
        return _checked_for_encoder(model, Settings(**{**entry.defaults, **WITH_ENCODER, **chosen}))
    if not chosen.get("paper"):
        student = AS_STUDENT if teacher and model == DEFAULT_MODEL else {}
        return Settings(**{**entry.defaults, **student, **chosen})
    if entry.paper is None:
        published = ", ".join(name for name, other in ZOO.items() if other.paper is not None)
        raise KerasSamError(
            f"{name_of(model)} comes from no paper. Drop --paper, or choose one of {published}."
        )
    return Settings(**{**entry.defaults, **entry.paper, **chosen})


def named_encoder(encoder: Any) -> str | None:
    """The `encoder` option, if it is a Hugging Face name or a folder."""
    return None if encoder in (None, "auto", "none") else str(encoder)


def encoder_reads_words(model: Any, encoder: Any) -> bool:
    """Whether the encoder is a part of the one network. For `auto` it is a member beside others."""
    return named_encoder(encoder) is not None and model != DEFAULT_MODEL


def _checked_for_encoder(model: Any, settings: Settings) -> Settings:
    if model not in TAKE_AN_ENCODER:
        raise KerasSamError(
            f"{name_of(model)} has no use for an encoder. Drop --encoder, or choose one "
            f"of {', '.join(TAKE_AN_ENCODER)}."
        )
    if settings.paper or settings.optimizer != "adam" or settings.word_dropout:
        raise KerasSamError(
            "An encoder reads every word, and trains with Adam. Drop --paper, optimizer=sgd and "
            "word_dropout."
        )
    return settings


def name_of(model: Any) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)
