"""Accuracy against cost for a pretrained encoder, its students and the models without it.

    python -m benchmarks.pretrained DATA_FOLDER --out DIR [--rows N] [--unlabeled N] [--only NAMES]

DATA_FOLDER holds yelp_stars.parquet and yelp_stars_more.parquet. Each finished run is kept in DIR,
so the same command continues. The run "pytorch" needs torch, and is left out without it.
Training uses a GPU if there is one. Prediction is timed on the CPU, each time the table is printed.
At full size, exits with 1 if a figure misses its target.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

ENCODER = "hf://sentence-transformers/all-MiniLM-L6-v2"
RUNS = {
    "encoder": {"model": "auto", "encoder": ENCODER, "epochs": 1},
    "frozen encoder": {"model": "auto", "encoder": ENCODER, "freeze_encoder": True},
    "ngram": {"model": "ngram"},
    "auto": {"model": "auto"},
    "text_sam_max": {"model": "text_sam_max"},
    "distilled text_sam_max": {"model": "text_sam_max", "teacher": "encoder"},
    "distilled auto": {"model": "auto", "teacher": "encoder"},
}
LEAST_ACCURACY, LEAST_RATE_RATIO, LEAST_GAP_CLOSED, LEAST_SPEED_UP = 0.645, 0.5, 0.5, 10
WARM_UP_STEPS = 3


def read_parts(folder: Path, rows: int | None, unlabeled: int | None) -> dict[str, pd.DataFrame]:
    """With `rows` training rows, as many are scored, and the other parts shrink in proportion."""
    frame = pd.read_parquet(folder / "yelp_stars.parquet")
    parts = {name: frame[frame["split"] == name] for name in ("train", "valid", "test")}
    parts["unlabeled"] = pd.read_parquet(folder / "yelp_stars_more.parquet", columns=["text"])
    share = min(rows / len(parts["train"]), 1) if rows else 1
    sizes = {name: round(len(part) * share) for name, part in parts.items()}
    sizes["test"] = min(sizes["train"], len(parts["test"]))
    sizes["unlabeled"] = min(unlabeled or sizes["unlabeled"], len(parts["unlabeled"]))
    return {name: part.sample(sizes[name], random_state=0) for name, part in parts.items()}


def measure(name: str, parts: dict[str, pd.DataFrame], out: Path) -> dict:
    import keras
    import tensorflow as tf

    import keras_sam
    from keras_sam.models import pipeline
    from keras_sam.tables import as_table, examples_from

    settings, train, valid, test = dict(RUNS[name]), parts["train"], parts["valid"], parts["test"]
    step_ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: step_ends.append(time.perf_counter())
    )
    teacher, model, encoder = (settings.pop(key, None) for key in ("teacher", "model", "encoder"))
    recipe = pipeline.TrainingOptions(
        model,
        settings,
        unlabeled=teacher and as_table(parts["unlabeled"]),
        callbacks=[clock],
        cache_dir=out / "cache",
        encoder=encoder,
        teacher=teacher and out / teacher,
    )
    started = time.perf_counter()
    examples = examples_from(
        train, train["stars"], text="text", validation_data=(valid, valid["stars"])
    )
    classifier = keras_sam.DocumentClassifier()
    classifier._fitted = predictor = pipeline.train(examples, recipe)
    figures = {
        "training s": time.perf_counter() - started,
        "trained on": "GPU" if tf.config.list_physical_devices("GPU") else "CPU",
        "epochs": len(predictor.record["history"].get("seconds", ())),
        "validation": predictor.record["validation"]["score"],
    }
    classifier.save(out / name, overwrite=True)
    figures["accuracy"] = classifier.score(test, test["stars"])
    if name == "encoder":
        used = predictor.record["settings"]
        documents = len(train) - WARM_UP_STEPS * used["batch_size"]
        figures["trained a s"] = documents / (step_ends[-1] - step_ends[WARM_UP_STEPS - 1])
        figures["precision"] = used["precision"]
    return figures


def measure_pytorch(parts: dict[str, pd.DataFrame], out: Path) -> dict:
    """In a process of its own, on the same pieces, since two frameworks' threads would clash."""
    import keras_sam

    precision = json.loads((out / "encoder.json").read_bytes())["precision"]
    tokenizer = keras_sam.load(out / "encoder").preprocessor_.vectorizer.tokenizer
    grids = (tokenizer.encode([text]).ids for text in parts["train"]["text"])
    job = {"documents": [ids.tolist() for ids in grids], "precision": precision}
    command = [sys.executable, "-m", "benchmarks.pretrained_pytorch"]
    rate = subprocess.check_output(command, input=json.dumps(job), text=True)
    return {"trained a s": float(rate), "precision": precision}


def prediction_rate(model: Path, texts: pd.Series) -> float:
    command = [sys.executable, "-m", "benchmarks.prediction_rate", str(model)]
    onednn = int("encoder" in RUNS[model.name])  # as `keras-sam predict` chooses
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TF_ENABLE_ONEDNN_OPTS": str(onednn)}
    sample = json.dumps(texts.tolist())
    return float(subprocess.check_output(command, input=sample, text=True, env=on_cpu))


def checks(results: dict[str, dict]) -> list[tuple[str, float, float]]:
    """Each target that the finished runs allow: its name, the figure and the least allowed."""
    if not (teacher := results.get("encoder")):
        return []
    found = [("The encoder's accuracy", teacher["accuracy"], LEAST_ACCURACY)]
    if peer := results.get("pytorch"):
        ratio = teacher["trained a s"] / peer["trained a s"]
        found.append(("Its training rate over PyTorch's", ratio, LEAST_RATE_RATIO))
    if student := results.get("distilled text_sam_max"):
        speed_up = student["predicted a s"] / teacher["predicted a s"]
        found.append(("The student's prediction rate over its", speed_up, LEAST_SPEED_UP))
        alone = results.get("text_sam_max", teacher)["accuracy"]
        if gap := max(teacher["accuracy"] - alone, 0):
            closed = (student["accuracy"] - alone) / gap
            found.append(("The share of the gap that is closed", closed, LEAST_GAP_CLOSED))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", type=int, help="training rows; by default all")
    parser.add_argument("--unlabeled", type=int, help="unlabeled rows for the students")
    parser.add_argument("--only", nargs="+", choices=[*RUNS, "pytorch"], metavar="NAME")
    parser.add_argument("--no-table", action="store_true", help="only train, as on a GPU machine")
    arguments = parser.parse_args()
    parts = read_parts(arguments.data, arguments.rows, arguments.unlabeled)
    out = arguments.out / f"{len(parts['train'])}-rows-{len(parts['unlabeled'])}-unlabeled"
    files = {name: out / f"{name}.json" for name in [*RUNS, "pytorch"]}
    for name in arguments.only or files:
        if files[name].exists() or (name == "pytorch" and not importlib.util.find_spec("torch")):
            continue
        figures = measure_pytorch(parts, out) if name == "pytorch" else measure(name, parts, out)
        files[name].write_text(json.dumps(figures), "utf-8")
    if arguments.no_table:
        return

    results = {name: json.loads(file.read_bytes()) for name, file in files.items() if file.exists()}
    for name in results.keys() & RUNS:
        results[name]["predicted a s"] = prediction_rate(out / name, parts["test"]["text"])
    print(", ".join(f"{len(part):,} {name}" for name, part in parts.items()), "rows")
    print(pd.DataFrame.from_dict(results, "index").to_string(na_rep="", float_format="%.3f"))
    for title, figure, least in checks(results):
        print(f"{title}: {figure:.3f} (target at full size: {least})")
    if not arguments.rows and any(figure < least for _, figure, least in checks(results)):
        sys.exit(1)


if __name__ == "__main__":
    main()
