"""The zoo's register. It names code without importing it, so listing it needs no TensorFlow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from keras_sam.errors import KerasSamError, suggestion
from keras_sam.settings import Settings, checked

DEFAULT_MODEL = "auto"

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
    "tokenizer": "wordpiece",
    "dropout": 0.1,
    "word_dropout": 0.0,
    "batch_size": 32,
    "learning_rate": 0.001,
    "average_weights": False,
}
_TAKE_AN_ENCODER = ("auto", "text_han", "text_sam_ave", "text_sam_max", "text_sam_att")
_TAKE_WORD_VECTORS = (*_TAKE_AN_ENCODER, "text_rnn", "numeric_embedding")


@dataclass(frozen=True)
class Entry:
    description: str
    members: Callable[[Any], list[Any]]  # from the package `keras_sam.members`, in fitting order
    defaults: Mapping[str, Any] = field(default_factory=dict)
    paper: Mapping[str, Any] | None = None
    vectors: str = "none"  # the source of word vectors when the user names none


ZOO = {
    "auto": Entry(
        "An encoder or TextSAM, n-grams and the other columns, weighed on held-out rows",
        lambda members: [
            members.ngrams.WeighedNgrams(),
            members.encoder.Encoder(),
            members.text_sam.TextSam("max"),
            members.columns.OtherColumns(),
        ],
    ),
    "ngram": Entry(
        "TF-IDF over word n-grams with logistic regression: the baseline",
        lambda members: [members.ngrams.PlainNgrams()],
    ),
    "numeric_embedding": Entry(
        "Kuang and Davison: mean word vector, projected attributes, linear SVMs",
        lambda members: [members.numeric_paper.NumericEmbedding()],
        defaults={"select_numeric": True, "train_embeddings": False},
        paper={"scale_numbers": False},
        vectors="corpus",
    ),
    "text_rnn": Entry(
        "One BiLSTM over the whole document",
        lambda members: [members.text_sam.TextRnn()],
        paper=TEXT_SAM_PAPER,
    ),
    "text_han": Entry(
        "Attention over words, then over sentences",
        lambda members: [members.text_sam.TextHan()],
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_ave": Entry(
        "TextSAM: self-interaction between sentences, averaged",
        lambda members: [members.text_sam.TextSam("average")],
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_max": Entry(
        "TextSAM: self-interaction between sentences, max-pooled",
        lambda members: [members.text_sam.TextSam("max")],
        paper=TEXT_SAM_PAPER,
    ),
    "text_sam_att": Entry(
        "TextSAM: self-interaction between sentences, pooled by attention",
        lambda members: [members.text_sam.TextSam("attention")],
        paper=TEXT_SAM_PAPER,
    ),
}
# What applies to a model that the user's own function builds.
OWN_MODEL = Entry("A model of your own", lambda _: [])


def entry_for(model: Any) -> Entry:
    if callable(model):
        return OWN_MODEL
    if not isinstance(model, str) or model not in ZOO:
        hint = suggestion(str(model), ZOO)
        raise KerasSamError(f'There is no model "{model}".{hint} The models are {", ".join(ZOO)}.')
    return ZOO[model]


def settings_for(model: Any, chosen: Mapping[str, Any], encoder: Any = None) -> Settings:
    """The defaults, then the model's, then its paper's if asked for, then what the user chose."""
    entry, chosen = entry_for(model), checked(chosen)
    if encoder == "auto" and model not in _TAKE_WORD_VECTORS:
        raise KerasSamError(
            f"{name_of(model)} has no use for an encoder. Drop --encoder, or choose one of "
            f"{', '.join(_TAKE_WORD_VECTORS)}."
        )
    if preset_of(encoder) is not None:
        return _checked_for_encoder(model, Settings(**{**entry.defaults, **WITH_ENCODER, **chosen}))
    if not chosen.get("paper"):
        return Settings(**{**entry.defaults, **chosen})
    if entry.paper is None:
        published = ", ".join(name for name, other in ZOO.items() if other.paper is not None)
        raise KerasSamError(
            f"{name_of(model)} comes from no paper. Drop --paper, or choose one of {published}."
        )
    return Settings(**{**entry.defaults, **entry.paper, **chosen})


def preset_of(encoder: Any) -> Any:
    """The `encoder` option, if it names a KerasHub preset to take the word LSTM's place."""
    return None if encoder in ("auto", "none") else encoder


def _checked_for_encoder(model: Any, settings: Settings) -> Settings:
    if model not in _TAKE_AN_ENCODER:
        raise KerasSamError(
            f"{name_of(model)} has no sentence encoder to replace. Drop --encoder, or choose one "
            f"of {', '.join(_TAKE_AN_ENCODER)}."
        )
    if settings.paper or (settings.tokenizer, settings.optimizer) != ("wordpiece", "adam"):
        raise KerasSamError(
            "--encoder brings its own WordPiece tokenizer and trains with Adam. Drop --paper, "
            "tokenizer=words and optimizer=sgd."
        )
    if settings.freeze_encoder and settings.word_dropout:
        raise KerasSamError("A frozen encoder reads each document only once. Drop word_dropout.")
    return settings


def name_of(model: Any) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)
