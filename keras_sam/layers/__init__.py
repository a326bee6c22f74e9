"""The layers that the zoo is made of. Importing this module registers them for `.keras` files."""

import importlib
from typing import TYPE_CHECKING, Any

from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.numeric_projection import NumericProjection
from keras_sam.layers.parts import (  # noqa: F401 - private layers, which saved zoo models name
    blend,
    boosted_trees,
    evidence,
    mean_vector,
    migrated_encoder,
    sequence_encoder,
    tabular,
    word_dropout,
)
from keras_sam.layers.pretrained_encoder import PretrainedEncoder
from keras_sam.layers.self_interaction_attention import SelfInteractionAttention
from keras_sam.layers.sentence_encoder import SentenceEncoder
from keras_sam.layers.word_attention import WordAttention

if TYPE_CHECKING or ON_TENSORFLOW:
    from keras_sam import optimizers  # noqa: F401 - a compiled model's file names its optimizer
    from keras_sam.layers.document_vectorizer import DocumentVectorizer
    from keras_sam.layers.parts import ngram_linear  # noqa: F401
    from keras_sam.layers.preprocessor import Preprocessor

__all__ = [
    "DocumentVectorizer",
    "NumericProjection",
    "Preprocessor",
    "PretrainedEncoder",
    "SelfInteractionAttention",
    "SentenceEncoder",
    "WordAttention",
]
_NEED_TENSORFLOW = {
    "DocumentVectorizer": "document_vectorizer",
    "Preprocessor": "preprocessor",
}


def __getattr__(name: str) -> Any:
    """On another back end, these bring TensorFlow in only when they are asked for."""
    if name not in _NEED_TENSORFLOW:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEED_TENSORFLOW[name]}"), name)
