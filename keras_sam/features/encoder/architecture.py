"""What a checkpoint decides about an encoder: its sizes, its prompt and its pooling."""

from collections.abc import Sequence
from dataclasses import dataclass

MARKERS = 2  # A window stands between a start and an end token.


@dataclass(frozen=True)
class Architecture:
    """A stored model that lacks one of the later fields has its default."""

    vocabulary_size: int
    width: int
    depth: int
    heads: int
    inner_width: int
    window: int  # the most tokens read at once, with the markers
    epsilon: float
    start_id: int
    end_id: int
    pooling: str  # "mean", "first", "last", "max", "root" or "weighted"; several joined by "+"
    unit_length: bool
    prompt_ids: Sequence[int] = ()  # They follow each window's start token.
    pools_prompt: bool = True
    dense: Sequence[Sequence] = ()  # after the pooling: each layer's width and activation
    approximate_gelu: bool = False
    table_width: int | None = None  # where the word table is narrower than the blocks
    table_dtype: str = "float16"
    reach: int = 0  # MPNet's attention has a bias for each distance up to this, either way

    @property
    def opening(self) -> list[int]:
        """The ids before each window's pieces."""
        return [self.start_id, *self.prompt_ids]

    @property
    def markers(self) -> int:
        """How many of a window's tokens are not the text's."""
        return MARKERS + len(self.prompt_ids)

    @property
    def capacity(self) -> int:
        """The most pieces in a window."""
        return self.window - self.markers

    @property
    def poolings(self) -> list[str]:
        return self.pooling.split("+")

    @property
    def first_pooled(self) -> int:
        """The place in a window of the first token that is pooled."""
        return len(self.opening) if self.prompt_ids and not self.pools_prompt else 0

    @property
    def document_width(self) -> int:
        return self.dense[-1][0] if self.dense else self.width * len(self.poolings)
