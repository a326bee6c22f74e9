"""The layers for the columns that are not text, and the blend that ends a zoo model."""

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.arithmetic import activation
from keras_sam.runtime.forms.registry import Forward, form
from keras_sam.tasks.target_scale import TargetScale


@form("keras_sam>Blend")
def _blend(layer: SavedLayer) -> Forward:
    scale, bias = layer.weights
    activate = activation(layer.config["activation"])
    return lambda branches, beside=None: activate(
        (np.stack(branches, axis=1) * scale).sum(axis=1) + bias
    )


@form("keras_sam>Resize")
def _resize(layer: SavedLayer) -> Forward:
    width = layer.config["width"]
    return lambda x: np.pad(x[:, :width], [(0, 0), (0, max(width - x.shape[1], 0))])


@form("keras_sam>TargetUnits")
def _target_units(layer: SavedLayer) -> Forward:
    return TargetScale(**layer.config["scale"]).values


@form("keras_sam>NumericProjection")
def _numeric_projection(layer: SavedLayer) -> Forward:
    vectors = np.array(layer.config["subject_vectors"])
    directions = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    def project(values: np.ndarray) -> np.ndarray:
        values = np.where(np.isnan(values), 0, values)
        if layer.config["combine"] == "average":
            return values @ directions / len(directions)
        return (values[..., None] * directions).reshape(-1, directions.size)

    return project


@form("keras_sam>PiecewiseLinear")
def _piecewise_linear(layer: SavedLayer) -> Forward:
    return piecewise_linear(np.array(layer.config["edges"], np.float32))


def piecewise_linear(edges: np.ndarray) -> Forward:
    widths = np.diff(edges)
    slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-4)
    middles = edges[:, :-1] + widths / 2
    return lambda x: ((x[..., None] - middles) * slopes).clip(-0.5, 0.5).reshape(-1, widths.size)


@form("keras_sam>CategoryEmbedding")
def _category_embedding(layer: SavedLayer) -> Forward:
    (table,) = layer.weights
    offsets = np.cumsum([0, *layer.config["sizes"][:-1]])
    return lambda ids: table[ids + offsets].sum(axis=1, where=ids[..., None] > 0)


@form("keras_sam>ColumnSelection")
def _column_selection(layer: SavedLayer) -> Forward:
    columns = np.array(layer.config["columns"], np.intp)
    return lambda values: values[:, columns]
