"""Reading rows when they are first needed, and each only once."""

import weakref

import numpy as np

from keras_sam.layers import PretrainedEncoder
from keras_sam.layers.kept_states import KeptStates
from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.layout import Layout
from keras_sam.progress import Progress
from keras_sam.training.budget import Reading
from keras_sam.training.data import TrainingData

_END_SHARE = 4  # One piece in this many comes from a long cell's end.
_ROWS_AT_ONCE = 4096


class Reader:
    """Keeps what the frozen blocks make of the data's rows, and of the classes' texts."""

    def __init__(self, data: TrainingData, reading: Reading, texts: ClassTexts) -> None:
        self.reading, self._documents = reading, data.documents
        self.layer = PretrainedEncoder.from_preset(
            reading.encoder.name,
            depth=reading.depth,
            vectors=("document", "blocks"),
            max_tokens=reading.max_tokens,
            last_tokens=reading.max_tokens // _END_SHARE,
            trainable_layers=reading.tuned_blocks,
            columns=len(data.spec.preprocessor.schema.text),
            dtype="float32",
            name="pretrained_encoder",
        )
        self.layout, self.kept = Layout.of(self.layer), KeptStates(self.layer)
        weakref.finalize(self, self.kept.close)
        self._places = np.full(len(data.documents), -1)
        if len(texts.rows):
            self._places = np.append(self._places, self.kept.add(texts.inputs(self.layout.columns)))

    def __len__(self) -> int:
        return len(self._places)

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Their indices among the kept states."""
        new = np.unique(rows[self._places[rows] < 0])
        if len(new):
            new = new[np.argsort(self._documents.piece_counts[new], kind="stable")]
            with Progress("Encoder, reading", len(new)) as progress:
                for batch in self._documents.in_order(new):
                    added = self.kept.add(batch)
                    self._places[new[: len(added)]], new = added, new[len(added) :]
                    progress.advance(len(added))
        return self._places[rows]


class Features:
    """The features of any rows, by the reader's own top blocks or by tuned ones."""

    def __init__(self, reader: Reader, layer: PretrainedEncoder | None = None) -> None:
        self.reader, self.layer, self.layout = reader, layer or reader.layer, reader.layout
        self._values = np.zeros((len(reader), self.layout.size), np.float16)
        self._known = np.zeros(len(reader), bool)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        new = np.unique(rows[~self._known[rows]])
        places = self.reader.places(new)
        for start in range(0, len(new), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            vectors = self.reader.kept.vectors(places[some], self.layer)
            self._values[new[some]] = self.layout.features(*vectors)
        self._known[new] = True
        return self._values[rows].astype(np.float32)
