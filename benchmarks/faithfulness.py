"""Whether the words that an explanation ranks first matter, and how long explaining takes.

    python benchmarks/faithfulness.py MODEL_DIR DATA [--split COL] [--documents 500]

From each document, the tenth of the words with the highest weights is cut out of the raw
text, which is then tokenised and predicted anew. The same is done with a random tenth.
Exits with 1 unless the first fall is three times the second.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import keras_sam
from keras_sam.explain.explanation import Span
from keras_sam.tables import ReadOptions, open_table

LEAST_RATIO = 3


def without(frame: pd.DataFrame, deleted: list[list[Span]]) -> pd.DataFrame:
    """Each row with spaces in place of its deleted words, which keeps the other offsets true."""
    rows = frame.to_dict("records")
    for row, words in zip(rows, deleted, strict=True):
        for word in words:
            cell = row[word.column]
            row[word.column] = cell[: word.start].ljust(word.end) + cell[word.end :]
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    parser.add_argument("--split", metavar="COL", help="use the rows that this column calls test")
    parser.add_argument("--documents", type=int, default=500)
    arguments = parser.parse_args()

    table = open_table([arguments.data], ReadOptions())
    frame = pd.concat(table.chunks(table.columns))
    if arguments.split:
        frame = frame[frame[arguments.split] == "test"]
    frame = frame.sample(min(arguments.documents, len(frame)), random_state=0)
    classifier = keras_sam.load(arguments.model)

    started = time.process_time()
    explanations = classifier.explain(frame)
    seconds = (time.process_time() - started) / len(frame)
    words = np.mean([len(each.words) for each in explanations])
    print(f"A document has {words:.0f} words on average, and takes {seconds:.2f} core-seconds")

    before = classifier.predict_proba(frame)
    predicted = np.arange(len(frame)), before.argmax(axis=1)
    random = np.random.default_rng(0)
    orders = {"top-ranked": lambda word: -word.weight, "random": lambda _: random.random()}
    falls = {}
    print(f"Mean top probability of {len(frame)} documents: {before.max(1).mean():.3f}")
    for name, key in orders.items():
        tenths = [sorted(e.words, key=key)[: math.ceil(len(e.words) / 10)] for e in explanations]
        fall = (before - classifier.predict_proba(without(frame, tenths)))[predicted]
        falls[name], error = fall.mean(), fall.std(ddof=1) / math.sqrt(len(fall))
        print(f"Fall without a {name} tenth: {fall.mean():.3f} (standard error {error:.3f})")
    if falls["random"] > 0:
        print(f"Ratio: {falls['top-ranked'] / falls['random']:.1f}")

    sys.exit(not falls["top-ranked"] > LEAST_RATIO * max(falls["random"], 0))


if __name__ == "__main__":
    main()
