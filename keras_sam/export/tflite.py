"""Writing, checking and publishing a TFLite folder."""

import json
import math
import re
import runpy
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam import __version__
from keras_sam.cells.numbers import NUMBER_WORDS
from keras_sam.errors import KerasSamError
from keras_sam.export import predict
from keras_sam.export.checks import Report, check_close, check_labels, failure, main_outputs
from keras_sam.export.conversion import convert
from keras_sam.export.packing import pack
from keras_sam.export.probes import AWKWARD_TEXTS, ORDINARY_ROWS, probe_rows, sample_texts
from keras_sam.export.tracing import without_notices
from keras_sam.features import dates, tokenizer
from keras_sam.features.encoder import pieces
from keras_sam.files import atomic_folder
from keras_sam.progress import without_native_output
from keras_sam.runtime import card
from keras_sam.runtime.folder import model_card
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns

# How far quantising may move a row's `main_outputs`, on average over the rows checked.
_ALLOWED_SHIFT = {"int8": 0.03, "float16": 0.003}
_SCRIPT, _TEST_VECTORS = "predict.py", "test_vectors.json"
_OWN_IMPORT = re.compile(r"from keras_sam\S* import \([^)]*\)\n")


@without_notices()
def write_tflite(
    predictor: Predictor, folder: Path, quantize: str | None, overwrite: bool
) -> Report:
    if quantize not in (None, *_ALLOWED_SHIFT):
        raise KerasSamError(f'quantize must be "int8", "float16" or None. Received: {quantize!r}.')
    with atomic_folder(folder, overwrite=overwrite, own=_own_files) as draft:
        flatbuffer = convert(predictor)
        rows = probe_rows(predictor.preprocessor)
        (outputs,) = predictor.output_chunks([rows])
        _write_companions(predictor, [name for name in outputs if name != "selected"], draft)
        expected = main_outputs(predictor, outputs)
        # The float model comes first even when quantising: only it can be held to a tight bound.
        classifier, found = _try_out(predictor, draft, pack(flatbuffer, None), rows)
        difference = check_close("the answers", found, expected)
        if quantize:
            classifier, found = _try_out(predictor, draft, pack(flatbuffer, quantize), rows)
            difference = _check_shift(np.abs(found - expected).max(axis=1), quantize)
        _write_json(draft / _TEST_VECTORS, _test_vectors(predictor, classifier, rows))
    return Report(folder, len(expected), difference)


def _own_files(folder: Path) -> list[str]:
    """A file that is missing from this list would be kept, as the user's, beside its successor."""
    about = folder / predict.COLUMNS
    if not (about.is_file() and b'"keras_sam_version"' in about.read_bytes()):
        return []
    companions = [predict.COLUMNS, predict.TOKENIZER_RULES, predict.TOKENIZER_CODE]
    optional = [predict.ENCODER_PIECES, predict.DATES_CODE]
    readme = folder / card.FILE_NAME
    if readme.is_file() and readme.read_text("utf-8", "replace").endswith(card.ENDING):
        optional.append(card.FILE_NAME)
    return [predict.MODEL, _SCRIPT, _TEST_VECTORS, *companions, *optional]


def _write_companions(predictor: Predictor, outputs: list[str], folder: Path) -> None:
    tables = predictor.preprocessor.learnt.category_ids
    schema, labels = predictor.schema, predictor.task
    about = {
        "format_version": predict.FORMAT_VERSION,
        "keras_sam_version": __version__,
        "text": schema.text,
        "numeric": schema.numeric,
        "categorical": dict(zip(schema.categorical, tables, strict=True)),
        "case_folds": predictor.preprocessor.learnt.case_folds,
        "dates": schema.dates,
        "placeholders": {name: schema.placeholders(name) for name in schema.dates},
        "decimal_commas": list(filter(schema.has_decimal_comma, schema.numeric)),
        "encoder": predictor.preprocessor.encoder,
        "number_words": NUMBER_WORDS,
        "outputs": outputs,
        "classes": labels.names,
        "multi_label": labels.multi_label,
        "separator": getattr(labels, "separator", ";"),
    }
    _write_json(folder / predict.COLUMNS, about)
    (folder / card.FILE_NAME).write_text(model_card(predictor), "utf-8", "backslashreplace")
    _write_json(
        folder / predict.TOKENIZER_RULES, predictor.preprocessor.vectorizer.tokenizer.to_config()
    )
    code = Path(tokenizer.__file__).read_text("utf-8")
    if encoder := predictor.preprocessor.pieces:
        _write_json(folder / predict.ENCODER_PIECES, encoder.subwords.to_config())
        code += "\n\n" + _OWN_IMPORT.sub("", Path(pieces.__file__).read_text("utf-8"))
    (folder / predict.TOKENIZER_CODE).write_text(code, "utf-8")
    if schema.dates:
        shutil.copyfile(dates.__file__, folder / predict.DATES_CODE)
    shutil.copyfile(predict.__file__, folder / _SCRIPT)


def _try_out(
    predictor: Predictor, draft: Path, model: bytes, rows: Columns
) -> tuple[Any, np.ndarray]:
    """Run the folder's own copy of the script, as its user will."""
    (draft / predict.MODEL).write_bytes(model)
    try:
        with without_native_output():
            classifier = runpy.run_path(str(draft / _SCRIPT))["Classifier"](draft)
            answers = classifier.predict(rows)
    except (RuntimeError, ValueError) as error:
        raise failure(f"LiteRT cannot run it ({str(error)[:300]}). Export a SavedModel.") from error
    check_labels(predictor, answers)
    return classifier, main_outputs(predictor, answers)


def _check_shift(shifts: np.ndarray, quantize: str) -> float:
    if not shifts.mean() <= _ALLOWED_SHIFT[quantize]:
        milder = "use float16, or " if quantize == "int8" else ""
        raise failure(
            f"{quantize} moves its answers by {shifts.mean():.1e} on average. For this "
            f"model, {milder}do not quantise."
        )
    return float(shifts.max())


def _test_vectors(predictor: Predictor, classifier: Any, rows: Columns) -> dict[str, Any]:
    """For a port to check its tokeniser, and then its whole path, against."""
    texts = [*AWKWARD_TEXTS, *sample_texts(predictor.preprocessor)[:5]]
    tokens = []
    for text in texts:
        sentences = classifier.tokenizer.locate(text)
        words, ids = ([[getattr(t, key) for t in s] for s in sentences] for key in ("word", "id"))
        tokens.append({"text": text, "words": words, "ids": ids})
    predictions = []
    for index in range(ORDINARY_ROWS - 3, ORDINARY_ROWS + len(AWKWARD_TEXTS)):
        row = {name: cells[index] for name, cells in rows.items()}
        answers = {name: values[0] for name, values in classifier.predict([row]).items()}
        predictions.append({"row": row, "inputs": classifier.inputs(row), **answers})
    return {"tokens": tokens, "predictions": predictions}


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(_standard(content), separators=(",", ":")), "ascii")


def _standard(value: Any) -> Any:
    """Plain Python values, with None for NaN, which standard JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _standard(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_standard, value))
    return None if isinstance(value, float) and math.isnan(value) else value
