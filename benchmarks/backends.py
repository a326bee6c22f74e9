"""TextSAM and the pretrained encoder on any back end, beside plain PyTorch, on a GPU if any.

    KERAS_BACKEND=jax python -m benchmarks.backends [--precision mixed_float16] [--batches N]
        [--only text_sam | encoder]

It needs only Keras and that back end, and runs from a clone without installing. The token ids are
synthetic, with the lengths of reviews. The encoder has MiniLM's sizes and random weights, and its
top three blocks learn. Plain PyTorch, which uses cuDNN, runs if it is installed.
"""

import argparse
from importlib.util import find_spec
from typing import Any

import keras
import numpy as np

from benchmarks.networks import BATCH, CLASSES, GRID, UNITS, WIDTH, Network, rates, torch_network
from keras_sam.layers import PretrainedEncoder, SelfInteractionAttention, SentenceEncoder
from keras_sam.layers.parts.bi_lstm import BiLSTM

VOCABULARY, SENTENCES, WORDS = 30_000, 9, 14
DEPTH, TUNED, ENCODER_WIDTH, HEADS, WINDOW = 6, 3, 384, 12, 128
MINILM = {
    "vocabulary_size": VOCABULARY,
    "width": ENCODER_WIDTH,
    "depth": DEPTH,
    "heads": HEADS,
    "inner_width": 4 * ENCODER_WIDTH,
    "window": WINDOW,
    "epsilon": 1e-12,
    "start_id": 1,
    "end_id": 2,
    "pooling": "mean",
    "unit_length": True,
}


def synthetic_grid(random: np.random.Generator, documents: int) -> np.ndarray:
    sentences = random.geometric(1 / SENTENCES, (documents, 1, 1))
    words = 1 + random.poisson(WORDS - 1, (documents, GRID, 1))
    real = (np.arange(GRID)[:, None] < sentences) & (np.arange(GRID) < words)
    return real * (1 + random.zipf(1.1, real.shape) % (VOCABULARY - 1))


def compiled(ids: Any, document: Any) -> Network:
    model = keras.Model(ids, keras.layers.Dense(CLASSES, "softmax", dtype="float32")(document))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model.train_on_batch, model.predict_on_batch


def our_text_sam() -> Network:
    ids = keras.Input((GRID, GRID), dtype="int32")
    sentences = BiLSTM(UNITS)(SentenceEncoder(VOCABULARY, WIDTH, UNITS)(ids))
    return compiled(ids, SelfInteractionAttention("max")(sentences))


def our_encoder() -> Network:
    ids, random = keras.Input((GRID, GRID), dtype="int32"), np.random.default_rng(0)
    encoder = PretrainedEncoder(MINILM, "document", trainable_layers=TUNED)
    for weight in encoder.weights:
        weight.assign(random.normal("norm_kernel" in weight.name, 0.02, weight.shape))
    return compiled(ids, encoder(ids))


def torch_encoder() -> Network:
    """Each document's first pieces, padded to the batch's longest."""
    import torch
    from torch import nn

    device = "cuda" if torch.cuda.is_available() else "cpu"
    words, places = (nn.Embedding(n, ENCODER_WIDTH, device=device) for n in (VOCABULARY, WINDOW))
    sizes = (ENCODER_WIDTH, HEADS, 4 * ENCODER_WIDTH)
    blocks = [
        nn.TransformerEncoderLayer(*sizes, 0.0, "gelu", batch_first=True, device=device)
        for _ in range(DEPTH)
    ]
    head = nn.Linear(ENCODER_WIDTH, CLASSES, device=device)
    nn.ModuleList([words, places, *blocks[:-TUNED]]).requires_grad_(False)
    optimizer = torch.optim.Adam(nn.ModuleList([head, *blocks[-TUNED:]]).parameters())

    def logits(grid: np.ndarray) -> Any:
        rows = [torch.from_numpy(np.r_[1, each[each > 0][: WINDOW - 2], 2]) for each in grid]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
        x, real = words(ids) + places.weight[: ids.shape[1]], ids > 0
        for block in blocks:
            x = block(x, src_key_padding_mask=~real)
        return head(nn.functional.normalize((x * real[..., None]).sum(1)))

    def step(grid: np.ndarray, labels: np.ndarray) -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(logits(grid), torch.from_numpy(labels).to(device))
        loss.backward()
        optimizer.step()
        return loss.item()  # waits for a GPU

    return step, torch.inference_mode()(lambda grid: logits(grid).cpu())


NETWORKS = {
    "text_sam": (our_text_sam, lambda: torch_network(VOCABULARY)),
    "encoder": (our_encoder, torch_encoder),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--batches", type=int, default=16, help="a CPU needs seconds for each")
    parser.add_argument("--only", choices=NETWORKS)
    options = parser.parse_args()
    keras.config.set_dtype_policy(options.precision)
    random, documents = np.random.default_rng(0), options.batches * BATCH
    grid, labels = synthetic_grid(random, documents), random.integers(CLASSES, size=documents)
    for name in [options.only] if options.only else NETWORKS:
        ours, plain = NETWORKS[name]
        makers = {f"keras-sam on {keras.backend.backend()}": ours}
        if find_spec("torch"):
            makers["plain PyTorch"] = plain
        for engine, make in makers.items():
            train, predict = rates(make(), grid, labels).values()
            print(f"{name}, {engine}: trains on {train:,.1f} a second, predicts {predict:,.1f}")


if __name__ == "__main__":
    main()
