"""Rewrites a `.keras` file that holds a KerasHub backbone, to hold our own transformer."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from keras_sam.features.encoder.architecture import Architecture

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"
_OLD_KIND = "keras_sam>PretrainedEncoder"
_NEW_CLASS = {
    "module": "keras_sam.layers.parts.migrated_encoder",
    "class_name": "MigratedEncoder",
    "registered_name": "keras_sam>MigratedEncoder",
}
_OLD_GROUP, _NEW_GROUP = "layers/pretrained_encoder", "layers/migrated_encoder"
_RESERVED_IDS = 2  # Padding and the unknown word came before the backbone's own vocabulary.
_BLOCK_PARTS = (
    "_self_attention_layer_norm",
    "_feedforward_intermediate_dense",
    "_feedforward_output_dense",
    "_feedforward_layer_norm",
)


def migrate(path: Path) -> None:
    """In place, so `path` must be a copy."""
    with zipfile.ZipFile(path) as file:
        contents = {name: file.read(name) for name in file.namelist()}
    config, weights = json.loads(contents[_CONFIG]), io.BytesIO(contents.pop(_WEIGHTS))
    (entry,) = (each for each in config["config"]["layers"] if each["registered_name"] == _OLD_KIND)
    old = entry["config"]
    sizes = _architecture(old["architecture"], old["special_ids"])
    kept = {name: old[name] for name in ("name", "trainable", "dtype", "chunk_tokens")}
    entry.update(_NEW_CLASS, config=kept | {"architecture": asdict(sizes)})

    with h5py.File(weights, "r+") as file:
        file.move(_OLD_GROUP, _NEW_GROUP)
        layer = file[_NEW_GROUP]
        backbone = layer["backbone/layers"]
        parts = {"embedding": _embedding(backbone, sizes, old["special_ids"]["unknown"])}
        for block in range(sizes.depth):
            suffix = f"_{block}" if block else ""
            source = backbone[f"transformer_encoder{suffix}"]
            parts[f"blocks/transformer_block{suffix}"] = _block(source, sizes.width)
        for name, arrays in parts.items():
            for index, array in enumerate(arrays):
                layer[f"encoder/{name}/vars/{index}"] = array
        del layer["backbone"]
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (contents | {_CONFIG: json.dumps(config)}).items():
            file.writestr(name, content)
        file.writestr(_WEIGHTS, weights.getbuffer())


def _architecture(backbone: dict[str, Any], special_ids: dict[str, int]) -> Architecture:
    config = backbone["config"]
    table_width = config.get("embedding_dim", config["hidden_dim"])
    return Architecture(
        vocabulary_size=(config.get("vocabulary_size") or config["vocab_size"]) + _RESERVED_IDS,
        width=config["hidden_dim"],
        depth=config["num_layers"],
        heads=config["num_heads"],
        inner_width=config["intermediate_dim"],
        window=config["max_sequence_length"],
        epsilon=1e-12,
        start_id=special_ids["start"] + _RESERVED_IDS,
        end_id=special_ids["end"] + _RESERVED_IDS,
        pooling="mean",
        unit_length=False,
        approximate_gelu=backbone["class_name"] != "DistilBertBackbone",
        table_width=None if table_width == config["hidden_dim"] else table_width,
        table_dtype="float32",  # It may have been tuned.
    )


def _embedding(backbone: h5py.Group, sizes: Architecture, unknown: int) -> Iterator[np.ndarray]:
    if joint := backbone.get("token_and_position_embedding"):  # DistilBERT's
        (table,), (positions,) = (_arrays(joint[f"{n}_embedding"]) for n in ("token", "position"))
    else:
        names = ("reversible_embedding", "position_embedding", "embedding")
        (table,), (positions,), (segments,) = (_arrays(backbone[name]) for name in names)
        positions += segments[0]
    yield positions
    yield from _arrays(backbone["layer_normalization"])
    if sizes.table_width:
        yield from _arrays(backbone["dense"])
    yield np.vstack([table[[unknown] * _RESERVED_IDS], table])


def _block(block: h5py.Group, width: int) -> Iterator[np.ndarray]:
    attention = block["_self_attention_layer"]
    projections = (_arrays(attention[f"{name}_dense"]) for name in ("query", "key", "value"))
    kernels, biases = zip(*projections, strict=True)
    yield np.hstack([kernel.reshape(width, width) for kernel in kernels])
    yield np.concatenate(biases, axis=None)
    kernel, bias = _arrays(attention["output_dense"])
    yield from (kernel.reshape(width, width), bias)
    for name in _BLOCK_PARTS:
        yield from _arrays(block[name])


def _arrays(layer: h5py.Group) -> list[np.ndarray]:
    return [layer[f"vars/{index}"][()] for index in range(len(layer["vars"]))]
