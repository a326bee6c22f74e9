"""Both artifacts of every model give the model's answers, with allowed ops only."""

import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import keras_sam
from keras_sam.export.session import op_names, served
from tests.export.helpers import feeds, questions, saved_model, script, tflite
from tests.samples import NUMERIC, fitted, tickets

# Model, multi-label, and whether it has a title, numbers and a category. Most kinds of layer are in
# one of these; the other variants of TextSAM differ only in their pooling.
QUICK = [
    ("auto", False, True),
    ("text_rnn", True, False),
    ("numeric_embedding", False, False),
]
CASES = [
    pytest.param(case, marks=() if case in QUICK else pytest.mark.full, id="-".join(map(str, case)))
    for case in itertools.product(keras_sam.models.names(), (False, True), (False, True))
]
# Core ops with CPU kernels, which every build of TF Serving links. Think before adding one.
SERVING_OPS = """
    Abs Add AddV2 All Any ArgMax Assert AssignVariableOp BatchMatMulV2 BiasAdd BroadcastTo Cast
    ConcatV2 Const Cumsum DecodeRaw DisableCopyOnRead EnsureShape Equal Erf Exp ExpandDims Fill
    FloorDiv FloorMod GatherNd GatherV2 Greater GreaterEqual HashTableV2 Identity If
    InvertPermutation IsFinite Less LessEqual Log LogicalAnd LogicalNot LogicalOr LookupTableFindV2
    LookupTableImportV2 LowerBound MatMul Max Maximum Mean MergeV2Checkpoints Min Minimum Mul Neg
    NoOp NotEqual OneHot OnesLike Pack Pad PadV2 Placeholder Prod RaggedGather RaggedRange
    RaggedTensorToTensor Range ReadVariableOp RealDiv ReduceJoin Relu Reshape ResourceGather
    RestoreV2 RightShift Rsqrt SaveV2 ScatterNd SegmentMax SegmentSum Select SelectV2 Shape
    ShardedFilename Sigmoid Sign Size Softmax Split SplitV Sqrt Square Squeeze
    StatefulPartitionedCall StatelessIf StatelessWhile StaticRegexFullMatch StaticRegexReplace
    StopGradient StridedSlice StringJoin StringLength StringLower StringSplit StringStrip
    StringToNumber Sub Substr Sum Tanh TensorListConcatV2 TensorListLength TensorListReserve
    TensorListSetItem TensorScatterUpdate Tile TopKV2 Transpose UnicodeDecode UnicodeEncode
    UnicodeTranscode Unique UniqueV2 Unpack UnsortedSegmentJoin UnsortedSegmentMax
    UnsortedSegmentSum UpperBound VarHandleOp Where While ZerosLike
"""
TFLITE_OPS = """
    ABS ADD ARG_MAX BATCH_MATMUL CAST CONCATENATION CUMSUM DIV EMBEDDING_LOOKUP EQUAL EXPAND_DIMS
    FILL FLOOR_DIV FULLY_CONNECTED GATHER GATHER_ND GELU GREATER GREATER_EQUAL L2_NORMALIZATION LESS
    LESS_EQUAL LOG LOGICAL_AND LOGICAL_OR LOGISTIC MAXIMUM MEAN MINIMUM MUL NEG PACK PAD RANGE
    REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE RSQRT SCATTER_ND SELECT_V2 SHAPE SOFTMAX
    SPLIT SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE UNIQUE UNPACK
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM WHERE WHILE ZEROS_LIKE BROADCAST_TO ONE_HOT
"""


def columns_of(classifier):
    return feeds(questions(), classifier.preprocessor_.schema.columns)


def assert_same_answers(answers, classifier):
    probabilities, labels = classifier.predict_proba(questions()), classifier.predict(questions())
    np.testing.assert_allclose(answers["probabilities"], probabilities, atol=1e-4, rtol=0)
    confidence = probabilities.max(axis=1)
    if "selected" in answers:
        chosen = np.array([[name in row for name in classifier.classes_] for row in labels])
        np.testing.assert_array_equal(answers["selected"], chosen)
        confidence = np.where(chosen, probabilities, 1 - probabilities).min(axis=1)
        labels = [";".join(row) for row in labels]
    found = [each.decode() if isinstance(each, bytes) else each for each in answers["label"]]
    assert found == list(labels)
    np.testing.assert_allclose(answers["confidence"], confidence, atol=1e-4, rtol=0)


def tflite_ops(folder):
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.ModelT.InitFromPackedBuf((folder / "model.tflite").read_bytes())
    return {names[max(op.builtinCode, op.deprecatedBuiltinCode)] for op in model.operatorCodes}


@pytest.mark.parametrize("case", CASES)
def test_saved_model(case):
    classifier, folder = fitted(*case), saved_model(*case)
    assert op_names(folder) - set(SERVING_OPS.split()) == set()
    columns = columns_of(classifier)
    strings = {
        name: ["" if np.isnan(cell) else repr(float(cell)) for cell in columns[name]]
        for name in columns.keys() & NUMERIC
    }
    with served(folder) as serve:
        answers = serve("serving_default", columns)
        assert_same_answers(answers, classifier)
        assert_same_answers(serve("from_strings", columns | strings), classifier)
        embedding = serve("embed", columns)["embedding"]
    np.testing.assert_allclose(embedding, classifier.transform(questions()), atol=1e-4, rtol=1e-4)
    assert ("selected" in answers) == case[1]
    names = [name.encode() for name in classifier.classes_]
    assert answers["classes"].tolist() == [names] * len(questions())


@pytest.mark.parametrize("case", CASES)
def test_tflite(case):
    classifier, folder = fitted(*case), tflite(*case)
    assert tflite_ops(folder) - set(TFLITE_OPS.split()) == set()
    assert_same_answers(script(folder)["Classifier"]().predict(questions()), classifier)


@pytest.mark.parametrize(("kind", "export"), [("saved_model", saved_model), ("tflite", tflite)])
def test_artifacts_run_where_our_package_cannot_be_imported(kind, export, tmp_path):
    exchange = tmp_path / "exchange"
    exchange.write_bytes(pickle.dumps([(str(export(*c)), columns_of(fitted(*c))) for c in QUICK]))
    runner = Path(__file__).with_name("elsewhere.py")
    subprocess.run([sys.executable, runner, kind, exchange], check=True, cwd=tmp_path)
    for case, answers in zip(QUICK, pickle.loads(exchange.read_bytes()), strict=True):
        assert_same_answers(answers, fitted(*case))


def test_the_explain_signature_gives_the_classifiers_weights():
    classifier, rows = fitted(*QUICK[0]), questions().iloc[[0, 1, 10, 12]]
    with served(saved_model(*QUICK[0])) as serve:
        answers = serve("explain", feeds(rows, classifier.preprocessor_.schema.columns))
    for row, explanation in enumerate(classifier.explain(rows)):
        expected = explanation.to_dict()
        words = [word["text"].lower().encode() for word in expected["words"]]
        assert [word for word in answers["words"][row] if word][:3] == words[:3]
        weights = [word["weight"] for word in expected["words"]]
        np.testing.assert_allclose(answers["word_weights"][row, : len(words)], weights, atol=1e-3)
        numeric = [expected["numeric"][name] for name in NUMERIC]
        np.testing.assert_allclose(answers["numeric_weights"][row], numeric, atol=1e-3)


def test_a_request_may_have_no_rows():
    columns = {name: cells[:0] for name, cells in columns_of(fitted(*QUICK[0])).items()}
    with served(saved_model(*QUICK[0])) as serve:
        assert serve("serving_default", columns)["probabilities"].shape == (0, 3)
    assert script(tflite(*QUICK[0]))["Classifier"]().predict([])["probabilities"].shape == (0, 3)


def test_model_tflite_takes_a_padded_batch_too():
    classifier, rows = fitted(*QUICK[0]), questions().drop(index=11)
    inputs = {name: tensor.numpy() for name, tensor in classifier.preprocessor_(rows).items()}
    del inputs["numeric"], inputs["numeric_missing"]
    run = Interpreter(str(tflite(*QUICK[0]) / "model.tflite")).get_signature_runner()
    answers = run(**inputs, numbers=rows[NUMERIC].to_numpy(np.float32))
    np.testing.assert_allclose(answers["probabilities"], classifier.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize(("quantize", "tolerance"), [("int8", 0.03), ("float16", 0.002)])
def test_quantised_models_stay_close(quantize, tolerance):
    classifier, folder = fitted(*QUICK[0]), tflite(*QUICK[0], quantize=quantize)
    assert tflite_ops(folder) - set(TFLITE_OPS.split()) == {"DEQUANTIZE"}
    found = script(folder)["Classifier"]().predict(questions())["probabilities"]
    np.testing.assert_allclose(found, classifier.predict_proba(questions()), atol=tolerance)


@pytest.mark.skipif(sys.platform == "win32", reason="tensorflow-text has no Windows build")
@pytest.mark.full
def test_a_wordpiece_model_needs_one_more_op():
    case = ("ngram", False, True, "wordpiece")
    classifier, folder = fitted(*case), saved_model(*case)
    assert op_names(folder) - set(SERVING_OPS.split()) == {"WordpieceTokenizeWithOffsets"}
    with served(folder) as serve:
        assert_same_answers(serve("serving_default", columns_of(classifier)), classifier)
    assert_same_answers(script(tflite(*case))["Classifier"]().predict(questions()), classifier)


def test_no_training_text_is_in_an_artifact():
    phrases = {text.lower().encode() for text in tickets()["text"]}
    for folder in (saved_model(*QUICK[0]), tflite(*QUICK[0])):
        content = b"".join(f.read_bytes() for f in folder.rglob("*") if f.is_file()).lower()
        assert not [phrase for phrase in phrases if phrase in content]
