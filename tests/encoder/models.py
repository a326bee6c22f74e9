"""A user's model over a tiny encoder, with random weights, shared between tests."""

from functools import cache

import keras

from keras_sam.layers import (
    DocumentVectorizer,
    Preprocessor,
    PretrainedEncoder,
    SelfInteractionAttention,
    WordAttention,
)
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import SingleLabel

TABLE = {
    "title": ["Good tea", "", "很好吃", "Late"],
    "text": ["The tea was not bad. It played!", "unplayable", "送餐太慢了。不好吃", ""],
}


@cache
def predictor(name):
    keras.utils.set_random_seed(0)
    vectorizer = DocumentVectorizer(max_sentences=8, max_bytes=2000)
    preprocessor = Preprocessor(list(TABLE), encoder=name, vectorizer=vectorizer)
    preprocessor.adapt(TABLE)
    inputs = preprocessor.make_inputs()
    words, sentences, document = PretrainedEncoder.from_preset(
        name, vectors=("words", "sentences", "document"), max_tokens=60, last_tokens=10, columns=2
    )(inputs["encoder_ids"], inputs["sentence_columns"])
    document = keras.layers.Reshape([2 * document.shape[2]])(document)
    parts = [SelfInteractionAttention()(WordAttention()(words)), WordAttention()(sentences)]
    scores = keras.layers.Dense(3, "softmax")(keras.layers.Concatenate()([*parts, document]))
    classes = ("a", "b", "c")
    model, task = keras.Model(inputs, scores), SingleLabel(classes, classes)
    return Predictor(preprocessor, model, task, record={"model": "own"})
