"""Whether the figures that a small training prints are true of new rows, over seeded draws.

    python -m benchmarks.honesty DATA [--draws 5] [--effort normal] [coin few twice]

DATA holds the suite's tables and its tasks.json. Each draw is from a table's train rows, and the
new rows are up to 500 of its test rows.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_sam

SETS = ("trec6", "tweet_emotion", "tweets_es", "waimai_zh")
SIZES = (24, 100, 300)
_NEW_ROWS = 500


class Table:
    def __init__(self, data: Path, name: str, effort: str) -> None:
        about = json.loads((data / "tasks.json").read_text())[name]
        rows = pd.read_parquet(data / f"{name}.parquet")
        self.answer = "target" if "target" in rows else "label"
        self.train = rows[rows["split"] == "train"]
        test = rows[rows["split"] == "test"]
        self.new = test.sample(min(_NEW_ROWS, len(test)), random_state=0)
        roles = ("text", "numeric", "categorical", "dates")
        self.options = {role: about.get(role, []) for role in roles} | {"effort": effort}

    def fit(self, rows: pd.DataFrame, seed: int, **options: Any) -> Any:
        numbers = self.answer == "target"
        kind = keras_sam.DocumentRegressor if numbers else keras_sam.DocumentClassifier
        return kind(**self.options | options, seed=seed, verbose=False).fit(rows, rows[self.answer])

    def score(self, model: Any) -> float:
        return model.score(self.new, self.new[self.answer])


def coin(data: Path, effort: str, _: int) -> Iterator[str]:
    table, found = Table(data, "petfinder", effort), []
    for seed in range(20):
        rows = table.train.sample(200, random_state=seed)
        rows["label"] = np.random.default_rng(seed).permutation(np.arange(200) % 2)
        found.append(table.fit(rows, seed, encoder="none", effort="quick").info()["validation"])
    above = sum(each["interval"][0] > 0.5 for each in found)
    mean = np.mean([each["score"] for each in found])
    yield f"Coin toss, 20 runs: mean score {mean:.3f}; the interval lies above chance in {above}."


def few(data: Path, effort: str, draws: int) -> Iterator[str]:
    yield "| Data | Labels | Printed | New rows | Runs under the interval |\n|---|--:|--:|--:|--:|"
    for name in SETS:
        table = Table(data, name, effort)
        for size in SIZES:
            found = []
            for seed in range(draws):
                model = table.fit(table.train.sample(size, random_state=seed), seed)
                printed = model.info()["validation"]
                found.append((printed["score"], printed["interval"][0], table.score(model)))
            score, low, new = np.transpose(found)
            under = f"{np.sum(new < low)} of {draws}"
            yield f"| `{name}` | {size} | {score.mean():.3f} | {new.mean():.3f} | {under} |"


def twice(data: Path, effort: str, _: int) -> Iterator[str]:
    for name in ("tweet_emotion", "airbnb_nyc"):
        table = Table(data, name, effort)
        rows = table.train.sample(200, random_state=0)
        for copies in (1, 2):
            model = table.fit(pd.concat([rows] * copies).sample(frac=1, random_state=0), 0)
            printed = model.info()["validation"]["score"]
            line = (
                f"{name}, each row {copies}x: printed {printed:.3f}, new {table.score(model):.3f}"
            )
            if table.answer == "target":
                covered = table.new["target"].between(*model.predict_interval(table.new).T)
                line += f", intervals cover {covered.mean():.1%}"
            yield line


def main() -> None:
    parts = {"coin": coin, "few": few, "twice": twice}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--effort", default="normal")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", keras_sam.errors.KerasSamWarning)
    for part in arguments.parts:
        for line in parts[part](arguments.data, arguments.effort, arguments.draws):
            print(line, flush=True)


if __name__ == "__main__":
    main()
