"""The main directions of the features, which no label has shaped."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_sam.members.encoder.classes import ClassTexts
from keras_sam.members.encoder.layout import Layout, Linear
from keras_sam.members.encoder.reading import Features

_DOCUMENT_SHARE = 0.55  # of the features' variance; the lower blocks share the rest
_SHARED = 0.3  # how much of what is learnt of one text column also holds for the others
_MOST_ROWS, _ROWS_AT_ONCE = 4000, 4096
_LEAST_VARIANCE = 1e-4


class Space:
    """In it the rows lie about their centre, and a row's length is about 1."""

    def __init__(self, features: Features, rows: np.ndarray, texts: ClassTexts, most: int) -> None:
        self.features, layout = features, features.layout
        sample = features[np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]]
        self.centre = sample.mean(axis=0)
        self.radius = radius(layout.summed(sample - self.centre))
        scale = _scale(layout, sample.var(axis=0))
        centred = np.vstack([sample - self.centre, self.centred(texts)])
        mixed = _mixed(centred * scale, layout.columns)
        directions = randomized_svd(mixed, min(*mixed.shape, most), n_iter=1, random_state=0)[2]
        kernel = (_mixed(directions, layout.columns) * scale).T
        self.map = Linear(kernel, -self.centre @ kernel)

    def points(self, rows: np.ndarray) -> np.ndarray:
        return applied(self.map, self.features, rows)

    def centred(self, texts: ClassTexts) -> np.ndarray:
        """About their own centre, since the classes' texts all differ from rows in one way."""
        own = self.features[texts.rows]
        return own - (own.mean(axis=0) if len(own) > 1 else self.centre)

    def likeness(self, texts: ClassTexts, width: int) -> Linear:
        """Roughly a row's cosine to each class's text, and zero for a class that has none."""
        layout = self.features.layout
        kernel = np.zeros((layout.widths[0], width), np.float32)
        if len(texts.rows):
            vectors = layout.summed(self.centred(texts))
            kernel[:, texts.classes] = vectors.T / (radius(vectors) * self.radius)
        kernel = layout.over_documents(kernel)
        return Linear(kernel, -self.centre @ kernel)


def applied(linear: Linear, features: Features, rows: np.ndarray) -> np.ndarray:
    """A few rows at a time, so that the features of all are never in memory at full size."""
    parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return np.vstack([linear(features[part]) for part in parts])


def radius(centred: np.ndarray) -> float:
    return max(float(np.square(centred).sum(axis=1).mean()), _LEAST_VARIANCE) ** 0.5


def _scale(layout: Layout, variances: np.ndarray) -> np.ndarray:
    """For each feature, so that each part has its share whichever encoder made it."""
    lower = len(layout.blocks)
    scale = np.empty(layout.size, np.float32)
    for part, share in enumerate([_DOCUMENT_SHARE] + [(1 - _DOCUMENT_SHARE) / lower] * lower):
        places = layout.places(part)
        totals = np.maximum(variances[places].sum(axis=1, keepdims=True), _LEAST_VARIANCE)
        scale[places] = np.sqrt(share / layout.columns / totals)
    return scale


def _mixed(features: np.ndarray, columns: int) -> np.ndarray:
    """Times the square root of a matrix with `_SHARED` between the columns."""
    by_column = features.reshape(len(features), columns, -1)
    own, common = (1 - _SHARED) ** 0.5, (1 + (columns - 1) * _SHARED) ** 0.5
    mixed = own * by_column + (common - own) * by_column.mean(axis=1, keepdims=True)
    return mixed.reshape(features.shape)
