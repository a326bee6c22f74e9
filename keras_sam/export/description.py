"""The notes that go into a SavedModel: its inputs, its signatures and a request to try."""

import json
from pathlib import Path
from typing import Any

from keras_sam import __version__
from keras_sam.export.names import input_names
from keras_sam.export.probes import usual_numbers
from keras_sam.runtime.predictor import Predictor

_TEXT, _NUMBER, _CATEGORY = (
    "string: raw text",
    "float32: NaN is missing",
    "string: an empty or unseen category is missing",
)


def write_description(predictor: Predictor, signatures: dict[str, Any], folder: Path) -> None:
    schema = predictor.schema
    names = input_names(schema.columns)
    roles = ((schema.text, _TEXT), (schema.numeric, _NUMBER), (schema.categorical, _CATEGORY))
    lines = [
        f"# A document classifier, exported by keras-sam {__version__}",
        "",
        "Every signature takes all of these inputs, each of shape `[batch]`:",
        "",
        *(f"- `{names[c]}`, the column {_json(c)}; {kind}" for role, kind in roles for c in role),
        "",
        'In `from_strings` numbers are strings too, and `""` is missing. The outputs are:',
        "",
        *(
            f"- `{name}`: {', '.join(sorted(f.structured_outputs))}"
            for name, f in signatures.items()
        ),
        "",
        f"The classes, in order: {_json(predictor.task.names)}",
        "",
        "To try it on a server, with the model's name in place of NAME:",
        "",
        "    curl -d @request.json http://localhost:8501/v1/models/NAME:predict",
    ]
    (folder / "README.md").write_text("\n".join(lines) + "\n", "utf-8")
    row = {names[column]: value for column, value in _sample_row(predictor).items()}
    (folder / "request.json").write_text(_json({"instances": [row]}) + "\n", "utf-8")


def renamings(predictor: Predictor) -> list[str]:
    names = input_names(predictor.schema.columns)
    return [f'Send the column {_json(c)} as "{name}".' for c, name in names.items() if c != name]


def _sample_row(predictor: Predictor) -> dict[str, Any]:
    schema, learnt = predictor.schema, predictor.preprocessor.learnt
    row: dict[str, Any] = dict.fromkeys(schema.text, "Put the raw text here.")
    if learnt.scaler:
        for index, name in enumerate(schema.numeric):
            usual = usual_numbers(learnt.scaler, index)
            row[name] = float(f"{usual[len(usual) // 2]:.4g}")
    for name, known in zip(schema.categorical, learnt.categories, strict=True):
        row[name] = known[0] if known else ""
    return row


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
