"""What the user asked for in one training, apart from the labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from keras_sam import catalog
from keras_sam.settings import Settings
from keras_sam.tables import Table
from keras_sam.training.descent.checkpoints import Checkpoints


@dataclass(frozen=True)
class TrainingOptions:
    model: Any = catalog.DEFAULT_MODEL  # a zoo name, or the user's function
    settings: Mapping[str, Any] = field(default_factory=dict)  # only those that the user chose
    vectors: Any = None  # a source or KeyedVectors; None leaves it to the model
    unlabeled: Table | None = None
    callbacks: Sequence[Any] = ()
    cache_dir: Path | None = None
    checkpoints: Checkpoints | None = None
    resume: bool = False
    strategy: Any = None
    encoder: str | Path | None = None  # "auto", "none", a Hugging Face name or a folder
    teacher: str | Path | None = None  # a model folder
    out_of_scope: Table | None = None  # rows of no class, for novelty

    @cached_property
    def resolved(self) -> Settings:
        """Every setting's value."""
        return catalog.settings_for(self.model, self.settings, self.encoder, self.teacher)

    def changed(self, name: str) -> bool:
        """Whether a setting differs from this model's default. Typing the default is no change."""
        usual = replace(self, settings={"paper": self.resolved.paper}).resolved
        return getattr(self.resolved, name) != getattr(usual, name)

    @property
    def asks_for_encoder(self) -> bool:
        """As against leaving it to `auto`. Turning it off counts too."""
        settings = self.resolved
        named = self.encoder is not None or "encoder" in (settings.members or ())
        return named or settings.effort == "best"

    @property
    def encoder_reads_words(self) -> bool:
        """Whether the encoder is a part of the one network, and not a member beside others."""
        return catalog.encoder_reads_words(self.model, self.encoder)


def source_name(source: Any) -> str | None:
    """For the record, which travels. The home folder would name its owner."""
    if not isinstance(source, str | Path):
        return None if source is None else type(source).__name__
    if Path(source).is_relative_to(Path.home()):
        return str("~" / Path(source).relative_to(Path.home()))
    return str(source)
