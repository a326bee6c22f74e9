"""Size, accuracy, latency and throughput of a trained model's exports, as a Markdown table.

    python benchmarks/exports.py MODEL_FOLDER DATA_FILE [--split COL]

Both artifacts run in this process, from raw columns to labels, with no network in between: the
SavedModel in a session as TF Serving runs it, and the TFLite folder through its predict.py.
"""

import argparse
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

from keras_sam.cli.startup import open_model

BATCH_ROWS, LATENCY_ROWS = 128, 200
HEADER = ("Artifact", "Size, MB", "Score, %", "Same label, %", "Latency, ms", "Documents a second")


def labelled_rows(predictor, path, split, most):
    from keras_sam.tables import encode_labels, open_table, read_features

    frame = test_rows(open_table([path]), split)
    frame = frame.sample(min(most, len(frame)), random_state=0)
    targets = encode_labels(frame[predictor.label_column], predictor.task)
    return read_features(frame, predictor.preprocessor.schema), targets


def test_rows(table, split):
    import pandas as pd

    frame = pd.concat(table.chunks(table.columns))
    return frame[frame[split] == "test"] if split else frame


def measure(predict, columns):
    """The probabilities, the median seconds for one document, and documents a second."""
    count = len(next(iter(columns.values())))

    def run(start, rows):
        began = time.perf_counter()
        answers = predict({name: cells[start : start + rows] for name, cells in columns.items()})
        return answers["probabilities"], time.perf_counter() - began

    run(0, BATCH_ROWS)
    # Alone first, so that no cache has met most of these documents' words.
    singles = [run(row, 1)[1] for row in range(max(0, count - LATENCY_ROWS), count)]
    parts, seconds = zip(*(run(at, BATCH_ROWS) for at in range(0, count, BATCH_ROWS)), strict=True)
    return np.vstack(parts), np.median(singles), count / sum(seconds)


def artifacts(predictor, scratch):
    """Each export's name, folder and prediction function."""
    from keras_sam.export.names import input_names
    from keras_sam.export.saved_model import write_saved_model
    from keras_sam.export.session import served
    from keras_sam.export.tflite import write_tflite

    names = input_names(predictor.preprocessor.schema.columns)
    folder = write_saved_model(predictor, scratch / "serving", None, False).path
    with served(folder) as serve:
        yield (
            "SavedModel",
            folder,
            lambda columns: serve("serving_default", {names[c]: v for c, v in columns.items()}),
        )
    for quantize in (None, "float16", "int8"):
        folder = write_tflite(predictor, scratch / str(quantize), quantize, False).path
        classifier = runpy.run_path(str(folder / "predict.py"))["Classifier"]()
        yield f"TFLite {quantize or 'float32'}", folder, classifier.predict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="A folder written by keras-sam train")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", metavar="COL", help="Use only the rows marked test.")
    parser.add_argument(
        "--rows", type=int, default=5_000, help="Use a sample of at most this many."
    )
    flags = parser.parse_args()
    predictor = open_model(flags.model)
    from keras_sam.export.checks import folder_size

    columns, targets = labelled_rows(predictor, flags.data, flags.split, flags.rows)
    own = predictor.predict([columns]).decisions
    print(f"{len(targets):,} rows; the model itself scores {np.mean(targets == own):.2%}.\n")
    print("| " + " | ".join(HEADER) + " |\n" + "|---" * len(HEADER) + "|")
    sizes = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder, predict in artifacts(predictor, Path(scratch)):
            sizes[name] = (
                folder_size(folder),
                sum(f.stat().st_size for f in folder.glob("*.tflite")),
            )
            probabilities, latency, rate = measure(predict, columns)
            decisions = predictor.predictions(probabilities).decisions
            agreement = (decisions == own).reshape(len(own), -1).all(axis=1).mean()
            print(
                f"| {name} | {sizes[name][0] / 1e6:.1f} "
                f"| {100 * np.mean(targets == decisions):.2f} | {100 * agreement:.2f} "
                f"| {1000 * latency:.1f} | {rate:,.0f} |",
                flush=True,
            )
    whole, alone = np.divide(sizes["TFLite float32"], sizes["TFLite int8"])
    print(f"\nint8 makes model.tflite {alone:.2f} times smaller, and its folder {whole:.2f} times.")


if __name__ == "__main__":
    main()
