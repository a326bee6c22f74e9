"""The vectors that the member gives the rest of the model, beside its logits."""

from collections.abc import Sequence

import keras
import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import ColumnSelection
from keras_sam.members.encoder.layout import Linear, unit
from keras_sam.members.encoder.reading import Features
from keras_sam.members.encoder.space import radius
from keras_sam.training.spec import as_embedding

_SAMPLE, _ROWS_AT_ONCE = 2000, 4096


class Embedding:
    """Parts of the features, summed over the columns, as a direction from the rows' centre.

    Some encoders put all texts close together, and a cosine says little until that is taken away.
    Several parts each give a slice, and count the same.
    """

    def __init__(self, features: Features, parts: Sequence[int], rows: np.ndarray) -> None:
        places = [features.layout.places(part) for part in parts]
        slices = np.array_split(np.arange(places[0].shape[1]), len(parts))
        self._features = features
        self._places = np.hstack([each[:, own] for each, own in zip(places, slices, strict=True)])
        sample = self._joined(np.random.default_rng(0).permutation(rows)[:_SAMPLE])
        centre = sample.mean(axis=0)
        radii = [radius((sample - centre)[:, own]) for own in slices]
        self._scale = 1 / np.repeat(radii, list(map(len, slices))).astype(np.float32)
        self._offset = -centre * self._scale

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return np.vstack([unit(self._joined(part) * self._scale + self._offset) for part in parts])

    def in_graph(self, features: Tensor) -> Tensor:
        columns = [ColumnSelection(each.tolist())(features) for each in self._places]
        joined = keras.layers.Add()(columns) if columns[1:] else columns[0]
        joined = keras.layers.UnitNormalization(name="unit_row")(joined)
        centre = keras.layers.Rescaling(
            self._scale.tolist(), self._offset.tolist(), name="centred_row"
        )
        direction = keras.layers.UnitNormalization(name="row_direction")(centre(joined))
        return as_embedding([direction], "encoder_embedding")

    def _joined(self, rows: np.ndarray) -> np.ndarray:
        return unit(self._features[rows][:, self._places].sum(axis=1))


def main_components(features: Features, rows: np.ndarray, count: int) -> Linear:
    """To the first `count` of each text column's vector, from below the blocks that are tuned."""
    layout = features.layout
    sample = features[np.random.default_rng(0).permutation(rows)[:_SAMPLE]]
    centre, kernels = sample.mean(axis=0), []
    for places in layout.places(layout.frozen):
        directions = randomized_svd(sample[:, places] - centre[places], count, random_state=0)[2]
        kernels.append(np.zeros((layout.size, len(directions)), np.float32))
        kernels[-1][places] = directions.T
    kernel = np.hstack(kernels)
    return Linear(kernel, -centre @ kernel)
