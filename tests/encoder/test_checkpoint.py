"""Folders as sentence-transformers 6.3 saves them, and folders that we must refuse."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_sam.errors import KerasSamError
from keras_sam.features.encoder.checkpoint import Checkpoint
from keras_sam.features.encoder.pieces import PieceTokenizer
from keras_sam.layers import DocumentVectorizer, PretrainedEncoder
from tests.tiny_encoders import add_dense, change, write_encoder

SAVED = Path(__file__).with_name("saved.zip")
NAMES = sorted(folder.name for folder in zipfile.Path(SAVED).iterdir())
TRANSFORMER = {"type": "sentence_transformers.models.Transformer", "path": ""}
POOLING = {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    shutil.unpack_archive(SAVED, folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_it_embeds_as_sentence_transformers_does(name, saved):
    expected = json.loads((saved / name / "expected.json").read_text())
    pieces = PieceTokenizer(DocumentVectorizer().tokenizer, Checkpoint(saved / name).subwords())
    ids = pieces.encode([*expected, ""]).grid()
    layer = PretrainedEncoder.from_preset(saved / name, vectors="document")
    for run in (layer, layer.to_numpy()):
        *vectors, empty = np.asarray(run(ids))
        assert_allclose(vectors, list(expected.values()), atol=1e-4)
        assert not empty.any()


def test_pooling_flags_from_before_version_5_4(tmp_path):
    flags = {"pooling_mode_max_tokens": True, "pooling_mode_cls_token": True}
    change(write_encoder(tmp_path) / "1_Pooling/config.json", flags)
    assert Checkpoint(tmp_path).architecture()["pooling"] == "first+max+mean"


def test_a_unigram_vocabulary_can_be_asked_to_lower_the_case(tmp_path):
    change(write_encoder(tmp_path, True) / "sentence_bert_config.json", {"do_lower_case": True})
    subwords = Checkpoint(tmp_path).subwords()
    assert subwords.cut("CAFE\u0301")[0] == subwords.cut("CAFÉ")[0] == [subwords.ids["▁café"]]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("tokenizer.json", {"model": {"type": "BPE"}}, r"nor a unigram vocabulary \(BPE\)"),
        ("tokenizer.json", {"normalizer": {"type": "NFD"}}, r"prepares its text .*\(NFD\)"),
        ("tokenizer.json", {"normalizer": None}, "has no normalizer"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Digits"}}, "Digits"),
        ("tokenizer.json", {"post_processor": None}, "one start and one end token"),
        ("tokenizer.json", {"added_tokens": [{"content": "k8s", "special": False}]}, "added.*k8s"),
        ("config.json", {"model_type": "modernbert"}, "of the family modernbert"),
        ("config.json", {"hidden_act": "silu"}, "activation silu"),
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"is_decoder": True}, "is_decoder"),
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ("modules.json", [TRANSFORMER], r"modules that we do not run \(Transformer\)"),
        ("modules.json", [TRANSFORMER, POOLING, {"type": "own.Dense"}], r"own\.Dense"),
        ("modules.json", [TRANSFORMER | {"path": "0_BERT"}, POOLING], "0_BERT"),
        ("1_Pooling/config.json", None, "lists 1_Pooling/config.json but does not have it"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, r"unknown pooling \(median\)"),
        ("2_Dense/model.safetensors", None, "has no 2_Dense/model.safetensors"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.SiLU"}, "dense layer with SiLU"),
        ("2_Dense/config.json", {"use_residual": True}, "residual"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "single tokens"),
        ("config_sentence_transformers.json", {"model_type": "CrossEncoder"}, "is a CrossEncoder"),
        ("config_sentence_transformers.json", {"truncate_dim": 4}, "truncate_dim=4"),
        ("sentence_bert_config.json", {"processing_kwargs": {"text": {}}}, "processing_kwargs"),
    ],
)
def test_a_valid_folder_that_we_cannot_run_is_refused_by_name(file, content, message, tmp_path):
    add_dense(write_encoder(tmp_path), pooled=1, width=5)
    change(tmp_path / file, content)
    with pytest.raises(KerasSamError, match=message) as refusal:
        Checkpoint(tmp_path)
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("model.safetensors", b"cut short"),
        ("tokenizer.json", b"{"),
        ("config.json", {"vocab_size": 9}),
        ("config.json", {"intermediate_size": 9}),
    ],
)
def test_a_damaged_folder_is_called_so(file, content, tmp_path):
    change(write_encoder(tmp_path) / file, content)
    with pytest.raises(KerasSamError, match="damaged"):
        PretrainedEncoder.from_preset(tmp_path)


def test_weights_in_bfloat16_are_read(tmp_path):
    from ml_dtypes import bfloat16
    from safetensors.numpy import load_file, save_file

    file = write_encoder(tmp_path) / "model.safetensors"
    expected = list(Checkpoint(tmp_path).weights())
    save_file({name: array.astype(bfloat16) for name, array in load_file(file).items()}, file)
    for found, wanted in zip(Checkpoint(tmp_path).weights(), expected, strict=True):
        assert_allclose(found, wanted, rtol=2**-7, atol=2e-3)
