"""BERT as its paper gives it, in float64, one window at a time, from the checkpoint's own file."""

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from keras_sam.features.encoder.files import EncoderFiles
from tests.tiny_encoders import DEPTH, HEADS, WIDTH


def states(name, ids):
    """`(blocks, tokens, width)` for ids that include the start and the end."""
    file = load_file(EncoderFiles(name).download())
    weights = {key: value.astype(np.float64) for key, value in file.items()}

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = weights["embeddings.word_embeddings.weight"][ids]
    x += weights["embeddings.position_embeddings.weight"][: len(ids)]
    x, outputs = norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings"), []
    for at in (f"encoder.layer.{block}" for block in range(DEPTH)):
        q, k, v = (dense(x, f"{at}.attention.self.{name}") for name in ("query", "key", "value"))
        heads = [
            softmax(q[:, own] @ k[:, own].T / np.sqrt(len(own)), axis=1) @ v[:, own]
            for own in np.split(np.arange(WIDTH), HEADS)
        ]
        x = x + dense(np.hstack(heads), f"{at}.attention.output.dense")
        x = norm(x, f"{at}.attention.output")
        wide = dense(x, f"{at}.intermediate.dense")
        wide *= (1 + erf(wide / np.sqrt(2))) / 2
        x = norm(x + dense(wide, f"{at}.output.dense"), f"{at}.output")
        outputs.append(x)
    return np.array(outputs)
