"""Reading a BERT in Hugging Face's format: its vocabulary, its shape and its weights."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder import fetch, tokenizer_file
from keras_sam.features.encoder.architecture import Architecture
from keras_sam.features.encoder.files import EncoderFiles
from keras_sam.features.encoder.modules import default_prompt, read_modules
from keras_sam.features.encoder.pieces import Subwords

_TABLE_ROWS_AT_ONCE = 1 << 14
_FAMILIES = ("bert", "distilbert", "electra", "mpnet", "xlm-roberta")
_MPNET_BUCKETS, _MPNET_REACH = 32, 128
_IS_APPROXIMATE = {"gelu": False, "gelu_new": True, "gelu_pytorch_tanh": True, "gelu_fast": True}
# DistilBERT's names for BERT's settings, and then other files' names for BERT's weights.
_SETTINGS = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "activation": "hidden_act",
}
_WEIGHTS = {
    r"^(bert|distilbert|electra|mpnet|roberta)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    "^transformer": "encoder",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    r"attn\.q\.": "self.query.",
    r"attn\.k\.": "self.key.",
    r"attn\.v\.": "self.value.",
    r"attn\.o\.": "output.dense.",
    r"attention\.LayerNorm": "attention.output.LayerNorm",
}


class Checkpoint(EncoderFiles):
    """An encoder that we can run as its makers do. Any other is refused before its weights come."""

    def __init__(self, name: str | Path) -> None:
        super().__init__(name)
        with self.reading():
            self._config = self._checked_config()
            self._tokenizer = self.json(fetch.TOKENIZER)
            tokenizer_file.check_tokenizer(self, self._tokenizer)
            self._markers = tokenizer_file.marker_ids(self, self._tokenizer)
            self._modules, self.prompt = read_modules(self), default_prompt(self)

    def subwords(self) -> Subwords:
        return self._subwords

    def architecture(self, depth: int | None = None, prompt: str | None = None) -> dict[str, Any]:
        """The fields of an `Architecture`, with the first `depth` blocks and this prompt."""
        with self.reading():
            config, modules = self._config, self._modules
            blocks, width = config["num_hidden_layers"], config["hidden_size"]
            table_width = config.get("embedding_size", width)
            sizes = Architecture(
                vocabulary_size=config["vocab_size"],
                width=width,
                depth=blocks if depth is None else depth,
                heads=config["num_attention_heads"],
                inner_width=config["intermediate_size"],
                window=self._window(),
                epsilon=config.get("layer_norm_eps", 1e-12),
                start_id=self._markers[0],
                end_id=self._markers[1],
                pooling=modules.pooling,
                unit_length=modules.unit_length,
                prompt_ids=self._prompt_ids(self.prompt if prompt is None else prompt),
                pools_prompt=modules.pools_prompt,
                dense=[list(layer) for layer in modules.dense],
                approximate_gelu=_IS_APPROXIMATE[config["hidden_act"]],
                table_width=None if table_width == width else table_width,
                reach=_MPNET_REACH if config["model_type"] == "mpnet" else 0,
            )
        if not 1 <= sizes.depth <= blocks:
            raise KerasSamError(
                f'`depth` must be from 1 to {blocks} for "{self.name}", not {depth}.'
            )
        self.require(sizes.capacity > 0, "has no room for any text after its prompt")
        return asdict(sizes)

    def weights(self, depth: int | None = None) -> Iterator[np.ndarray]:
        """One at a time, in the order of `PretrainedEncoder.weights`."""
        import ml_dtypes  # noqa: F401 - with it, NumPy knows bfloat16
        from safetensors import safe_open
        from safetensors.numpy import load_file

        sizes, path = Architecture(**self.architecture(depth, prompt="")), self.download()
        misfit = ValueError(f"{fetch.WEIGHTS} does not fit {fetch.CONFIG}")
        with self.reading(), safe_open(path, "np") as file:
            keys = {_usual_name(key): key for key in file.keys()}  # noqa: SIM118 - not a dict

            def read(name: str) -> np.ndarray:
                return file.get_tensor(keys[name]).astype(np.float32, copy=False)

            def joined(*names: str) -> Iterator[np.ndarray]:
                for kind in ("weight", "bias"):
                    yield np.concatenate([read(f"{name}.{kind}").T for name in names], axis=-1)

            table = file.get_slice(keys["embeddings.word_embeddings.weight"])
            if table.get_shape() != [sizes.vocabulary_size, sizes.table_width or sizes.width]:
                raise misfit
            positions = read("embeddings.position_embeddings.weight")
            positions = positions[self._first_position() :][: sizes.window]
            if (types := "embeddings.token_type_embeddings.weight") in keys:
                positions = positions + read(types)[0]
            yield positions
            yield from joined("embeddings.LayerNorm")
            if sizes.table_width:
                yield from joined("embeddings_project")
            yield _as_float16(table)
            for block in range(sizes.depth):
                at = f"encoder.layer.{block}"
                yield from joined(*(f"{at}.attention.self.{n}" for n in ("query", "key", "value")))
                yield from joined(f"{at}.attention.output.dense")
                yield from joined(f"{at}.attention.output.LayerNorm")
                if len(read(f"{at}.intermediate.dense.bias")) != sizes.inner_width:
                    raise misfit
                yield from joined(f"{at}.intermediate.dense")
                yield from joined(f"{at}.output.dense")
                yield from joined(f"{at}.output.LayerNorm")
                if sizes.reach:
                    yield read("encoder.relative_attention_bias.weight")[_mpnet_buckets()]
            for name in self._modules.dense_files:
                dense = load_file(self.folder / name)
                kernel = dense["linear.weight"].T.astype(np.float32)
                yield kernel
                yield dense.get("linear.bias", np.zeros(kernel.shape[1])).astype(np.float32)

    @cached_property
    def _subwords(self) -> Subwords:
        with self.reading():
            return tokenizer_file.read_subwords(self, self._tokenizer)

    def _checked_config(self) -> dict[str, Any]:
        config = self.json(fetch.CONFIG)
        family = config.get("model_type")
        self.require(
            family in _FAMILIES, f"is of the family {family}, and not of {', '.join(_FAMILIES)}"
        )
        if family == "distilbert":
            config = {_SETTINGS.get(name, name): value for name, value in config.items()}
        activation = config.get("hidden_act")
        positions = config.get("position_embedding_type", "absolute")
        self.require(activation in _IS_APPROXIMATE, f"has the activation {activation}")
        self.require(positions == "absolute", f"has positions of the kind {positions}")
        self.require(not config.get("is_decoder"), "reads only leftwards (is_decoder)")
        self.require(not config.get("auto_map"), "brings code of its own (auto_map)")
        return config

    def _window(self) -> int:
        """Since version 5.4, sentence-transformers keeps its limit with the tokenizer."""
        positions = self._config["max_position_embeddings"] - self._first_position()
        limit = self.json("sentence_bert_config.json").get("max_seq_length")
        limit = limit or self.json("tokenizer_config.json").get("model_max_length")
        return int(min(limit or positions, positions))

    def _first_position(self) -> int:
        """RoBERTa and its kin count on from the id of their padding."""
        is_kin = self._config["model_type"] in ("mpnet", "xlm-roberta")
        return self._config.get("pad_token_id", 1) + 1 if is_kin else 0

    def _prompt_ids(self, prompt: str) -> list[int]:
        if not prompt:
            return []
        # A prompt is cut into pieces by itself, so it must end where a word does.
        is_apart = prompt[-1].isspace() or not (prompt[-1].isalnum() or self._subwords.scores)
        self.require(is_apart, f'would join its prompt "{prompt}" to the first word of each text')
        return [index for chunk in prompt.split() for index in self._subwords.cut(chunk)[0]]


def _usual_name(key: str) -> str:
    for pattern, usual in _WEIGHTS.items():
        key = re.sub(pattern, usual, key)
    return key


def _mpnet_buckets() -> np.ndarray:
    """For each distance from a query to a key. Near ones have their own, and far ones share."""
    distances, each_way = np.arange(-_MPNET_REACH, _MPNET_REACH + 1), _MPNET_BUCKETS // 2
    far, exact = np.abs(distances), each_way // 2
    shared = exact + exact * np.log2(np.maximum(far, 1) / exact) / np.log2(_MPNET_REACH / exact)
    buckets = np.where(far < exact, far, np.minimum(shared.astype(int), each_way - 1))
    return buckets + each_way * (distances > 0)


def _as_float16(table: Any) -> np.ndarray:
    """Half the size, for 1e-4 in a document's vector. The whole table is never in float32."""
    rows = table.get_shape()[0]
    halved = np.empty(table.get_shape(), np.float16)
    for start in range(0, rows, _TABLE_ROWS_AT_ONCE):
        end = min(start + _TABLE_ROWS_AT_ONCE, rows)
        halved[start:end] = table[start:end]
    return halved
