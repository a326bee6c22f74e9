"""Time and memory from 100,000 to 1,000,000 documents: `python -m benchmarks.scale DATA`.

The documents are synthetic variations on real reviews: each gains a made-up word from a pool that
grows with the data, and one of 120 classes. The files are sorted by class.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import run_module

TOPICS = 24  # times five stars
FILES = 12


def write_documents(reviews: pd.DataFrame, count: int, folder: Path) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for index, topics in enumerate(np.array_split(np.arange(count) * TOPICS // count, FILES)):
        rows = reviews.sample(len(topics), replace=True, random_state=index)
        numbers = random.integers(0, count, len(topics))
        made_up = [f"topic{t} item{n}. " for t, n in zip(topics, numbers, strict=True)]
        frame = pd.DataFrame({"text": made_up + rows["text"], "label": topics * 5 + rows["stars"]})
        frame.sort_values("label").to_parquet(folder / f"{index:02}.parquet", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--characters", type=int, help="cut each review to this length")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    flags = parser.parse_args()
    reviews = pd.read_parquet(flags.data / "yelp_stars_more.parquet")
    reviews["text"] = reviews["text"].str[: flags.characters]
    print("| Documents | Epoch, s | `train`, s | Peak MB | `predict`, s | Peak MB |")
    print("|--:|--:|--:|--:|--:|--:|")
    for count in flags.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            rows, model, out = (Path(scratch) / name for name in ("rows", "model", "p.parquet"))
            write_documents(reviews, count, rows)
            roles = ["--text", "text", "--label", "label", "--model", flags.model, "--epochs", 1]
            train = run_module("keras_sam", "train", rows / "*.parquet", *roles, "--out", model)
            predict = run_module("keras_sam", "predict", model, rows / "*.parquet", "--out", out)
            history = json.loads((model / "model.json").read_text())["training"]["history"]
        figures = [count, history["seconds"][0], *train[:2], *predict[:2]]
        print("| " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
