"""Writing, checking and publishing one version of a SavedModel."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_sam.export import warmup
from keras_sam.export.checks import Report, check_close, check_labels, failure, main_outputs
from keras_sam.export.description import renamings, write_description
from keras_sam.export.names import DEFAULT, EMBED, EXPLAIN, FROM_STRINGS, input_names
from keras_sam.export.probes import ORDINARY_ROWS, probe_rows
from keras_sam.export.session import op_names, served
from keras_sam.export.signatures import holder, input_specs, trace_signatures
from keras_sam.export.tracing import tracing, without_notices
from keras_sam.export.versions import existing, new_version
from keras_sam.layers.graph.forms import Form
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns

_NOT_SERVABLE = re.compile("Cudnn|PyFunc|^Xla")
_WARMUP_BATCHES = (1, ORDINARY_ROWS)
# Explaining runs the model once for each word, so it gets a few short rows.
_EXPLAINED_ROWS = [0, ORDINARY_ROWS, ORDINARY_ROWS + 2]


@without_notices()
def write_saved_model(
    predictor: Predictor, root: Path, version: int | None, overwrite: bool
) -> Report:
    inputs = {spec.name: spec.dtype for spec in input_specs(predictor).values()}
    with new_version(root, inputs, version, overwrite) as (draft, folder):
        with tracing(predictor.model, Form.PACKED):
            signatures = trace_signatures(predictor)
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(holder(predictor, signatures), str(draft), signatures, options)
        rows = probe_rows(predictor.preprocessor)
        requests = {name: _request(rows, name) for name in signatures}
        extras = draft / "assets.extra"
        extras.mkdir()
        warmup.write_warmup(extras / warmup.FILE_NAME, _warmup_requests(requests))
        write_description(predictor, signatures, extras)
        difference = _check(predictor, draft, rows, requests)
    remarks = renamings(predictor)
    if (highest := max(existing(root))) > int(folder.name):
        remarks.append(f"A server that follows the latest version will stay on {highest}.")
    return Report(folder, len(next(iter(rows.values()))), difference, remarks)


def _request(rows: Columns, signature: str) -> Columns:
    def sent(values: np.ndarray) -> np.ndarray:
        if signature == EXPLAIN:
            return values[_EXPLAINED_ROWS]
        if values.dtype == object or signature != FROM_STRINGS:
            return values
        return np.where(np.isnan(values), "", values.astype(str)).astype(object)

    return {name: sent(rows[column]) for column, name in input_names(list(rows)).items()}


def _warmup_requests(requests: dict[str, Columns]) -> Iterable[tuple[str, Columns]]:
    for signature, inputs in requests.items():
        for size in _WARMUP_BATCHES:
            yield signature, {name: values[:size] for name, values in inputs.items()}


def _check(predictor: Predictor, draft: Path, rows: Columns, requests: dict[str, Columns]) -> float:
    if foreign := sorted(filter(_NOT_SERVABLE.search, op_names(draft))):
        raise failure(
            f"stock TF Serving on a CPU cannot run {', '.join(foreign)}. Write the layer that "
            "uses it with keras.ops or core TensorFlow ops."
        )
    with served(draft) as serve:
        answers = {name: serve(name, inputs) for name, inputs in requests.items()}
    expected, differences = main_outputs(predictor, *predictor.output_chunks([rows])), []
    for name in (DEFAULT, FROM_STRINGS):
        found = main_outputs(predictor, answers[name])
        differences.append(check_close(f"the answers of {name}", found, expected))
        check_labels(predictor, answers[name])
    if EMBED in answers:
        check_close("the embeddings", answers[EMBED]["embedding"], *predictor.embed_chunks([rows]))
    if EXPLAIN in answers:
        words = answers[EXPLAIN].pop("words")
        finite = all(np.isfinite(weights).all() for weights in answers[EXPLAIN].values())
        if not finite or words.shape != answers[EXPLAIN]["word_weights"].shape:
            raise failure("explain does not give each word and number a finite weight.")
    return max(differences)
