"""How often drift's groups find a class that training never saw, and how often they cry wolf.

    python -m benchmarks.new_classes SUITE --work DIR

Each class is left out in turn, which would take hours of training. So the rows are embedded once,
by the untuned encoder from their first 128 pieces, and kept in DIR.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import keras_sam
from keras_sam.features.encoder.fetch import E5_SMALL
from keras_sam.features.landscape import Landscape

SAMPLES, ROWS, NEW_ROWS, MOST_CLASSES, MOST_TRAIN_ROWS = 20, 400, 28, 10, 6000


def rows_of(suite: Path, name: str) -> pd.DataFrame:
    rows = pd.read_parquet(suite / f"{name}.parquet").query("label != 'oos'")
    more = rows[(rows["split"] == "train") & ~rows["few"]]
    more = more.sample(min(len(more), MOST_TRAIN_ROWS), random_state=0)
    return pd.concat([rows[rows["few"]], more, rows[rows["split"] == "test"]], ignore_index=True)


def embedded(rows: pd.DataFrame) -> np.ndarray:
    preprocessor = keras_sam.layers.Preprocessor(text="text", encoder=E5_SMALL)
    preprocessor.adapt(rows)
    options = {"vectors": "document", "max_tokens": 124}
    encoder = keras_sam.layers.PretrainedEncoder.from_preset(E5_SMALL, **options).to_numpy()
    batches = keras_sam.make_dataset(preprocessor, rows, batch_size=64).as_numpy_iterator()
    return np.vstack([encoder(batch["encoder_ids"]) for batch in batches])


def trial(vectors: np.ndarray, rows: pd.DataFrame, learnt: np.ndarray, left_out: str) -> list[int]:
    """In how many samples the class is found, and how many ordinary samples are quiet."""
    random, is_new = np.random.default_rng(0), (rows["label"] == left_out).to_numpy()
    known = learnt & ~is_new
    made = Landscape.of(vectors[known], pd.factorize(rows["label"][known])[0])
    assert made
    landscape, test = Landscape.restored(*made.stored()), (rows["split"] == "test").to_numpy()
    found = quiet = 0
    for _ in range(SAMPLES):
        usual = random.permutation(vectors[test & ~is_new])[:ROWS]
        count = round(len(usual) * NEW_ROWS / ROWS)
        mixed = np.vstack([random.permutation(vectors[is_new])[:count], usual[count:]])
        first = landscape.unfamiliar_groups(mixed)[0]
        found += first.strength >= 1 and np.mean(first.rows < count) > 0.5
        quiet += landscape.unfamiliar_groups(usual)[0].strength < 1
    return [found, quiet]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in ("bbc_news", "clinc150"):
        rows = rows_of(given.suite, name)
        if not (cached := given.work / f"{name}-e5.npy").exists():
            np.save(cached, embedded(rows))
        vectors, classes = np.load(cached).astype(np.float32), np.unique(rows["label"])
        classes = np.random.default_rng(0).permutation(classes)[:MOST_CLASSES]
        for learnt in (rows["few"].to_numpy(), (rows["split"] == "train").to_numpy()):
            found, quiet = np.transpose([trial(vectors, rows, learnt, each) for each in classes])
            print(
                f"{name}, {learnt.sum():,} training rows: found in {found.mean() / SAMPLES:.0%} "
                f"({found} of {SAMPLES}), quiet in {quiet.mean() / SAMPLES:.1%} ({quiet})",
                flush=True,
            )


if __name__ == "__main__":
    main()
