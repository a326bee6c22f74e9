"""TextSAM on JAX or PyTorch, beside plain PyTorch, on a GPU if there is one.

    KERAS_BACKEND=jax python -m benchmarks.backends [--precision mixed_float16] [--batches N]

It needs only Keras and that back end, and runs from a clone without installing. The token ids are
synthetic, with the lengths of reviews. Plain PyTorch, which uses cuDNN, runs if it is installed.
"""

import argparse
from importlib.util import find_spec

import keras
import numpy as np

from benchmarks.networks import BATCH, CLASSES, GRID, UNITS, WIDTH, Network, rates, torch_network
from keras_sam.layers import SelfInteractionAttention, SentenceEncoder
from keras_sam.layers.parts.bi_lstm import BiLSTM

VOCABULARY, SENTENCES, WORDS = 30_000, 9, 14


def synthetic_grid(random: np.random.Generator, documents: int) -> np.ndarray:
    sentences = random.geometric(1 / SENTENCES, (documents, 1, 1))
    words = 1 + random.poisson(WORDS - 1, (documents, GRID, 1))
    real = (np.arange(GRID)[:, None] < sentences) & (np.arange(GRID) < words)
    return real * (1 + random.zipf(1.1, real.shape) % (VOCABULARY - 1))


def our_network() -> Network:
    ids = keras.Input((GRID, GRID), dtype="int32")
    sentences = BiLSTM(UNITS)(SentenceEncoder(VOCABULARY, WIDTH, UNITS)(ids))
    document = SelfInteractionAttention("max")(sentences)
    model = keras.Model(ids, keras.layers.Dense(CLASSES, "softmax", dtype="float32")(document))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model.train_on_batch, model.predict_on_batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--batches", type=int, default=16, help="a CPU needs seconds for each")
    options = parser.parse_args()
    keras.config.set_dtype_policy(options.precision)
    random, documents = np.random.default_rng(0), options.batches * BATCH
    grid, labels = synthetic_grid(random, documents), random.integers(CLASSES, size=documents)
    networks = {f"keras-sam on {keras.backend.backend()}": our_network()}
    if find_spec("torch"):
        networks["Plain PyTorch, packed"] = torch_network(VOCABULARY)
    for name, network in networks.items():
        found = rates(network, grid, labels)
        print(f"{name}: trains on {found['train']:,.0f} a second, predicts {found['predict']:,.0f}")


if __name__ == "__main__":
    main()
