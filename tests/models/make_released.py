"""Saves tiny models in the current format. Run it once, when the format version goes up:

    python -m tests.models.make_released

Between them the models hold every layer. Never make an older version's files again.
"""

import json
import shutil
import tempfile
from pathlib import Path

import keras_sam
from keras_sam.runtime.manifest import FORMAT_VERSION
from tests.samples import NUMERIC, SMALL, tickets

MODELS = {
    "auto": ("team", {}),
    "ngram": ("tags", {"ngram_order": 3}),
    "numeric_embedding": ("team", {}),
    "text_rnn": ("team", {"tokenizer": "wordpiece"}),
    "text_han": ("team", {"paper": True}),
    "text_sam_att": ("tags", {"select_numeric": True}),
}

if __name__ == "__main__":
    train, rows = tickets(), tickets(6, seed=1).drop(columns=["tags", "team"])
    rows.loc[0, ["text", "order_value", "channel"]] = ["Café &amp; 茶 😀<br>PLEASE help", None, ""]
    for name, (label, settings) in MODELS.items():
        archive = Path(__file__).parent / "released" / f"{FORMAT_VERSION}-{name}"
        if archive.with_suffix(".zip").exists():
            continue
        classifier = keras_sam.DocumentClassifier(
            model=name,
            text=["title", "text"],
            numeric=NUMERIC,
            categorical=["channel"],
            **SMALL | {"embedding_dim": 4, "units": 2} | settings,
        ).fit(train, train[label])
        expected = {
            "rows": json.loads(rows.to_json(orient="records")),
            "probabilities": classifier.predict_proba(rows).tolist(),
            "labels": list(classifier.predict(rows)),
        }
        with tempfile.TemporaryDirectory() as folder:
            classifier.save(Path(folder) / "model")
            (Path(folder) / "expected.json").write_text(json.dumps(expected), "utf-8")
            shutil.make_archive(str(archive), "zip", folder)
