"""The pretrained encoder."""

import numpy as np

from keras_sam.runtime.archive import SavedLayer
from keras_sam.runtime.forms.registry import Forward, Result, form
from keras_sam.runtime.transformer import Transformer


@form("keras_sam>PretrainedTransformer")
def _pretrained_encoder(layer: SavedLayer) -> Forward:
    later = range(1, layer.config["architecture"]["depth"])
    blocks = ["blocks/transformer_block", *(f"blocks/transformer_block_{i}" for i in later)]
    parts = ("embedding", *blocks, "pooling")
    weights = [weight for name in parts for weight in layer.part(name).weights]
    vectors = layer.config["vectors"]
    kinds = [vectors] if isinstance(vectors, str) else vectors
    transformer = Transformer.from_config(layer.config | {"vectors": kinds}, weights)

    def forward(
        encoder_ids: np.ndarray, sentence_columns: np.ndarray | None = None
    ) -> tuple[Result, ...]:
        is_read, _ = transformer.layout(encoder_ids, sentence_columns)
        masks = {"words": is_read, "sentences": is_read.any(axis=2)}
        return tuple(map(Result, transformer(encoder_ids, sentence_columns), map(masks.get, kinds)))

    return forward
