"""Tiny random encoders in Hugging Face's format, cached under the pinned names.

NumPy is imported late, since `conftest` limits its threads after importing this.
"""

import atexit
import json
import math
import os
import runpy
import shutil
import string
import tempfile
from pathlib import Path

from keras_sam.features.encoder.fetch import REVISIONS

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
E5_SMALL = "intfloat/e5-small-v2"
WIDTH, DEPTH, HEADS, WINDOW = 32, 2, 4, 24
_REAL = "KERAS_SAM_TESTS_HUB_VARIABLES"
_WORDS = (
    "the my is was not and to for it good bad tea order refund charge card invoice parcel delivery "
    "late app error login password urgent please play un cafe"
)
_ENDINGS = "ed ing ness able aa aaa"
_CHINESE = "好 吃 不 很 太 难 慢 快 送 餐 了 。 好吃 难吃 不好 很好 送餐"


def replace_the_hub():
    """From now on this process and its children find the tiny encoders, and no network."""
    if _REAL in os.environ:
        return
    cache = Path(tempfile.mkdtemp(prefix="tiny-encoders-"))
    atexit.register(shutil.rmtree, cache, ignore_errors=True)
    for name, commit in REVISIONS.items():
        repository = cache / f"models--{name.replace('/', '--')}"
        write_encoder(repository / "snapshots" / commit, unigram=name == MULTILINGUAL)
    changed = {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    os.environ[_REAL] = json.dumps({name: os.environ.get(name) for name in changed})
    os.environ.update(changed)


def restore_the_hub(monkeypatch):
    from huggingface_hub import constants

    for name, value in json.loads(os.environ[_REAL]).items():
        monkeypatch.delenv(name)
        if value is not None:
            monkeypatch.setenv(name, value)
    real = runpy.run_path(constants.__file__, run_name=constants.__name__)
    for name in json.loads(os.environ[_REAL]):
        monkeypatch.setattr(constants, name, real[name])


def write_encoder(folder, unigram=False, pooling="mean_tokens", depth=DEPTH):
    from safetensors.numpy import save_file

    tokenizer = _unigram() if unigram else _wordpiece()
    size = len(tokenizer["model"]["vocab"])
    paths = {"Transformer": "", "Pooling": "1_Pooling"} | ({} if unigram else {"Normalize": "2"})
    modules = [{"type": f"sentence_transformers.models.{k}", "path": v} for k, v in paths.items()]
    files = {
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {},
        "modules.json": modules,
        "1_Pooling/config.json": {f"pooling_mode_{pooling}": True},
        "sentence_bert_config.json": {"max_seq_length": WINDOW},
        "config.json": {
            "model_type": "bert",
            "hidden_act": "gelu",
            "vocab_size": size,
            "hidden_size": WIDTH,
            "intermediate_size": 2 * WIDTH,
            "num_hidden_layers": depth,
            "num_attention_heads": HEADS,
            "max_position_embeddings": 2 * WINDOW,
            "layer_norm_eps": 1e-12,
        },
    }
    (folder / "1_Pooling").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    save_file(_weights(size, depth), folder / "model.safetensors")
    return folder


def add_dense(folder, pooled, width):
    """A dense layer with tanh after the pooling, which joins `pooled` vectors."""
    import numpy as np
    from safetensors.numpy import save_file

    modules = json.loads((folder / "modules.json").read_text())
    modules.insert(2, {"type": "sentence_transformers.models.Dense", "path": "2_Dense"})
    change(folder / "modules.json", modules)
    change(folder / "2_Dense/config.json", {"out_features": width})
    kernel = np.random.default_rng(1).normal(0, 0.05, (width, pooled * WIDTH)).astype(np.float32)
    save_file({"linear.weight": kernel}, folder / "2_Dense/model.safetensors")


def change(path, content):
    """Merge a dict into a JSON file, write anything else, or with None delete it."""
    if content is None:
        path.unlink()
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.parent.mkdir(exist_ok=True)
        merges = isinstance(content, dict) and path.exists()
        path.write_text(json.dumps(json.loads(path.read_text()) | content if merges else content))


def _wordpiece():
    special, characters = (
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]"],
        string.ascii_lowercase + "0123456789",
    )
    endings = [f"##{piece}" for piece in [*characters, *_ENDINGS.split()]]
    pieces = [*special, *characters, *".,!?'好吃", *_WORDS.split(), *endings]
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    return {
        "model": model | {"vocab": {piece: index for index, piece in enumerate(pieces)}},
        "normalizer": {"type": "BertNormalizer", "lowercase": True, "strip_accents": None},
        **_special_tokens(special, "[CLS]", "[SEP]"),
    }


def _unigram():
    special, words = ["<s>", "<pad>", "</s>", "<unk>"], [*_WORDS.split(), "Good", "café", "好"]
    pieces = ["▁", *string.ascii_letters, *"0123456789.,!?'é", *_CHINESE.split(), *_ENDINGS.split()]
    pieces += [f"▁{word}" for word in words]
    scored = [[piece, -5 - math.sqrt(len(piece))] for piece in pieces]
    return {
        "model": {"type": "Unigram", "unk_id": 3, "vocab": [[s, 0.0] for s in special] + scored},
        "normalizer": {"type": "Precompiled"},
        **_special_tokens(special, "<s>", "</s>"),
    }


def _special_tokens(special, start, end):
    template = [{"SpecialToken": {"id": start}}, {"Sequence": {}}, {"SpecialToken": {"id": end}}]
    ids = {name: {"ids": [special.index(name)]} for name in (start, end)}
    return {
        "added_tokens": [{"id": index, "content": name} for index, name in enumerate(special)],
        "post_processor": {"single": template, "special_tokens": ids},
    }


def _weights(vocabulary_size, depth):
    import numpy as np

    random, weights = np.random.default_rng(0), {}

    def add(name, *shape, mean=0.0, deviation=0.1, bias=True):
        values = random.normal(mean, deviation, shape)
        weights[f"{name}.weight"] = values.astype(np.float16).astype(np.float32)
        if bias:
            weights[f"{name}.bias"] = random.normal(0, 0.05, shape[0]).astype(np.float32)

    add("embeddings.word_embeddings", vocabulary_size, WIDTH, deviation=1, bias=False)
    add("embeddings.position_embeddings", 2 * WINDOW, WIDTH, bias=False)
    add("embeddings.token_type_embeddings", 2, WIDTH, bias=False)
    add("embeddings.LayerNorm", WIDTH, mean=1)
    for block in range(depth):
        at = f"encoder.layer.{block}"
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{at}.attention.{name}", WIDTH, WIDTH)
        add(f"{at}.intermediate.dense", 2 * WIDTH, WIDTH)
        add(f"{at}.output.dense", WIDTH, 2 * WIDTH)
        add(f"{at}.attention.output.LayerNorm", WIDTH, mean=1)
        add(f"{at}.output.LayerNorm", WIDTH, mean=1)
    return weights
