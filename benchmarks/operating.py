"""How well novelty, audit, suggest and drift do their jobs.

    python -m benchmarks.operating SUITE novelty audit suggest drift --work DIR

SUITE holds the data sets that docs/accuracy.md lists. Trained models and the baseline's embeddings
are kept in DIR, and used again.
"""

import argparse
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict

import keras_sam
from keras_sam.features.encoder.fetch import ENGLISH

OUT_OF_SCOPE = "oos"
ROUNDS, ROWS_A_ROUND, SAMPLES = 3, 200, 20


@dataclass(frozen=True)
class Bench:
    suite: Path
    work: Path
    effort: str
    seeds: int

    def rows(self, name: str, *parts: str) -> pd.DataFrame:
        frame = pd.read_parquet(self.suite / f"{name}.parquet")
        return frame[frame["split"].isin(parts)].reset_index(drop=True)

    def columns(self, name: str) -> dict[str, Any]:
        task = json.loads((self.suite / "tasks.json").read_text())[name]
        return {role: task.get(role, []) for role in ("text", "numeric", "categorical", "dates")}

    def model(self, name: str, model: str = "auto") -> Any:
        """Trained on the train rows, and validated on the valid rows that have a class."""
        folder = self.work / (name if model == "auto" else f"{name}-{model}")
        if not folder.exists():
            train, valid = self.rows(name, "train"), self.rows(name, "valid")
            answer, kind = "label", keras_sam.DocumentClassifier
            if "target" in train:
                answer, kind = "target", keras_sam.DocumentRegressor
            valid = valid[valid[answer] != OUT_OF_SCOPE]
            estimator = kind(model=model, effort=self.effort, verbose=False, **self.columns(name))
            estimator.fit(train, train[answer], validation_data=(valid, valid[answer])).save(folder)
        return keras_sam.load(folder).set_params(verbose=False)


def novelty(bench: Bench) -> None:
    test = bench.rows("clinc150", "test")
    answers, outside = bench.model("clinc150").predict_frame(test), test["label"] == OUT_OF_SCOPE
    print(f"AUROC of novelty {roc_auc_score(outside, answers['novelty']):.4f}")
    print(f"AUROC of the top probability {roc_auc_score(outside, -answers['confidence']):.4f}")
    shares = (answers["novelty"] >= 0.95).groupby(outside).mean()
    print(f"Novelty from 0.95: {shares[True]:.3f} of oos rows, {shares[False]:.3f} of the others")


def audit(bench: Bench) -> None:
    from cleanlab.rank import get_label_quality_scores

    rows = bench.rows("agnews_noisy", "train", "valid")
    wrong, labels = rows["label"] != rows["true_label"], pd.factorize(rows["label"])[0]
    found = keras_sam.audit(rows[["text"]], rows["label"], effort=bench.effort, verbose=False)
    ours = found.sort_values("row")["score"]
    print(f"audit: average precision {average_precision_score(wrong, ours):.4f}")
    if not (cached := bench.work / "agnews_noisy.npy").exists():
        np.save(cached, _embedded(rows[["text"]]))
    for c in (0.1, 1, 10):
        linear = LogisticRegression(C=c, max_iter=1000)
        held_out = cross_val_predict(linear, np.load(cached), labels, cv=5, method="predict_proba")
        for method in ("self_confidence", "normalized_margin"):
            theirs = -get_label_quality_scores(labels, held_out, method=method)
            print(f"cleanlab, C={c}, {method}: {average_precision_score(wrong, theirs):.4f}")


def _embedded(rows: pd.DataFrame) -> np.ndarray:
    preprocessor = keras_sam.layers.Preprocessor(text="text", encoder=ENGLISH)
    preprocessor.adapt(rows)
    encoder = keras_sam.layers.PretrainedEncoder.from_preset(ENGLISH, vectors="document").to_numpy()
    batches = keras_sam.make_dataset(preprocessor, rows, batch_size=64).as_numpy_iterator()
    return np.vstack([encoder(batch["encoder_ids"]) for batch in batches])


def suggest(bench: Bench) -> None:
    pool, test = bench.rows("banking77", "train"), bench.rows("banking77", "test")

    def trained(labelled: pd.Index, seed: int) -> Any:
        options = {"text": "text", "effort": bench.effort, "seed": seed, "verbose": False}
        return keras_sam.DocumentClassifier(**options).fit(
            pool.loc[labelled], pool["label"][labelled]
        )

    scores = []
    for seed in range(bench.seeds):
        chosen = few = pool.index[pool["few"]]
        for _ in range(ROUNDS):
            rest = pool.drop(chosen)
            picks = trained(chosen, seed).suggest(rest, rows=ROWS_A_ROUND)
            chosen = chosen.append(rest.index[picks["row"] - 1])
        drawn = few.append(pool.drop(few).sample(ROUNDS * ROWS_A_ROUND, random_state=seed).index)
        scores.append([trained(rows, seed).score(test, test["label"]) for rows in (chosen, drawn)])
        print("Seed {}: suggested {:.4f}, random {:.4f}".format(seed, *scores[-1]), flush=True)
    print("Mean: suggested {:.4f}, random {:.4f}".format(*np.mean(scores, axis=0)))


def drift(bench: Bench) -> None:
    def drifted(model: Any, rows: pd.DataFrame, size: int) -> list[dict[str, Any]]:
        sizes = {"n": size, "replace": size > len(rows)}
        return [model.drift(rows.sample(**sizes, random_state=seed)) for seed in range(SAMPLES)]

    others = bench.rows("agnews_noisy", "test")["text"], bench.rows("clinc150", "test")["text"]
    for name, kind in (("banking77", "auto"), ("airbnb_nyc", "ngram"), ("petfinder", "ngram")):
        model, rows = bench.model(name, kind), bench.rows(name, "valid", "test")
        for size in (50, min(2000, len(rows) // 2)):
            quiet = sum(not each["drifted"] for each in drifted(model, rows, size))
            print(f"{name}, {kind}: quiet on {quiet} of {SAMPLES} samples of {size}", flush=True)
        columns = bench.columns(name)
        changes = [
            *((c, "times 100", rows[c] * 100) for c in columns["numeric"]),
            *(
                (c, "renamed", rows[c].replace(rows[c].mode()[0], "?"))
                for c in columns["categorical"]
            ),
            *((c, "empty", None) for role in columns.values() for c in role[:1]),
            *((columns["text"][0], "other text", np.resize(each, len(rows))) for each in others),
        ]
        for column, change, cells in changes:
            found = drifted(model, rows.assign(**{column: cells}), 50)
            named = sum(each["columns"][column]["drifted"] for each in found)
            print(f"  {column}, {change}: named in {named} of {SAMPLES} samples of 50", flush=True)


def main() -> None:
    checks = {check.__name__: check for check in (novelty, audit, suggest, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name in given.checks:
        print(f"== {name}", flush=True)
        checks[name](Bench(given.suite, given.work, given.effort, given.seeds))


if __name__ == "__main__":
    main()
