"""Reading a BERT in Hugging Face's format: its vocabulary, its shape and its weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder import fetch
from keras_sam.features.encoder.pieces import Subwords
from keras_sam.features.encoder.rules import unigram_rules, wordpiece_rules
from keras_sam.features.tokenizer import CONTINUATION

_SCORE_UNITS = 1e6
_TABLE_ROWS_AT_ONCE = 1 << 14
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "first"}


class Checkpoint:
    """An encoder by its name on Hugging Face, or by its folder. It is fetched if need be."""

    def __init__(self, name: str | Path) -> None:
        self.name, self._folder = str(name), fetch.fetch_encoder(name)
        with self._reading():
            config = self._config = self._json(fetch.CONFIG)
            kind = config.get("model_type"), config.get("hidden_act")
            absolute = config.get("position_embedding_type", "absolute") == "absolute"
            self._require(kind == ("bert", "gelu") and absolute, f"is no plain BERT ({kind[0]})")
            self._tokenizer = self._json(fetch.TOKENIZER)

    def subwords(self) -> Subwords:
        with self._reading():
            model, normalizer = self._tokenizer["model"], self._tokenizer["normalizer"]
            if model.get("type") == "Unigram":
                pieces, logarithms = zip(*model["vocab"], strict=True)
                scores = np.rint(np.array(logarithms) * _SCORE_UNITS).astype(int).tolist()
                rules, unknown = unigram_rules(), model["unk_id"]
            else:
                is_wordpiece = model.get("continuing_subword_prefix") == CONTINUATION
                self._require(is_wordpiece, "has neither a WordPiece nor a unigram vocabulary")
                by_id = {index: piece for piece, index in model["vocab"].items()}
                pieces = tuple(by_id.get(index, "") for index in range(max(by_id) + 1))
                lowercase, accents = normalizer["lowercase"], normalizer.get("strip_accents")
                rules = wordpiece_rules(lowercase, lowercase if accents is None else accents)
                unknown, scores = model["vocab"][model["unk_token"]], None
            self._require(unknown > 0, "gives unknown words the id 0, which is padding here")
            # A text that spells a special token, such as "</s>", stays text.
            special = {0, *(token["id"] for token in self._tokenizer["added_tokens"])}
            lines = ("" if i in special or "\n" in p else p for i, p in enumerate(pieces))
            return Subwords(rules, "\n".join(lines), unknown, scores)

    def architecture(self) -> dict[str, Any]:
        """The arguments of `PretrainedEncoder` that the checkpoint decides."""
        with self._reading():
            config, positions = self._config, self._config["max_position_embeddings"]
            modules = {each["type"].rpartition(".")[2] for each in self._json(fetch.MODULES)}
            others = sorted(modules - {"Transformer", "Pooling", "Normalize"})
            self._require(not others, f"has more layers after its pooling ({', '.join(others)})")
            pooling = self._json(fetch.POOLING) or {"pooling_mode_mean_tokens": True}
            modes = [_POOLINGS.get(k) for k, on in pooling.items() if "_mode" in k and on]
            self._require(modes in (["mean"], ["first"]), "pools by neither mean nor first token")
            start, end = self._markers()
            return {
                "vocabulary_size": config["vocab_size"],
                "width": config["hidden_size"],
                "depth": config["num_hidden_layers"],
                "heads": config["num_attention_heads"],
                "inner_width": config["intermediate_size"],
                "window": min(self._json(fetch.LIMITS).get("max_seq_length", positions), positions),
                "epsilon": config["layer_norm_eps"],
                "start_id": start,
                "end_id": end,
                "pooling": modes[0],
                "unit_length": "Normalize" in modules,
            }

    def weights(self) -> Iterator[np.ndarray]:
        """One at a time, in the order of `PretrainedEncoder.weights`."""
        from safetensors import safe_open

        with self._reading(), safe_open(self._folder / fetch.WEIGHTS, "np") as file:
            stored = file.keys()
            keys = {_usual_name(key): key for key in stored}

            def read(name: str) -> np.ndarray:
                return file.get_tensor(keys[name]).astype(np.float32, copy=False)

            def joined(*names: str) -> Iterator[np.ndarray]:
                for kind in ("weight", "bias"):
                    yield np.concatenate([read(f"{name}.{kind}").T for name in names], axis=-1)

            positions = read("embeddings.position_embeddings.weight")
            first_type = read("embeddings.token_type_embeddings.weight")[0]
            yield positions[: self.architecture()["window"]] + first_type
            yield from joined("embeddings.LayerNorm")
            table = file.get_slice(keys["embeddings.word_embeddings.weight"])
            if table.get_shape() != [self._config["vocab_size"], self._config["hidden_size"]]:
                raise ValueError(f"{fetch.WEIGHTS} does not fit {fetch.CONFIG}")
            yield _as_float16(table)
            for block in range(self._config["num_hidden_layers"]):
                at = f"encoder.layer.{block}"
                yield from joined(*(f"{at}.attention.self.{n}" for n in ("query", "key", "value")))
                yield from joined(f"{at}.attention.output.dense")
                yield from joined(f"{at}.attention.output.LayerNorm")
                yield from joined(f"{at}.intermediate.dense")
                yield from joined(f"{at}.output.dense")
                yield from joined(f"{at}.output.LayerNorm")

    def _markers(self) -> tuple[int, int]:
        processor = self._tokenizer["post_processor"]
        if "cls" in processor:
            return processor["cls"][1], processor["sep"][1]
        start, _, end = processor["single"]
        ids = {name: token["ids"][0] for name, token in processor["special_tokens"].items()}
        return ids[start["SpecialToken"]["id"]], ids[end["SpecialToken"]["id"]]

    def _json(self, name: str) -> Any:
        path = self._folder / name
        return json.loads(path.read_text("utf-8")) if path.is_file() else {}

    def _require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise KerasSamError(
                f'The encoder "{self.name}" {otherwise}, so it cannot go inside our models. '
                f'Choose one such as "{fetch.ENGLISH}" or "{fetch.MULTILINGUAL}".'
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KerasSamError:
            raise
        except Exception as error:  # A damaged file fails in many ways, some safetensors' own.
            raise KerasSamError(
                f'The encoder "{self.name}" cannot be read ({type(error).__name__}: '
                f"{str(error)[:200]}). If {self._folder} is damaged, download it again."
            ) from error


def _usual_name(key: str) -> str:
    return key.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")


def _as_float16(table: Any) -> np.ndarray:
    """Half the size, for 1e-4 in a document's vector. The whole table is never in float32."""
    rows = table.get_shape()[0]
    halved = np.empty(table.get_shape(), np.float16)
    for start in range(0, rows, _TABLE_ROWS_AT_ONCE):
        end = min(start + _TABLE_ROWS_AT_ONCE, rows)
        halved[start:end] = table[start:end]
    return halved
