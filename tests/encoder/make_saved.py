"""Writes `saved.zip`: tiny random models as sentence-transformers saves them, with its vectors.

pip install sentence-transformers && python -m tests.encoder.make_saved
"""

import shutil
import string
import tempfile
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    Transformer,
)

from tests.tiny_encoders import change

TEXTS = ["Good Tea, bad café!", "好吃 tea", "the tea was not good " * 9]
PIECES = [
    "[PAD]",
    "[unused]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *",!:好吃",
    "##吃",
    *string.ascii_lowercase,
]
PIECES += ["good", "Good", "tea", "Tea", "bad", "cafe", "café", "the", "was", "not", "query"]
WIDTH, LIMIT = 8, 20
SIZES = {"vocab_size": len(PIECES), "max_position_embeddings": 32, "initializer_range": 0.5}
BERT = {"hidden_size": WIDTH, "intermediate_size": 12, "num_attention_heads": 2, **SIZES}
CONFIGS = {
    "bert": transformers.BertConfig(num_hidden_layers=2, **BERT),
    "approximate": transformers.BertConfig(num_hidden_layers=1, hidden_act="gelu_new", **BERT),
    "electra": transformers.ElectraConfig(num_hidden_layers=1, embedding_size=4, **BERT),
    "mpnet": transformers.MPNetConfig(num_hidden_layers=2, **BERT),
    "xlm-roberta": transformers.XLMRobertaConfig(num_hidden_layers=1, pad_token_id=0, **BERT),
    "distilbert": transformers.DistilBertConfig(
        n_layers=1, dim=WIDTH, hidden_dim=12, n_heads=2, **SIZES
    ),
}
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


def save(folder, family="bert", pooling="mean", after=(), include_prompt=True, spelling=(), **more):
    network = transformers.AutoModel.from_config(CONFIGS[family])
    with torch.no_grad():  # Biases and scales would start at 0 and 1, and we keep words in float16.
        for weight in network.parameters():
            weight.copy_((weight + 0.1 * torch.randn_like(weight)).half())
    with tempfile.TemporaryDirectory() as plain:
        network.save_pretrained(plain)
        vocabulary = {piece: index for index, piece in enumerate(PIECES)}
        transformers.BertTokenizer(vocab=vocabulary, **dict(spelling)).save_pretrained(plain)
        modules = [
            Transformer(plain, max_seq_length=LIMIT),
            Pooling(WIDTH, pooling, include_prompt),
        ]
        model = SentenceTransformer(modules=[*modules, *after], device="cpu", **more)
        model.save(str(folder), create_model_card=False)


def main(root):
    torch.manual_seed(0)
    save(root / "mean")
    save(root / "like-bge", pooling="cls", after=[Normalize()])
    save(root / "like-leaf", after=[Dense(WIDTH, 12, activation_function=None), Normalize()])
    save(root / "dense", after=[Dense(WIDTH, 6, bias=False), Dense(6, 3, True, torch.nn.ReLU())])
    save(root / "prompt", pooling=Pooling.POOLING_MODES, **PROMPT)
    save(root / "prompt-apart", pooling=Pooling.POOLING_MODES[::-1], include_prompt=False, **PROMPT)
    save(root / "cased", spelling={"do_lower_case": False, "tokenize_chinese_chars": False})
    save(root / "accents", spelling={"strip_accents": False})
    save(root / "lowered", spelling={"do_lower_case": False})
    change(root / "lowered/sentence_bert_config.json", {"do_lower_case": True, "max_seq_length": 9})
    save(root / "overridden")
    change(root / "overridden/tokenizer_config.json", {"do_lower_case": False})
    for family in ("approximate", "electra", "distilbert", "mpnet", "xlm-roberta"):
        save(root / family, family)
    for folder in list(root.iterdir()):
        vectors = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
        change(folder / "expected.json", dict(zip(TEXTS, vectors.tolist(), strict=True)))
    shutil.make_archive(Path(__file__).with_name("saved"), "zip", root)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
