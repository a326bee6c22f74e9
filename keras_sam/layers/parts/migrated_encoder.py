"""What the KerasHub encoder of a stored model becomes. No new model has this layer."""

from dataclasses import asdict
from typing import Any

from keras import ops

from keras_sam.features.encoder.architecture import Architecture
from keras_sam.layers.masking import Shape, Tensor, register
from keras_sam.layers.parts.windows import window_tokens
from keras_sam.layers.pretrained_encoder import PretrainedEncoder
from keras_sam.layers.sentence_encoder import SentenceVectors
from keras_sam.layers.word_attention import WordAttention


@register
class MigratedEncoder(SentenceVectors):
    """Called as `SentenceEncoder` is. It reads whole sentences, `chunk_tokens` at most at once."""

    def __init__(self, architecture: dict[str, Any], chunk_tokens: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, self.chunk_tokens = Architecture(**architecture), chunk_tokens
        self.width, policy = self.sizes.width, self.dtype_policy
        self.encoder = PretrainedEncoder(architecture, dtype=policy, name="encoder")
        self.attention = WordAttention(dtype=policy, name="attention")
        self.supports_jit = False  # The shapes inside depend on the data.

    def build(self, input_shape: Shape) -> None:
        self.attention.build((None, None, self.width))

    def call(
        self, token_ids: Tensor, training: bool = False, return_attention_scores: bool = False
    ) -> Tensor:
        batch, sentences, words = ops.shape(token_ids)
        lengths = self._chunk_sizes(token_ids) + self.sizes.markers
        ids, sources = window_tokens(token_ids, token_ids > 0, lengths, None, self.sizes)
        (states,) = self.encoder.read(ids, lengths, training, summed=False)
        # The start and end tokens are pooled into a further sentence, which is then left out.
        cells = batch * sentences * words
        sources = ops.where(sources < 0, cells, sources)
        pooled, weights = self.attention.pool_segments(
            states, sources // words, batch * sentences + 1
        )
        pooled = ops.reshape(pooled[:-1], [batch, sentences, self.width])
        if not return_attention_scores:
            return pooled
        scores = ops.segment_sum(weights, sources, cells + 1)[:-1]
        return pooled, ops.reshape(scores, [batch, sentences, words])

    def _chunk_sizes(self, token_ids: Tensor) -> Tensor:
        """A document is divided into equal parts, and a sentence joins the one that it starts in.

        The parts leave room for the longest sentence to hang over.
        """
        capacity = self.chunk_tokens - self.sizes.markers
        lengths = ops.sum(ops.cast(token_ids > 0, "int32"), axis=2)
        totals = ops.maximum(ops.sum(lengths, axis=1, keepdims=True), 1)
        room = ops.maximum(capacity + 1 - ops.max(lengths, axis=1, keepdims=True), 1)
        counts = ops.where(totals > capacity, (totals - 1) // room + 1, 1)
        starts = ops.minimum(ops.cumsum(lengths, axis=1) - lengths, totals - 1)
        chunks = starts * counts // totals + ops.cumsum(counts, axis=0) - counts
        flat = (ops.reshape(each, [-1]) for each in (lengths, chunks))
        return ops.segment_sum(*flat, ops.sum(counts))

    def get_config(self) -> dict[str, Any]:
        config = {"architecture": asdict(self.sizes), "chunk_tokens": self.chunk_tokens}
        return super().get_config() | config
