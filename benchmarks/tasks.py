"""The data sets that the benchmarks read from a data folder, as docs/accuracy.md lists them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_sam.sample_data import imdb_reviews

VECTORS = "vectors_en_300d.bin.gz"


@dataclass(frozen=True)
class Task:
    frame: pd.DataFrame  # with the columns `label` and `split`
    text: list[str]
    numeric: Any = ()

    @property
    def multi_label(self) -> bool:
        return isinstance(self.frame["label"].iloc[0], list)

    def part(self, name: str) -> pd.DataFrame:
        return self.frame[self.frame["split"] == name]


def load_task(name: str, data: Path) -> Task:
    def read(file: str, label: str) -> pd.DataFrame:
        return pd.read_parquet(data / f"{file}.parquet").rename(columns={label: "label"})

    match name:
        case "yelp_stars":
            return Task(read(name, "stars"), ["text"])
        case "amazon_stars":
            return Task(read(name, "stars"), ["title", "text"])
        case "clothing":
            return Task(read(name, "rating"), ["title", "text"], ["age", "positive_feedback_count"])
        case "yelp_categories":
            frame = read(name, "labels")
            frame["label"] = [[each for each in cell.split(";") if each] for cell in frame["label"]]
            return Task(frame, ["text"], list(frame.select_dtypes("number")))
        case "imdb":
            return Task(
                _split(imdb_reviews(12_000).rename(columns={"sentiment": "label"})), ["text"]
            )
        case "businesses":
            frame = read("yelp_categories", "business_id")
            frequent = frame["label"].value_counts().index[:100]
            return Task(_split(frame[frame["label"].isin(frequent)]), ["text"])
        case "long":
            reviews = read("yelp_stars", "stars").sort_values("label", kind="stable")
            by_dozen = reviews.groupby(["label", reviews.groupby("label").cumcount() // 12])
            joined = by_dozen["text"].agg("\n".join).reset_index("label")
            return Task(_split(joined.sample(1_500, random_state=0)), ["text"])
    raise SystemExit(f"Unknown task {name}.")


def _split(frame: pd.DataFrame) -> pd.DataFrame:
    parts = np.random.default_rng(0).choice(
        ["train", "valid", "test"], len(frame), p=[0.6, 0.1, 0.3]
    )
    return frame.assign(split=parts)
