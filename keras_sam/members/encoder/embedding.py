"""The vectors that the member gives the rest of the model, beside its logits."""

import keras
import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_sam.layers.masking import Tensor
from keras_sam.layers.parts.tabular import ColumnSelection
from keras_sam.members.encoder.layout import Linear, unit
from keras_sam.members.encoder.reading import Features
from keras_sam.training.spec import as_embedding

_SAMPLE, _ROWS_AT_ONCE = 2000, 4096


class Embedding:
    """One part of the features, summed over the columns, as a direction from the rows' centre.

    Some encoders put all texts close together, and a cosine says little until that is taken away.
    """

    def __init__(self, features: Features, part: int, rows: np.ndarray) -> None:
        self._features, self._part = features, part
        sample = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
        self._centre = self._joined(sample).mean(axis=0)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return np.vstack([unit(self._joined(part) - self._centre) for part in parts])

    def in_graph(self, features: Tensor) -> Tensor:
        places = self._features.layout.places(self._part)
        columns = [ColumnSelection(each.tolist())(features) for each in places]
        joined = keras.layers.Add()(columns) if columns[1:] else columns[0]
        joined = keras.layers.UnitNormalization(name="unit_row")(joined)
        centred = keras.layers.Rescaling(1.0, (-self._centre).tolist(), name="centred_row")(joined)
        direction = keras.layers.UnitNormalization(name="row_direction")(centred)
        return as_embedding([direction], "encoder_embedding")

    def _joined(self, rows: np.ndarray) -> np.ndarray:
        return unit(self._features.layout.summed(self._features[rows], self._part))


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
