"""The layers that the zoo is made of. Importing this module registers them for `.keras` files."""

from keras_sam import optimizers  # noqa: F401 - a compiled model's file names its optimizer
from keras_sam.layers.document_vectorizer import DocumentVectorizer
from keras_sam.layers.numeric_projection import NumericProjection
from keras_sam.layers.parts import (  # noqa: F401 - private layers, which saved zoo models name
    blend,
    keras_hub_encoder,
    mean_vector,
    ngram_linear,
    sequence_encoder,
    tabular,
    word_dropout,
)
from keras_sam.layers.preprocessor import Preprocessor
from keras_sam.layers.pretrained_encoder import PretrainedEncoder
from keras_sam.layers.self_interaction_attention import SelfInteractionAttention
from keras_sam.layers.sentence_encoder import SentenceEncoder
from keras_sam.layers.word_attention import WordAttention

__all__ = [
    "DocumentVectorizer",
    "NumericProjection",
    "Preprocessor",
    "PretrainedEncoder",
    "SelfInteractionAttention",
    "SentenceEncoder",
    "WordAttention",
]
