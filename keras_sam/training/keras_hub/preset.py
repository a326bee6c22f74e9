"""A KerasHub preset, fetched and checked: its weights and its way of spelling text."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_sam.errors import KerasSamError, suggestion
from keras_sam.features.rules import bert_rules
from keras_sam.features.tokenizer import CONTINUATION, PADDING, UNKNOWN, Rules
from keras_sam.layers.parts.keras_hub_encoder import MARKERS, PretrainedEncoder, import_keras_hub
from keras_sam.progress import note
from keras_sam.settings import Settings

_FAMILIES = ("Bert", "DistilBert", "Electra")
_EXAMPLE = "hf://sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, eq=False)
class Pretrained:
    architecture: dict[str, Any]
    weights: list[np.ndarray]
    vocabulary: list[str]  # with our reserved ids
    special_ids: dict[str, int]
    rules: Rules
    recall: Callable[[Any], tuple[Any, Any]] | None = None  # a frozen backbone's cached outputs

    def layer(self, settings: Settings, dtype: str | None = None) -> PretrainedEncoder:
        longest = self.architecture["config"]["max_sequence_length"]
        chunk_tokens = min(settings.chunk_tokens, longest)
        if settings.max_words > chunk_tokens - MARKERS:
            raise KerasSamError(
                f"A sentence of max_words={settings.max_words} pieces does not fit in a chunk of "
                f"{chunk_tokens} tokens. Lower max_words, or raise chunk_tokens up to {longest}."
            )
        layer = PretrainedEncoder(
            self.architecture,
            self.special_ids,
            chunk_tokens,
            settings.freeze_encoder,
            dtype=dtype,
            name="sentence_encoder",
        )
        layer.backbone.set_weights(self.weights)
        layer.recall = self.recall
        return layer

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.vocabulary, self.special_ids]).encode())
        for weight in self.weights:
            digest.update(weight.tobytes())
        return digest.hexdigest()


def load_pretrained(source: str | Path) -> Pretrained:
    """`source` is a preset's name, a handle such as `hf://...`, or a folder."""
    hub, preset = import_keras_hub(), str(source)
    presets = hub.models.Backbone.presets
    if preset not in presets and "://" not in preset and not Path(preset).is_dir():
        raise KerasSamError(
            f'The encoder "{preset}" is neither a KerasHub preset nor a folder.'
            f'{suggestion(preset, presets)} A Hugging Face model is named as in "{_EXAMPLE}".'
        )
    note(f"Loading the encoder {preset}.")
    tokenizer = _word_piece_tokenizer(hub, preset)
    with _fetching(preset):
        backbone = hub.models.Backbone.from_preset(preset, dtype="float32")
    tokens = {"start": "[CLS]", "end": "[SEP]", "unknown": tokenizer.oov_token}
    return Pretrained(
        keras.saving.serialize_keras_object(backbone),
        backbone.get_weights(),
        _distinct([PADDING, UNKNOWN, *tokenizer.get_vocabulary()]),
        {role: int(tokenizer.token_to_id(token)) for role, token in tokens.items()},
        bert_rules(cased=not tokenizer.lowercase),
    )


def _word_piece_tokenizer(hub: Any, preset: str) -> Any:
    """Any other kind is refused before the weights are downloaded."""
    # The public API can only tell a preset's family by building the whole network.
    from keras_hub.src.utils.preset_utils import get_preset_loader

    with _fetching(preset):
        family = get_preset_loader(preset).check_backbone_class().__name__.removesuffix("Backbone")
        tokenizer = None
        with suppress(FileNotFoundError):  # Some BERTs come without a WordPiece vocabulary.
            tokenizer = (
                hub.tokenizers.Tokenizer.from_preset(preset) if family in _FAMILIES else None
            )
    if getattr(tokenizer, "suffix_indicator", None) != CONTINUATION:
        raise KerasSamError(
            f'The encoder "{preset}" ({family}) has no WordPiece vocabulary, which is the only '
            f"kind that can go inside our models. Choose a BERT, DistilBERT or ELECTRA with one, "
            f'such as "{_EXAMPLE}" or "hf://google-bert/bert-base-multilingual-cased".'
        )
    return tokenizer


@contextmanager
def _fetching(preset: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each hub's client has errors of its own.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise KerasSamError(
            f'The encoder "{preset}" cannot be loaded: {cause} Check its name and the network, '
            "or download it elsewhere and name the folder."
        ) from error


def _distinct(pieces: list[str]) -> list[str]:
    """A repeated piece keeps its id under a name that no text can spell."""
    places = {piece: place for place, piece in reversed(list(enumerate(pieces)))}
    return [piece if places[piece] == i else f"[unused {i}]" for i, piece in enumerate(pieces)]
