"""`text_sam_max` beside the baselines, in one run: `python -m benchmarks.speed DATA`."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.baselines import latency
from benchmarks.processes import run_module

NAMES = {
    "keras": "Stock Keras, padded grid",
    "torch": "PyTorch, packed, sparse Adam",
    "tf-idf": "TF-IDF + logistic regression",
    "fasttext": "fastText",
}


def time_ours(data: Path, scratch: Path) -> dict[str, float]:
    """Everything through the command, apart from the latency."""
    file, model = data / "yelp_stars.parquet", scratch / "model"
    roles = ["--text", "text", "--label", "stars", "--split", "split"]
    training = run_module(
        "keras_sam", "train", file, *roles, "--model", "text_sam_max", "--out", model
    )
    auto = run_module("keras_sam", "train", file, *roles, "--out", scratch / "auto")
    print(
        f"A whole training: `text_sam_max` {training.seconds:.0f} s, `auto` {auto.seconds:.0f} s "
        f"({auto.seconds / training.seconds:.2f}×, peak {auto.peak_megabytes:,.0f} MB)."
    )
    epochs = json.loads((model / "model.json").read_text())["training"]["history"]["seconds"]
    rows = pd.read_parquet(file)

    texts = pd.read_parquet(data / "yelp_stars_more.parquet", columns=["text"])
    texts.to_csv(scratch / "many.csv", index=False)
    texts[:1].to_csv(scratch / "one.csv", index=False)
    many = run_module(
        "keras_sam", "predict", model, scratch / "many.csv", "--out", scratch / "p.csv"
    )
    one = run_module("keras_sam", "predict", model, scratch / "one.csv")
    helps = [run_module("keras_sam", flag).seconds for flag in ("--help", "models") * 3]
    print(f"`--help` and `models`: {statistics.median(helps):.2f} s.")
    print(f"`predict` on one row: {one.seconds:.1f} s. On all: peak {many.peak_megabytes:,.0f} MB.")

    import keras_sam

    classifier = keras_sam.load(model)
    test = rows[rows["split"] == "test"]
    print(f"Test accuracy, without word vectors: {classifier.score(test, test['stars']):.3f}.")
    return {
        "train": (rows["split"] == "train").sum() / statistics.mean(epochs[1:]),
        "predict": len(texts) / many.seconds,
        "latency": latency(lambda row: classifier.predict([test["text"].iloc[row]])),
        "memory": training.peak_megabytes,
    }


def main(data: Path) -> None:
    results = {}
    for key, name in NAMES.items():
        run = run_module("benchmarks.baselines", key, data / "yelp_stars.parquet")
        results[name] = json.loads(run.output) | {"memory": run.peak_megabytes}
    with tempfile.TemporaryDirectory() as scratch:
        results["keras-sam `text_sam_max`"] = time_ours(data, Path(scratch))
    stock = results[NAMES["keras"]]
    print("\n| | Training, documents/s | Prediction, documents/s | One document, ms | Peak MB |")
    print("|---|--:|--:|--:|--:|")
    for name, row in results.items():
        rates = (f"{row[key]:,.0f} ({row[key] / stock[key]:.1f}×)" for key in ("train", "predict"))
        print(f"| {name} | {' | '.join(rates)} | {row['latency']:.1f} | {row['memory']:,.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
