"""A quick student beside its teacher: accuracy, agreement, training time and rate.

    python -m benchmarks.student DATA --work DIR [--test-rows 10000] [--times 1] [--model auto]

The teacher is the default model on 500 rows of yelp_stars, and is kept in DIR. The unlabelled rows
are yelp_stars_more, repeated `--times` with a numbered word that makes each copy another text.
"""

import argparse
import multiprocessing
import time
from pathlib import Path

import numpy as np
import pandas as pd

import keras_sam


def timed(folder: Path, rows: pd.DataFrame) -> tuple[np.ndarray, float]:
    """The predictions, and rows a core-second."""
    model = keras_sam.load(folder)
    model.predict(rows[:2])
    started = time.process_time()
    return model.predict(rows), len(rows) / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--test-rows", type=int, default=10_000)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--model", default="auto", help="the student's")
    arguments = parser.parse_args()
    reviews = pd.read_parquet(arguments.data / "yelp_stars.parquet")
    train = reviews.query("split == 'train'").sample(500, random_state=0)
    test = reviews.query("split == 'test'").sample(arguments.test_rows, random_state=0)
    more = pd.read_parquet(arguments.data / "yelp_stars_more.parquet")["text"]
    pool = pd.concat([more, *(more + f" copy{n}" for n in range(1, arguments.times))])

    if not (folder := arguments.work / "teacher").exists():
        keras_sam.DocumentClassifier(text="text").fit(train, train["stars"]).save(folder)
    started = time.process_time()
    student = keras_sam.DocumentClassifier(model=arguments.model, text="text", teacher=folder)
    student.fit(train, train["stars"], unlabeled=pool.to_frame())
    print(f"The student trained in {time.process_time() - started:.0f} core-seconds.")
    student.save(taught := arguments.work / "student", overwrite=True)

    # As they are deployed: in a process that has not trained, and has met none of the words.
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        found, quick = fresh.apply(timed, (taught, test))
        told, slow = fresh.apply(timed, (folder, test))
    for name, answers, rate in (("Teacher", told, slow), ("Student", found, quick)):
        accuracy = np.mean(answers == test["stars"])
        print(f"{name}: accuracy {accuracy:.3f}, {rate:,.0f} rows a core-second")
    printed = student.info()["agreement"]["score"]
    print(f"Agreement: printed {printed:.3f}, on the test rows {np.mean(told == found):.3f}")


if __name__ == "__main__":
    main()
