"""How often drift's groups find a class that training never saw, and how often they cry wolf.

    python -m benchmarks.new_classes SUITE [--size few] [bbc_news clinc150]

The default model is trained without each class in turn. Of many classes, ten are left out of one
training, and come back one at a time.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import keras_sam
from keras_sam.features.landscape import LANDSCAPE, Landscape
from keras_sam.features.profile import PROFILE

SAMPLES, ROWS, NEW_SHARE, MOST_CLASSES = 20, 400, 0.07, 10


def trials(rows: pd.DataFrame, learnt: pd.Series, left_out: np.ndarray) -> Iterator[list[int]]:
    """For each class: in how many samples it is found, and how many ordinary samples are quiet."""
    is_new, random = rows["label"].isin(left_out), np.random.default_rng(0)
    train, test = rows[learnt & ~is_new], rows[(rows["split"] == "test") & ~is_new]
    model = keras_sam.DocumentClassifier(text="text", verbose=False).fit(train, train["label"])
    extras, ordinary = model._predictor.extras, model.transform(test)
    landscape = Landscape.restored(extras[PROFILE][LANDSCAPE], extras[LANDSCAPE])
    for name in left_out:
        new, found, quiet = model.transform(rows[rows["label"] == name][:100]), 0, 0
        for _ in range(SAMPLES):
            usual = random.permutation(ordinary)[:ROWS]
            count = round(len(usual) * NEW_SHARE)
            mixed = np.vstack([random.permutation(new)[:count], usual[count:]])
            first = landscape.unfamiliar_groups(mixed)[0]
            found += first.strength >= 1 and np.mean(first.rows < count) > 0.5
            quiet += landscape.unfamiliar_groups(usual)[0].strength < 1
        yield [found, quiet]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("names", nargs="*", default=["bbc_news", "clinc150"])
    parser.add_argument("--size", choices=("few", "full"), default="full")
    given = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", keras_sam.errors.KerasSamWarning)
    for name in given.names:
        rows = pd.read_parquet(given.suite / f"{name}.parquet").query("label != 'oos'")
        learnt = rows["few"] if given.size == "few" else rows["split"] == "train"
        classes = np.random.default_rng(0).permutation(np.unique(rows["label"]))
        groups = [classes[:MOST_CLASSES]] if len(classes) > MOST_CLASSES else classes[:, None]
        found, quiet = np.transpose([t for each in groups for t in trials(rows, learnt, each)])
        print(
            f"{name}, {learnt.sum():,} training rows: found in {found.mean() / SAMPLES:.0%} "
            f"({found} of {SAMPLES}), quiet in {quiet.mean() / SAMPLES:.1%} ({quiet})",
            flush=True,
        )


if __name__ == "__main__":
    main()
