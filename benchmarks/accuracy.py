"""`auto` against TF-IDF, and what each of its branches adds. Prints one JSON line for each run.

python -m benchmarks.accuracy DATA yelp_stars clothing --seeds 0 1 2 --vectors
python -m benchmarks.accuracy DATA yelp_stars --rows 500 2000
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.tasks import VECTORS, Task, load_task
from keras_sam import DocumentClassifier
from keras_sam.features.vectors import load_vectors

Parts = dict[str, pd.DataFrame]


def parts_of(task: Task, rows: int, seed: int) -> Parts:
    """A subsample is split nine to one into training and validation; the test rows stay."""
    parts = {name: task.part(name) for name in ("train", "valid", "test")}
    if rows:
        sample = parts["train"].sample(rows, random_state=seed)
        parts |= {"train": sample[rows // 10 :], "valid": sample[: rows // 10]}
    return parts


def run_auto(task: Task, parts: Parts, **options: Any) -> dict[str, Any]:
    train, valid, test = parts["train"], parts["valid"], parts["test"]
    classifier = DocumentClassifier(text=task.text, numeric=task.numeric, verbose=False, **options)
    started = time.perf_counter()
    classifier.fit(train, train["label"], validation_data=(valid, valid["label"]))
    seconds, record = time.perf_counter() - started, classifier._predictor.record
    scores = classifier.evaluate(test, test["label"])
    result = {key: scores[key] for key in ("accuracy", "macro_f1", "micro_f1", "calibration_error")}
    return result | {"seconds": seconds} | {k: record[k] for k in ("validation", "members")}


def run_tf_idf(task: Task, parts: Parts) -> dict[str, float]:
    """Words and pairs, with C and each label's threshold chosen on the validation rows."""
    texts = {k: rows[task.text].fillna("").agg("\n".join, axis=1) for k, rows in parts.items()}
    labels = task.frame["label"] if task.multi_label else task.frame["label"].map(lambda v: [v])
    names = sorted({name for row in labels for name in row})
    y = {
        k: np.array([[name in np.atleast_1d(row) for name in names] for row in rows["label"]])
        for k, rows in parts.items()
    }
    words = TfidfVectorizer(
        ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+|[!?]"
    )
    x = {"train": words.fit_transform(texts["train"])}
    x |= {name: words.transform(texts[name]) for name in ("valid", "test")}

    def figures(c: float) -> list[dict[str, float]]:
        solver = LogisticRegression(C=c, solver="newton-cg", tol=1e-5)
        model = OneVsRestClassifier(solver).fit(x["train"], y["train"])
        p = {name: model.predict_proba(x[name]) for name in ("valid", "test")}
        if not task.multi_label:
            return [
                {"accuracy": np.mean(p[k].argmax(1) == y[k].argmax(1))} for k in ("valid", "test")
            ]
        cuts = np.arange(0.03, 0.8, 0.02)
        best = cuts[
            np.argmax([f1_score(y["valid"], p["valid"] > t, average=None) for t in cuts], 0)
        ]
        return [
            {f"{a}_f1": f1_score(y[k], p[k] > best, average=a) for a in ("macro", "micro")}
            for k in ("valid", "test")
        ]

    return max(map(figures, (1, 3, 10, 30, 100)), key=lambda pair: next(iter(pair[0].values())))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--rows", type=int, nargs="+", default=[0], help="0 is all of them")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--vectors", action="store_true", help="without them, TF-IDF runs as well")
    parser.add_argument("--score", default="test", choices=["valid", "test"])
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    vectors = load_vectors(flags.data / VECTORS) if flags.vectors else None
    for seed in flags.seeds:
        for name in flags.tasks:
            task = load_task(name, flags.data)
            for rows in flags.rows:
                parts = parts_of(task, rows, seed)
                if flags.score == "valid":
                    parts["test"] = task.part("valid")
                result = {"task": name, "rows": rows, "seed": seed, "vectors": flags.vectors}
                result |= run_auto(task, parts, vectors=vectors, seed=seed)
                if not flags.vectors:
                    result["tf_idf"] = run_tf_idf(task, parts)
                print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
