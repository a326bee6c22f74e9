"""A fitted model with everything around it: the one path from raw columns to answers."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Documents
from keras_sam.features.preprocessing import Preprocessing
from keras_sam.runtime.abstention import CENTRES
from keras_sam.runtime.archive import Archive
from keras_sam.runtime.extrapolation import RANGES, widened
from keras_sam.runtime.names import EMBEDDING, EMBEDDING_LAYER, NUMBERS, PROBABILITIES
from keras_sam.runtime.outputs import Outputs, named_outputs
from keras_sam.runtime.stored_model import KerasProcess, Network, StoredModel
from keras_sam.runtime.threads import one_ahead
from keras_sam.tables import Columns, Schema
from keras_sam.tasks import Predictions, Task

if TYPE_CHECKING:
    import keras

    from keras_sam.layers import Preprocessor


class Predictor:
    """Only `model`, `preprocessor` and a layer without a NumPy form start TensorFlow.

    Args:
        preprocessor: The adapted layer, or its saved config.
        model: The model with its final weights, or its saved file.
        record: How it was trained, as JSON. Prediction never reads it.
        fingerprints: Hashes of the texts that it learnt from, to warn when it is scored on them.
        extras: Further parts of the folder, each an array or JSON, by names that suit a file.
        custom_objects: The user's classes in a saved file.
    """

    def __init__(
        self,
        preprocessor: "Preprocessor | dict[str, Any]",
        model: "keras.Model | Archive",
        task: Task,
        label_column: str | list[str] | None = None,
        record: dict[str, Any] | None = None,
        fingerprints: np.ndarray | None = None,
        extras: dict[str, Any] | None = None,
        custom_objects: dict[str, Any] | None = None,
    ) -> None:
        self.task, self.label_column = task, label_column
        self.record, self.extras = record or {}, extras or {}
        self.fingerprints = np.zeros(0, np.uint64) if fingerprints is None else fingerprints
        self._preprocessor = preprocessor
        if isinstance(preprocessor, dict):
            self._preprocessing = Preprocessing.from_config(preprocessor)
        self._stored = StoredModel(model, self.preprocessing, custom_objects)

    @property
    def preprocessing(self) -> Preprocessing:
        if isinstance(self._preprocessor, dict):
            return self._preprocessing
        return self._preprocessor.preprocessing

    @property
    def schema(self) -> Schema:
        return self.preprocessing.schema

    @property
    def network(self) -> Network:
        """It follows any change to the weights of `model`, so ask once for each piece of work."""
        return self._stored.network()

    @property
    def model(self) -> "keras.Model":
        return self._stored.keras_model()

    @property
    def preprocessor(self) -> "Preprocessor":
        if isinstance(self._preprocessor, dict):
            KerasProcess.enter()
            from keras_sam.runtime.keras_files import preprocessor_from

            self._preprocessor = preprocessor_from(self._preprocessor)
        return self._preprocessor

    def preprocessor_config(self) -> dict[str, Any]:
        held = self._preprocessor
        return held if isinstance(held, dict) else held.get_config()

    def own_layers(self) -> dict[str, type]:
        """The `custom_objects` that its saved file needs."""
        return self._stored.own_layers()

    def write_model(self, path: Path) -> None:
        self._stored.write(path)

    def predictions(self, probabilities: np.ndarray) -> Predictions:
        return self.task.decide(probabilities.astype(np.float32, copy=False))

    def predict_chunks(self, chunks: Iterable[Columns]) -> Iterator[Predictions]:
        return map(self._decided, self._run_chunks(chunks, self._needed_for_predictions))

    def predict(self, chunks: Iterable[Columns]) -> Predictions:
        parts = list(self._run_chunks(chunks, self._needed_for_predictions))
        if not parts:
            return self.predictions(np.zeros((0, self.task.width), np.float32))
        return self._decided({name: np.vstack([each[name] for each in parts]) for name in parts[0]})

    def output_chunks(self, chunks: Iterable[Columns]) -> Iterator[Outputs]:
        """All named outputs, which `runtime.outputs` defines."""
        return (named for _, named in self.answer_chunks(chunks))

    def answer_chunks(self, chunks: Iterable[Columns]) -> Iterator[tuple[Predictions, Outputs]]:
        """Each chunk both as `predict_chunks` and as `output_chunks` gives it."""
        for given in self._run_chunks(chunks, self.needed_for_outputs):
            yield (
                self._decided(given),
                named_outputs(self.task, self.extras, given),
            )

    @property
    def needed_for_outputs(self) -> list[str]:
        return self._needed_for_predictions + [EMBEDDING] * (CENTRES in self.extras)

    @property
    def _needed_for_predictions(self) -> list[str]:
        return [PROBABILITIES] + [NUMBERS] * (RANGES in self.extras)

    def _decided(self, given: Outputs) -> Predictions:
        predictions = self.predictions(given[PROBABILITIES])
        if RANGES not in self.extras or predictions.interval is None:
            return predictions
        ends = widened(self.task, self.extras, given | self.task.outputs(given[PROBABILITIES]))
        return predictions._replace(interval=np.column_stack([ends["lower"], ends["upper"]]))

    def embed_chunks(self, chunks: Iterable[Columns]) -> Iterator[np.ndarray]:
        _ = self.embedding_width  # A model without one is refused before any row is read.
        return (given[EMBEDDING] for given in self._run_chunks(chunks, [EMBEDDING]))

    @property
    def embedding_width(self) -> int:
        if (width := self.network.widths.get(EMBEDDING)) is None:
            raise KerasSamError(
                "This model has no document embedding. Make it a functional model, and give the "
                f'layer whose output you want the name "{EMBEDDING_LAYER}".'
            )
        return width

    def run(self, documents: Documents, rows: np.ndarray, wanted: Collection[str]) -> Outputs:
        """`PROBABILITIES` or `EMBEDDING`, or both, for rows that are tokenised already."""
        return _run(self.network, documents, rows, wanted)

    def _run_chunks(self, chunks: Iterable[Columns], wanted: Collection[str]) -> Iterator[Outputs]:
        network = self.network
        for documents in one_ahead(map(self.preprocessing.encode, chunks)):
            yield _run(network, documents, np.arange(len(documents)), wanted)


def _run(
    network: Network, documents: Documents, rows: np.ndarray, wanted: Collection[str]
) -> Outputs:
    """In batches of similar length, the longest first so that all threads end together."""
    widths = {name: width for name, width in network.widths.items() if name in wanted}
    order = np.argsort(-documents.sentence_counts[rows], kind="stable")
    parts = [{name: np.zeros((0, width), np.float32) for name, width in widths.items()}]
    parts += network.map(partial(network, wanted=tuple(widths)), documents.in_order(rows[order]))
    given = {name: np.vstack([part[name] for part in parts])[np.argsort(order)] for name in widths}
    return given | ({NUMBERS: documents.values(NUMBERS, rows)} if NUMBERS in wanted else {})
