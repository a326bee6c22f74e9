"""Whether `threshold` keeps its promises, on real predictions: docs/decisions.md's figures.

    python -m benchmarks.decisions SUITE --work DIR [--effort quick] [--only promises halves ...]

SUITE holds the data sets that docs/accuracy.md lists. Each model is trained once, with the
defaults, and kept in DIR under its data set's name, beside its predictions. To measure another
version, start with an empty DIR, or put in it models that were trained with `--split split`.
"""

import argparse
import json
import runpy
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_sam
from benchmarks.processes import run_module
from benchmarks.serving import started
from keras_sam.analysis.threshold import accepting, cutoff
from keras_sam.analysis.threshold.promise import DEFAULT_CONFIDENCE, Promise

DRAWS, SIZES, HALVES, MISS_COST, BATCH = 200, (100, 400, 2000), 20, 10, 100
# From the drawn rows: whether the promise breaks on all rows, and the share accepted or flagged.
Trial = Callable[[np.ndarray], tuple[bool, float]]


@dataclass(frozen=True)
class Bench:
    suite: Path
    work: Path
    effort: str

    def rows(self, name: str, part: str) -> pd.DataFrame:
        frame = pd.read_parquet(self.suite / f"{name}.parquet")
        return frame[frame["split"] == part].reset_index(drop=True)

    def model(self, name: str) -> Any:
        if not (folder := self.work / name).exists():
            flags = ["--text", "text", "--label", "label", "--split", "split", "--out", folder]
            flags += ["--effort", self.effort] + ["--multi-label", ";"] * (name == "goemotions")
            run_module("keras_sam", "train", self.suite / f"{name}.parquet", *flags)
        return keras_sam.load(folder).set_params(verbose=False)

    def answers(self, name: str, part: str = "test") -> pd.DataFrame:
        if not (path := self.work / f"{name}-{part}.parquet").exists():
            rows = self.rows(name, part)
            self.model(name).predict_frame(rows).assign(label=rows["label"]).to_parquet(path)
        return pd.read_parquet(path)

    def ranked(self, name: str, label: str, part: str = "test") -> tuple[np.ndarray, np.ndarray]:
        """Which rows have the label, and its probability."""
        answers = self.answers(name, part)
        has = np.array([label in cell.split(";") for cell in answers["label"]])
        return has, answers[f"p_{label}"].to_numpy()

    def judged(self, name: str) -> accepting.Rows:
        answers = self.answers(name)
        right = (answers["predicted_label"] == answers["label"]).to_numpy()
        classes = pd.factorize(answers["predicted_label"])[0]
        return accepting.Rows(right, *answers[["confidence", "novelty"]].to_numpy().T, classes)

    def rare_labels(self) -> list[str]:
        labels = pd.read_parquet(self.suite / "goemotions.parquet")["label"].str.split(";")
        shares = labels.explode().value_counts() / len(labels)
        return list(shares.index[shares.between(0.025, 0.06)])


def accepted_by(
    rows: accepting.Rows, drawn: np.ndarray, share: float, per_class: bool
) -> np.ndarray:
    """Which of all rows the threshold from the drawn ones accepts."""
    sample = accepting.Rows(*(each[drawn] for each in rows))
    promise = Promise(share, DEFAULT_CONFIDENCE)
    return accepting.best_policy(sample, rows.classes.max() + 1, promise, per_class).accepts(rows)


def acceptance_trial(rows: accepting.Rows, share: float, per_class: bool) -> Trial:
    def trial(drawn: np.ndarray) -> tuple[bool, float]:
        accepted = accepted_by(rows, drawn, share, per_class)
        right = pd.Series(rows.right[accepted]).groupby(rows.classes[accepted] * per_class)
        return bool((right.mean() < share).any()), accepted.mean()

    return trial


def cutoff_trial(has: np.ndarray, probabilities: np.ndarray, score: str, share: float) -> Trial:
    choose = cutoff.for_recall if score == "recall" else cutoff.for_precision

    def trial(drawn: np.ndarray) -> tuple[bool, float]:
        chosen = choose(has[drawn], probabilities[drawn], Promise(share, DEFAULT_CONFIDENCE))
        if chosen is None:
            return False, 0.0
        flagged = probabilities >= chosen[0]
        return (flagged[has] if score == "recall" else has[flagged]).mean() < share, flagged.mean()

    return trial


def promises(bench: Bench) -> None:
    """Rows are drawn with replacement, so all the test rows are the population."""
    trials = {
        (f"{kind} {share}", name): acceptance_trial(bench.judged(name), share, kind == "Each class")
        for kind, share, name in (
            ("Overall", 0.95, "banking77"),
            ("Overall", 0.9, "agnews_noisy"),
            ("Each class", 0.85, "agnews_noisy"),
        )
    }
    for name, label, share in (("agnews_noisy", "business", 0.8), ("goemotions", "love", 0.7)):
        for score in ("precision", "recall"):
            trial = cutoff_trial(*bench.ranked(name, label), score, share)
            trials[f'{score.capitalize()} {share} of "{label}"', name] = trial
    print("Broken / refused / accepted or flagged where not refused, in percent")
    print("| Promise | Data |", " | ".join(f"{size:,} rows" for size in SIZES), "|")
    for (title, name), trial in trials.items():
        cells, random, count = [], np.random.default_rng(0), len(bench.answers(name))
        for size in SIZES:
            broken, shares = np.transpose([trial(random.choice(count, size)) for _ in range(DRAWS)])
            kept = f"{100 * shares[shares > 0].mean():.0f}" if shares.any() else "-"
            cells.append(f"{100 * broken.mean():g} / {100 * (shares == 0).mean():.0f} / {kept}")
        print(f"| {title} | `{name}` |", " | ".join(cells), "|", flush=True)


def halves(bench: Bench) -> None:
    rows, random, found = bench.judged("banking77"), np.random.default_rng(0), []
    for _ in range(10 * HALVES):
        own, other = np.array_split(random.permutation(len(rows.right)), 2)
        accepted = accepted_by(rows, own, 0.95, per_class=False)[other]
        found.append((rows.right[other][accepted].mean() >= 0.95, accepted.mean()))
    for count in (HALVES, len(found)):
        held, share = np.mean(found[:count], axis=0)
        print(
            f"0.95 holds on the other half in {held * count:.0f} of {count}, accepting {share:.1%}"
        )
    valid = bench.rows("banking77", "valid")
    gated = bench.model("banking77").threshold(valid, valid["label"]).threshold_
    accepted = (rows.confidence >= gated["min_confidence"]) & (rows.novelty <= gated["max_novelty"])
    print(f"From the valid rows: {gated['precision']:.3f} there, and on the test rows", end=" ")
    print(f"{rows.right[accepted].mean():.3f}, accepting {accepted.mean():.1%}")


def costs(bench: Bench) -> None:
    ratios = []
    for label in bench.rare_labels():
        chosen = cutoff.for_cost(*bench.ranked("goemotions", label, "valid"), MISS_COST)
        has, probabilities = bench.ranked("goemotions", label)
        flagged = (
            probabilities >= np.r_[chosen, 1 / (1 + MISS_COST), np.unique(probabilities)][:, None]
        )
        cost = (flagged & ~has).sum(axis=1) + MISS_COST * (~flagged & has).sum(axis=1)
        ratios.append(cost[:2] / cost.min() - 1)
    ours, plain = np.mean(ratios, axis=0)
    print(f"Over {len(ratios)} labels: {ours:.1%} above the best; a cut-off of 1/11, {plain:.1%}")


def exports(bench: Bench) -> None:
    for name, labels in (("goemotions", bench.rare_labels()), ("trec6", ["abbreviation"])):
        moved, valid, test = bench.model(name), bench.rows(name, "valid"), bench.rows(name, "test")
        answers = valid["label"].str.split(";") if name == "goemotions" else valid["label"]
        for label in labels:
            moved = moved.threshold(valid, answers, positive=label, miss_cost=MISS_COST)
        expected = moved.predict_frame(test)["predicted_label"]
        changed = (expected != bench.answers(name)["predicted_label"]).sum()
        print(f"{name}: the cut-offs change {changed:,} of {len(test):,} answers")
        batches = [test["text"][at : at + BATCH].tolist() for at in range(0, len(test), BATCH)]
        for deployed in (_server, _saved_model, _tflite):
            with tempfile.TemporaryDirectory() as scratch:
                found = np.concatenate(deployed(moved, Path(scratch, "model"), batches))
            print(f"  {deployed.__name__[1:]} differs on {(found != expected).sum()}", flush=True)


def _server(model: Any, folder: Path, batches: list[list[str]]) -> list[Any]:
    model.save(folder)
    labels = []
    with started(folder) as server:
        connection = HTTPConnection("127.0.0.1", server.port)
        for texts in batches:
            body, headers = (
                json.dumps({"inputs": {"text": texts}}),
                {"Content-Type": "application/json"},
            )
            connection.request("POST", "/v1/models/m:predict", body, headers)
            labels.append(json.load(connection.getresponse())["outputs"]["label"])
    return labels


def _saved_model(model: Any, folder: Path, batches: list[list[str]]) -> list[Any]:
    import tensorflow as tf

    saved = tf.saved_model.load(str(keras_sam.export.to_saved_model(model, folder)))
    answers = (saved.signatures["serving_default"](text=tf.constant(each)) for each in batches)
    return [[label.decode() for label in each["label"].numpy()] for each in answers]


def _tflite(model: Any, folder: Path, batches: list[list[str]]) -> list[Any]:
    folder = keras_sam.export.to_tflite(model, folder)
    classifier = runpy.run_path(str(folder / "predict.py"))["Classifier"](folder)
    return [classifier.predict({"text": texts})["label"] for texts in batches]


def main() -> None:
    checks = {check.__name__: check for check in (promises, halves, costs, exports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--effort", default="normal")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name in given.only:
        print(f"== {name}", flush=True)
        checks[name](Bench(given.suite, given.work, given.effort))


if __name__ == "__main__":
    main()
