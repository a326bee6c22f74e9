"""The encoder's vectors for rows and for plain texts, as the features that the head sees."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_sam.features.documents import Documents
from keras_sam.layers import PretrainedEncoder
from keras_sam.layers.masking import Tensor
from keras_sam.progress import Progress
from keras_sam.training.spec import as_embedding

VECTORS = ("document", "blocks")
_LOWER_BLOCKS = 3


def features_in_graph(layer: PretrainedEncoder, encoder_ids: Tensor) -> tuple[Tensor, Tensor]:
    """The document's vector, and that followed by its mean after each block, all of unit length.

    The last block is trained to keep the meaning. Lower ones still know the wording and the tone.
    """
    document, blocks = (
        keras.layers.UnitNormalization(dtype="float32", name=f"unit_{name}")(vectors)
        for name, vectors in zip(VECTORS, layer(encoder_ids), strict=True)
    )
    document = as_embedding([document], "encoder_embedding")
    flat = keras.layers.Reshape((len(layer.blocks) * layer.width,), name="joined_blocks")(blocks)
    return document, keras.layers.Concatenate(name="encoder_features")([document, flat])


class Reader:
    """Gives `(rows, parts, width)`: the document's vector, then a few lower blocks' means."""

    def __init__(self, layer: PretrainedEncoder) -> None:
        self._transformer, self._depth = layer.to_numpy(), len(layer.blocks)
        self._blocks = np.unique(np.linspace(0, max(self._depth - 2, 0), _LOWER_BLOCKS, dtype=int))
        self._shape = (1 + len(self._blocks), layer.width)

    def __call__(self, encoder_ids: np.ndarray) -> np.ndarray:
        document, blocks = self._transformer(encoder_ids)
        parts = np.concatenate([document[:, None], blocks[:, self._blocks]], axis=1)
        return parts / np.maximum(np.linalg.vector_norm(parts, axis=2, keepdims=True), 1e-7)

    def rows(self, documents: Documents, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """An entry for every document, of which only `rows` are read."""
        features, done = np.zeros((len(documents), *self._shape), np.float32), 0
        rows = np.asarray(rows)[np.argsort(documents.piece_counts[rows], kind="stable")]
        with Progress("Encoder, reading", len(rows)) as progress:
            for batch in documents.in_order(rows):
                count = len(batch["encoder_ids"])
                features[rows[done : done + count]] = self(batch["encoder_ids"])
                done += count
                progress.advance(count)
        return features

    def kernel_in_graph(self, kernel: np.ndarray) -> np.ndarray:
        """From weights for our parts, `(parts, width, outputs)`, those for `features_in_graph`."""
        whole = np.zeros((1 + self._depth, *kernel.shape[1:]), np.float32)
        whole[[0, *(1 + self._blocks)]] = kernel
        return whole.reshape(-1, kernel.shape[2])
