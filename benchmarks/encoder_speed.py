"""Prediction from raw text on banking77, beside sentence-transformers with the same encoder.

    python -m benchmarks.encoder_speed SUITE_FOLDER [--model DIR] [--peer-python PATH]

Without `--model`, the default model is first trained on five rows of each class. The peer only
embeds, at the better of two batch sizes. Loading is no part of either rate, and they take turns.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import keras_sam

# It runs in the peer's own environment, and times one pass for each batch size that it is sent.
PEER = """
import json, sys, time
from sentence_transformers import SentenceTransformer
name, texts = json.loads(input())
model = SentenceTransformer(name, device="cpu")
model.encode(texts[:64])
for line in sys.stdin:
    wall, cpu = time.perf_counter(), time.process_time()
    model.encode(texts, batch_size=int(line))
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--model", type=Path, help="a default model trained on banking77")
    parser.add_argument("--peer-python", default=sys.executable, help="has sentence-transformers")
    parser.add_argument("--rows", type=int, default=3000)
    options = parser.parse_args()

    frame = pd.read_parquet(options.suite / "banking77.parquet")
    test = frame[frame["split"] == "test"].drop_duplicates("text")
    texts = test["text"].sample(frac=1, random_state=0).tolist()[: options.rows]
    if options.model:
        classifier = keras_sam.load(options.model)
    else:
        few = frame[frame["split"] == "train"].groupby("label").head(5)
        classifier = keras_sam.DocumentClassifier(text="text").fit(few, few["label"])
    if not (name := classifier._predictor.preprocessor_config().get("encoder")):
        raise SystemExit("This model has no encoder.")
    classifier.predict(texts[:64])

    ours, theirs = [], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([options.peer_python, "-c", PEER], **pipes) as peer:
        print(json.dumps([name, texts]), file=peer.stdin, flush=True)
        for batch_size in (32, 128):
            print(batch_size, file=peer.stdin, flush=True)
            theirs.append(json.loads(peer.stdout.readline()))
            wall, cpu = time.perf_counter(), time.process_time()
            classifier.predict(texts)
            ours.append([time.perf_counter() - wall, time.process_time() - cpu])

    print(f"{len(texts):,} texts, {name}")
    for index, unit in enumerate(("second", "core-second")):
        we, they = (len(texts) / min(run[index] for run in runs) for runs in (ours, theirs))
        print(f"A {unit}: keras-sam {we:.0f}, sentence-transformers {they:.0f}: {we / they:.2f}x")


if __name__ == "__main__":
    main()
