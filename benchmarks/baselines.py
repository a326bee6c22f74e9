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

from benchmarks.networks import BATCH, GRID, Network, keras_network, rates, seconds, torch_network

BATCHES = 16


def token_grid(texts: list[str]) -> tuple[np.ndarray, int]:
    counts = Counter(word for text in texts for word in re.findall(r"\w+", text.lower()))
    ids = {word: i for i, word in enumerate((w for w, n in counts.items() if n > 1), start=2)}
    grid = np.zeros((BATCH * BATCHES, GRID, GRID), np.int64)
    for row, text in enumerate(texts[: len(grid)]):
        pieces = (re.findall(r"\w+", part) for part in re.split(r"[.!?]\s|\n", text.lower()))
        for line, words in enumerate(([each for each in pieces if each] or [[""]])[:GRID]):
            grid[row, line, : len(words)] = [ids.get(word, 1) for word in words[:GRID]]
    return grid, len(ids) + 2


def latency(work: Callable[[int], Any]) -> float:
    """The median milliseconds over the first hundred documents, taken one at a time."""
    return 1000 * statistics.median(seconds(lambda row=row: work(row)) for row in range(100))


def time_network(make: Callable[[int], Network], texts: list[str], labels: np.ndarray) -> dict:
    grid, vocabulary_size = token_grid(texts)
    _, predict = network = make(vocabulary_size)
    found = rates(network, grid, labels)
    return found | {"latency": latency(lambda row: predict(grid[row : row + 1]))}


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
