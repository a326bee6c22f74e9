"""Uses a TFLite folder from a program. Needs `pip install numpy ai-edge-litert`.

python export/tflite_example.py lite serving/reviews/1/assets.extra/request.json
"""

import argparse
import json
import runpy
from pathlib import Path


def load(folder):
    """The folder's own Classifier. From inside the folder, `from predict import Classifier`."""
    return runpy.run_path(str(Path(folder) / "predict.py"))["Classifier"]()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Written by keras-sam export --format tflite")
    parser.add_argument("rows", type=Path, help='{"instances": [...]}, with rows by column name')
    flags = parser.parse_args(arguments)
    answers = load(flags.folder).predict(json.loads(flags.rows.read_text("utf-8"))["instances"])
    for label, confidence in zip(answers["label"], answers["confidence"], strict=True):
        print(f"{label}\t{confidence:.3f}")


if __name__ == "__main__":
    main()
