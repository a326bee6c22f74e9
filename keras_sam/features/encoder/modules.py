"""What sentence-transformers saves around a transformer: pooling, dense layers and a prompt."""

import re
from dataclasses import dataclass, field
from typing import Any

from keras_sam.features.encoder.fetch import WEIGHTS
from keras_sam.features.encoder.files import EncoderFiles

# Each mode's name since version 5.4, its earlier flag, and our name. They are joined in this order.
_POOLINGS = (
    ("cls", "pooling_mode_cls_token", "first"),
    ("max", "pooling_mode_max_tokens", "max"),
    ("mean", "pooling_mode_mean_tokens", "mean"),
    ("mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", "root"),
    ("weightedmean", "pooling_mode_weightedmean_tokens", "weighted"),
    ("lasttoken", "pooling_mode_lasttoken", "last"),
)
_ACTIVATIONS = {"Identity": "linear", "Tanh": "tanh", "ReLU": "relu"}
_UNUSUAL_SETTINGS = ("processing_kwargs", "query_length", "document_length", "query_expansion")
_ORDER = re.compile(r"Transformer Pooling( Dense)*( Normalize)?")
# Their cards ask for this prefix, and their files do not mention it.
_E5, _E5_PROMPT = re.compile(r"\be5-(small|base|large)\b(?!-instruct)"), "query: "


@dataclass
class Modules:
    """Without `modules.json`, sentence-transformers takes the mean of the tokens."""

    pooling: str = "mean"
    pools_prompt: bool = True
    dense: list[tuple[int, str]] = field(default_factory=list)
    dense_files: list[str] = field(default_factory=list)
    unit_length: bool = False


def read_modules(files: EncoderFiles) -> Modules:
    modules, listed = Modules(), files.json("modules.json")
    kinds = [_kind(each["type"]) for each in listed]
    in_order = not listed or _ORDER.fullmatch(" ".join(kinds))
    files.require(in_order, f"is made of modules that we do not run ({', '.join(kinds)})")
    settings = files.json("sentence_bert_config.json")
    unusual = [name for name in _UNUSUAL_SETTINGS if settings.get(name)]
    files.require(not unusual, f"has settings that we do not follow ({', '.join(unusual)})")
    for kind, entry in zip(kinds, listed, strict=True):
        path = entry["path"]
        if kind == "Transformer":
            files.require(not path, f"keeps its transformer in a folder of its own ({path})")
            continue
        file = f"{path}/config.json"
        files.require(kind == "Normalize" or files.has(file), f"lists {file} but does not have it")
        config = files.json(file)
        names = {config.get(f"module_{end}_name") for end in ("input", "output")}
        files.require(names <= {None, "sentence_embedding"}, f"applies its {kind} to single tokens")
        if kind == "Pooling":
            modules.pooling = _pooling(files, config)
            modules.pools_prompt = config.get("include_prompt", True)
        elif kind == "Dense":
            modules.dense.append(_dense(files, config))
            modules.dense_files.append(f"{path}/{WEIGHTS}")
            files.require(files.has(modules.dense_files[-1]), f"has no {path}/{WEIGHTS}")
    modules.unit_length = "Normalize" in kinds
    return modules


def default_prompt(files: EncoderFiles) -> str:
    config = files.json("config_sentence_transformers.json")
    kind, kept = config.get("model_type", "SentenceTransformer"), config.get("truncate_dim")
    files.require(kind == "SentenceTransformer", f"is a {kind}")
    files.require(not kept, f"keeps only part of its vector (truncate_dim={kept})")
    if name := config.get("default_prompt_name"):
        return config["prompts"][name]
    return _E5_PROMPT if _E5.search(files.label) else ""


def _kind(class_path: str) -> str:
    """A class of another package keeps its whole path, whatever it is called."""
    is_stock = class_path.startswith("sentence_transformers.")
    return class_path.rpartition(".")[2] if is_stock else class_path


def _pooling(files: EncoderFiles, config: dict[str, Any]) -> str:
    flagged = [name for name, flag, _ in _POOLINGS if config.get(flag)]
    modes = config.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    ours = {name: our_name for name, _, our_name in _POOLINGS}
    files.require(set(modes) <= set(ours), f"has an unknown pooling ({', '.join(modes)})")
    return "+".join(ours[mode] for mode in modes)


def _dense(files: EncoderFiles, config: dict[str, Any]) -> tuple[int, str]:
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    files.require(activation in _ACTIVATIONS, f"has a dense layer with {activation}")
    files.require(not config.get("use_residual"), "has a dense layer with a residual")
    return config["out_features"], _ACTIVATIONS[activation]
