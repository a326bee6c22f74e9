"""A frozen backbone's outputs, worked out once and kept on disk."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_sam.errors import KerasSamError
from keras_sam.files import cached
from keras_sam.layers.parts.keras_hub_encoder import PretrainedEncoder
from keras_sam.progress import Progress, note
from keras_sam.training.keras_hub.preset import Pretrained
from keras_sam.training.run import TrainingRun


class StateCache:
    """Finds a document's states by its tokens, so that the model needs no further input."""

    def __init__(self, path: Path, width: int, spans: dict[bytes, slice]) -> None:
        self._path, self._width, self._spans = path, width, spans

    def __call__(self, token_ids: np.ndarray) -> tuple[bool, np.ndarray]:
        spans = [self._spans.get(_key(document)) for document in token_ids]
        if None in spans or not token_ids.any():
            return False, np.zeros((0, self._width), np.float16)
        states = np.memmap(self._path, np.float16, "r").reshape(-1, self._width)
        return True, np.concatenate([states[span] for span in spans])


def with_cached_states(run: TrainingRun, encoder: Pretrained, cache: Path) -> TrainingRun:
    settings, documents = run.settings, run.documents
    rows = np.concatenate([run.train, run.valid])
    rows = rows[np.argsort(documents.sentence_counts[rows], kind="stable")]
    keys = [_key(each) for batch in documents.in_order(rows) for each in batch["token_ids"]]
    ends = np.cumsum(documents.token_counts[rows], dtype=np.int64).tolist()
    spans = dict(zip(keys, map(slice, [0, *ends], ends), strict=False))

    made_by = f"{encoder.digest} {settings.chunk_tokens} {settings.precision}".encode()
    path = cache / f"states-{hashlib.sha256(b''.join([made_by, *keys])).hexdigest()[:24]}"
    width = encoder.architecture["config"]["hidden_dim"]

    def write(draft: Path) -> None:
        _check_room(cache, ends[-1] * width * np.dtype(np.float16).itemsize)
        _write_states(run, encoder, rows, draft)

    cached(path, "the encoder's outputs", write)
    encoder = replace(encoder, recall=StateCache(path, width, spans))
    return replace(run, spec=run.spec.but(encoder=encoder))


def forget_states(model: keras.Model) -> None:
    """The cache may not outlive the training, and no export may call into Python."""
    for layer in model.layers:
        if isinstance(layer, PretrainedEncoder):
            layer.recall = None


def _write_states(run: TrainingRun, encoder: Pretrained, rows: np.ndarray, path: Path) -> None:
    layer = encoder.layer(run.settings, run.settings.precision)
    states = tf.function(
        lambda token_ids: tf.cast(layer.states(token_ids), tf.float16),
        input_signature=[tf.TensorSpec((None, None, None), tf.int32)],
        autograph=False,
    )
    with (
        path.open("wb") as file,
        Progress("Encoding", len(rows)) as progress,
    ):
        for batch in run.documents.in_order(rows):
            file.write(states(batch["token_ids"]).numpy().tobytes())
            progress.advance(len(batch["token_ids"]))


def _check_room(cache: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(cache).free):
        raise KerasSamError(
            f"The frozen encoder's outputs need {size / 1e9:.1f} GB, but {cache} has "
            f"{free / 1e9:.1f} GB free. Give a --cache-dir on a larger disk."
        )
    note(f"Caching {size / 1e6:,.0f} MB of the encoder's outputs.")


def _key(document: np.ndarray) -> bytes:
    """The same for a `(sentences, words)` grid however it is padded."""
    lengths = np.count_nonzero(document, axis=1)
    content = np.concatenate([document[document > 0], [0], lengths[lengths > 0]])
    return hashlib.blake2b(content.astype(np.int32).tobytes(), digest_size=16).digest()
