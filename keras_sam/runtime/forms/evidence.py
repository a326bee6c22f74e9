"""The layers of the fitted member for other columns."""

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.registry import Forward, form
from keras_sam.runtime.trees import reach


@form("keras_sam>BoostedTrees")
def _boosted_trees(layer: SavedLayer) -> Forward:
    *splits, leaves = layer.weights
    features, thresholds = (each.reshape(layer.config["trees"], -1) for each in splits)

    def summed(x: np.ndarray) -> np.ndarray:
        reached, shares = reach(x, features, thresholds)
        return (shares[:, None] @ leaves.take(reached, axis=0))[:, 0]

    return summed


@form("keras_sam>CategoryStatistics")
def _category_statistics(layer: SavedLayer) -> Forward:
    (table,), offsets = layer.weights, _offsets(layer)
    return lambda ids: table[ids + offsets].reshape(-1, len(offsets) * table.shape[1])


@form("keras_sam>Indicators")
def _indicators(layer: SavedLayer) -> Forward:
    (slots,), offsets = layer.weights, _offsets(layer)

    def marked(ids: np.ndarray) -> np.ndarray:
        marks = np.zeros((len(ids), layer.config["units"] + 1), np.float32)
        marks[np.arange(len(ids)), slots[ids + offsets].T] = 1
        return marks[:, 1:]

    return marked


@form("keras_sam>Standardise")
def _standardise(layer: SavedLayer) -> Forward:
    (mean, factor), bound = layer.weights, layer.config["bound"]
    return lambda x: ((x - mean) * factor).clip(-bound, bound)


def _offsets(layer: SavedLayer) -> np.ndarray:
    return np.cumsum([0, *layer.config["sizes"][:-1]])
