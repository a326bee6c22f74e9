"""TextSAM-max as one would write it in stock Keras and in plain PyTorch, and how to time it."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

BATCH, GRID, WIDTH, UNITS, CLASSES = 64, 30, 200, 50, 5
Network = tuple[Callable[..., Any], Callable[..., Any]]  # a training step, and prediction


def keras_network(vocabulary_size: int) -> Network:
    import keras
    from keras import layers, ops

    def lstm(x: Any, mask: Any) -> Any:
        return layers.Bidirectional(layers.LSTM(UNITS, return_sequences=True))(x, mask=mask)

    def penalty(mask: Any) -> Any:
        return (ops.cast(mask, "float32") - 1) * 1e9

    grid = keras.Input((GRID, GRID), dtype="int64")
    lines, present = ops.reshape(grid, (-1, GRID)), ops.max(grid, axis=2) > 0
    states = lstm(layers.Embedding(vocabulary_size, WIDTH)(lines), lines > 0)
    relevance = layers.Dense(1)(layers.Dense(2 * UNITS, "tanh")(states))
    pooled = ops.sum(ops.softmax(relevance + penalty(lines > 0)[..., None], 1) * states, axis=1)
    sentences = lstm(ops.reshape(pooled, (-1, GRID, 2 * UNITS)), present)
    keys = layers.Dense(2 * UNITS, "tanh")(sentences)
    attention = ops.softmax(ops.einsum("bid,bkd->bik", keys, keys) + penalty(present)[:, None])
    document = ops.max(ops.matmul(attention, sentences) + penalty(present)[..., None], axis=1)
    model = keras.Model(grid, layers.Dense(CLASSES, "softmax")(document))
    model.compile("adam", "sparse_categorical_crossentropy", jit_compile=False)
    return model.train_on_batch, model.predict_on_batch


def torch_network(vocabulary_size: int) -> Network:
    import torch
    from torch import nn
    from torch.nn.utils import rnn

    device = "cuda" if torch.cuda.is_available() else "cpu"
    embedding = nn.Embedding(vocabulary_size, WIDTH, sparse=True, device=device)
    parts = nn.ModuleDict(
        {
            "words": nn.LSTM(WIDTH, UNITS, bidirectional=True),
            "sentences": nn.LSTM(2 * UNITS, UNITS, bidirectional=True),
            "hidden": nn.Linear(2 * UNITS, 2 * UNITS),
            "context": nn.Linear(2 * UNITS, 1),
            "interaction": nn.Linear(2 * UNITS, 2 * UNITS),
            "head": nn.Linear(2 * UNITS, CLASSES),
        }
    ).to(device)
    sparse, dense = (
        torch.optim.SparseAdam(embedding.parameters()),
        torch.optim.Adam(parts.parameters()),
    )

    def packed(x: Any, lengths: Any) -> Any:
        return rnn.pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)

    def padded(like: Any, values: Any, filler: float = 0.0) -> Any:
        return rnn.pad_packed_sequence(like._replace(data=values), True, filler)[0]

    def logits(array: np.ndarray) -> Any:
        grid = torch.from_numpy(array).to(device)
        lengths = (grid > 0).sum(2)
        present = lengths[:, : int((lengths > 0).sum(1).max())] > 0
        words = packed(grid[lengths > 0], lengths[lengths > 0])
        states = parts["words"](words._replace(data=embedding(words.data)))[0].data
        relevance = padded(words, parts["context"](parts["hidden"](states).tanh()), -1e9)
        pooled = (relevance.softmax(1) * padded(words, states)).sum(1)
        spread = pooled.new_zeros(*present.shape, 2 * UNITS).index_put((present,), pooled)
        lines = packed(spread, present.sum(1))
        sentences = padded(lines, parts["sentences"](lines)[0].data)
        keys, penalty = parts["interaction"](sentences).tanh(), (present.float() - 1) * 1e9
        attention = (keys @ keys.mT + penalty[:, None]).softmax(2)
        return parts["head"]((attention @ sentences + penalty[..., None]).amax(1))

    def step(array: np.ndarray, labels: np.ndarray) -> float:
        sparse.zero_grad()
        dense.zero_grad()
        loss = nn.functional.cross_entropy(logits(array), torch.from_numpy(labels).to(device))
        loss.backward()
        sparse.step()
        dense.step()
        return loss.item()  # waits for a GPU

    return step, torch.inference_mode()(lambda array: logits(array).cpu())


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rates(network: Network, grid: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Documents a second, in the quicker of two passes."""
    batches = [(grid[i : i + BATCH], labels[i : i + BATCH]) for i in range(0, len(grid), BATCH)]
    step, predict = network
    passes = {
        "train": lambda: [step(*batch) for batch in batches],
        "predict": lambda: [predict(ids) for ids, _ in batches],
    }
    step(*batches[0])
    predict(batches[0][0])
    return {name: len(grid) / min(seconds(work), seconds(work)) for name, work in passes.items()}
