"""The usual ways to do the same job: `python -m benchmarks.baselines NAME FILE` prints JSON.

The two networks are TextSAM-max at keras-sam's default size. They get ready token ids on the
paper's 30 x 30 grid, without punctuation, which is less text than keras-sam reads.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

BATCH, BATCHES, GRID, WIDTH, UNITS, CLASSES = 64, 16, 30, 200, 50, 5
Network = tuple[Callable[..., Any], Callable[..., Any]]


def token_grid(texts: list[str]) -> tuple[np.ndarray, int]:
    counts = Counter(word for text in texts for word in re.findall(r"\w+", text.lower()))
    ids = {word: i for i, word in enumerate((w for w, n in counts.items() if n > 1), start=2)}
    grid = np.zeros((BATCH * BATCHES, GRID, GRID), np.int64)
    for row, text in enumerate(texts[: len(grid)]):
        pieces = (re.findall(r"\w+", part) for part in re.split(r"[.!?]\s|\n", text.lower()))
        for line, words in enumerate(([each for each in pieces if each] or [[""]])[:GRID]):
            grid[row, line, : len(words)] = [ids.get(word, 1) for word in words[:GRID]]
    return grid, len(ids) + 2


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


def latency(work: Callable[[int], Any]) -> float:
    """The median milliseconds over the first hundred documents, taken one at a time."""
    return 1000 * statistics.median(seconds(lambda row=row: work(row)) for row in range(100))


def time_network(make: Callable[[int], Network], texts: list[str], labels: np.ndarray) -> dict:
    grid, vocabulary_size = token_grid(texts)
    batches = [(grid[i : i + BATCH], labels[i : i + BATCH]) for i in range(0, len(grid), BATCH)]
    step, predict = make(vocabulary_size)
    passes = {
        "train": lambda: [step(*batch) for batch in batches],
        "predict": lambda: [predict(ids) for ids, _ in batches],
    }
    step(*batches[0])
    predict(batches[0][0])
    rates = {name: len(grid) / min(seconds(work), seconds(work)) for name, work in passes.items()}
    return rates | {"latency": latency(lambda row: predict(grid[row : row + 1]))}


def time_tf_idf(texts: list[str], labels: np.ndarray) -> dict:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        OneVsRestClassifier(LogisticRegression(C=3, solver="newton-cg")),
    )
    return {
        "train": len(texts) / seconds(lambda: model.fit(texts, labels)),
        "predict": len(texts) / seconds(lambda: model.predict_proba(texts)),
        "latency": latency(lambda row: model.predict_proba(texts[row : row + 1])),
    }


def time_fasttext(texts: list[str], labels: np.ndarray) -> dict:
    import fasttext

    lines, epochs = [" ".join(re.findall(r"\w+", text.lower())) for text in texts], 5
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{y} {line}\n" for y, line in zip(labels, lines, strict=True))
        file.flush()
        started = time.perf_counter()
        model = fasttext.train_supervised(file.name, wordNgrams=2, dim=20, epoch=epochs, verbose=0)
        rate = epochs * len(lines) / (time.perf_counter() - started)
    return {
        "train": rate,
        "predict": len(lines) / seconds(lambda: model.predict(lines)),
        "latency": latency(lambda row: model.predict(lines[row : row + 1])),
    }


BASELINES: dict[str, Callable[[list[str], np.ndarray], dict]] = {
    "keras": lambda *data: time_network(keras_network, *data),
    "torch": lambda *data: time_network(torch_network, *data),
    "tf-idf": time_tf_idf,
    "fasttext": time_fasttext,
}

if __name__ == "__main__":
    rows = pd.read_parquet(sys.argv[2]).query("split == 'train'")
    stars = rows["stars"].to_numpy(np.int64) - 1
    print(json.dumps(BASELINES[sys.argv[1]](rows["text"].tolist(), stars)))
