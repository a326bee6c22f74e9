"""The notes that go into a SavedModel: its inputs, its signatures and a request to try."""

import json
from pathlib import Path
from typing import Any

from keras_sam import __version__
from keras_sam.export.names import input_names
from keras_sam.export.probes import usual_numbers
from keras_sam.runtime.folder import model_card
from keras_sam.runtime.predictor import Predictor
from keras_sam.tasks import Regression

_KINDS = (
    "string: raw text",
    "float32: NaN is missing",
    "string: an empty or unseen category is missing",
    'string: ISO 8601, such as "2024-03-31" or "2024-03-31T09:30:00Z"; anything else is missing',
)


def write_description(predictor: Predictor, signatures: dict[str, Any], folder: Path) -> None:
    schema = predictor.schema
    names = input_names(schema.columns)
    roles = zip(schema.roles.values(), _KINDS, strict=True)
    kind, answers = "classifier", f"The classes, in order: {_json(predictor.task.names)}"
    if isinstance(predictor.task, Regression):
        kind, answers = "regressor", "`value` is the prediction; `lower` and `upper` hold 90%."
    lines = [
        f"# Serving this {kind}, exported by keras-sam {__version__}",
        "",
        "Every signature takes all of these inputs, each of shape `[batch]`:",
        "",
        *(f"- `{names[c]}`, the column {_json(c)}; {how}" for role, how in roles for c in role),
        "",
        'In `from_strings` numbers are strings too, and `""` is missing. The outputs are:',
        "",
        *(
            f"- `{name}`: {', '.join(sorted(f.structured_outputs))}"
            for name, f in signatures.items()
        ),
        "",
        answers,
        "",
        "To try it on a server, with the model's name in place of NAME:",
        "",
        "    curl -d @request.json http://localhost:8501/v1/models/NAME:predict",
        "",
        model_card(predictor),
    ]
    (folder / "README.md").write_text("\n".join(lines), "utf-8", "backslashreplace")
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
    return row | dict.fromkeys(schema.dates, "2024-03-31")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
