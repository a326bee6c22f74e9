"""TF Serving's REST protocol: from paths and JSON to tensors, and back."""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import orjson

from keras_sam.export.names import DEFAULT
from keras_sam.serving import limits
from keras_sam.serving.signatures import Signature, Spec, Tensors

ROWS, COLUMNS = "instances", "inputs"
LARGEST_VERSION = 2**63 - 1
_PATH = re.compile(
    r"/v1/models/([^/:?]+)(?:/versions/([0-9]+)|/labels/([^/:?]+))?"
    r"(|/metadata|:predict|:classify|:regress)",
    re.IGNORECASE | re.ASCII,
)
_DTYPES = {"float32": "DT_FLOAT", "float64": "DT_DOUBLE"}
_QUOTED_CHARACTERS = 256


class Refusal(Exception):
    """Its message may quote the request, so it goes to the client and never to the log."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Address(NamedTuple):
    name: str
    version: int | None
    label: str | None
    action: str  # "", "/metadata", ":predict", ":classify" or ":regress"


def address_of(method: str, path: str) -> Address:
    """`path` is as it was sent: percent-encoded, and with its query."""
    match = _PATH.fullmatch(path)
    if not match or method != ("POST" if match[4].startswith(":") else "GET"):
        raise Refusal(f"Malformed request: {method} {path[:_QUOTED_CHARACTERS]}")
    name, digits, label, action = match.groups()
    version = None if digits is None else int(digits.lstrip("0")[:20] or 0)
    if version and version > LARGEST_VERSION:
        raise Refusal(f"The version {_quoted(digits)} is too large.")
    return Address(unquote(name), version, label and unquote(label), action.lower())


def inflated(body: bytes) -> bytes:
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        body = inflater.decompress(body, limits.BODY_BYTES + 1)
    except zlib.error as error:
        raise Refusal(f"The body is not valid gzip: {error}.") from None
    if len(body) > limits.BODY_BYTES:
        raise Refusal(
            f"After gzip, the body is larger than the limit of {limits.BODY_BYTES:,} bytes. Send "
            "fewer rows at once."
        )
    if not inflater.eof:
        raise Refusal("The body is not valid gzip: it ends too soon.")
    return body


def parsed(body: bytes) -> tuple[str, dict[str, Any]]:
    """The signature's name, and the whole request. Like TF Serving, it ignores what follows."""
    try:
        request, _ = json.JSONDecoder().raw_decode(body.decode(errors="replace").lstrip())
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from None
    if not isinstance(request, dict):
        raise Refusal(f"The body must be a JSON object, but is {_quoted(request)}.")
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise Refusal(f'"signature_name" must be a string, but is {_quoted(name)}.')
    return name or DEFAULT, request


def signature_named(name: str, signatures: Mapping[str, Signature]) -> Signature:
    if name not in signatures:
        raise Refusal(
            f"There is no signature {_quoted(name)}. Use one of {_quoted([*signatures])}."
        )
    return signatures[name]


def tensors_of(request: dict[str, Any], inputs: Mapping[str, Spec]) -> Tensors:
    if (ROWS in request) == (COLUMNS in request):
        raise Refusal(f'The body must have exactly one of "{ROWS}" and "{COLUMNS}".')
    read, key = (_from_rows, ROWS) if ROWS in request else (_from_columns, COLUMNS)
    columns = read(request[key], list(inputs))
    return {name: _tensor(name, columns[name], spec) for name, spec in inputs.items()}


def _from_rows(rows: Any, names: list[str]) -> dict[str, list[Any]]:
    if not isinstance(rows, list) or not rows:
        raise Refusal(f'"{ROWS}" must be a list of at least one row, but is {_quoted(rows)}.')
    _check_count(rows)
    if len(names) == 1 and not _is_row(rows[0]):
        return {names[0]: rows}
    expected = set(names)
    for index, row in enumerate(rows):
        if not _is_row(row):
            raise Refusal(
                f"Row {index} must be an object with the keys {_quoted(names)}, but is "
                f"{_quoted(row)}."
            )
        if row.keys() != expected:
            missing = [name for name in names if name not in row]
            fault = "lacks the keys" if missing else "has the unknown keys"
            raise Refusal(f"Row {index} {fault} {_quoted(missing or sorted(row.keys() - names))}.")
    return {name: [row[name] for row in rows] for name in names}


def _from_columns(columns: Any, names: list[str]) -> dict[str, list[Any]]:
    if not _is_row(columns):
        if len(names) > 1:
            raise Refusal(f'"{COLUMNS}" must be an object with the keys {_quoted(names)}.')
        columns = {names[0]: columns}
    for name in names:
        if not isinstance(columns.get(name), list):
            found = _quoted(columns[name]) if name in columns else "missing"
            raise Refusal(
                f'The input "{name}" must be a list with a value per row, but is {found}.'
            )
        _check_count(columns[name])
        if len(columns[name]) != len(columns[names[0]]):
            raise Refusal(f'The inputs "{names[0]}" and "{name}" differ in length.')
    return columns


def _check_count(rows: list[Any]) -> None:
    if len(rows) > limits.ROWS:
        raise Refusal(
            f"The request has {len(rows):,} rows, and the limit is {limits.ROWS:,}. Send fewer at "
            "once."
        )


def _is_row(value: Any) -> bool:
    return isinstance(value, dict) and not (len(value) == 1 and isinstance(value.get("b64"), str))


def _tensor(name: str, values: list[Any], spec: Spec) -> np.ndarray:
    is_text = spec.dtype == "string"
    tensor = np.empty(len(values), object if is_text else np.float64)
    for index, value in enumerate(values):
        try:
            tensor[index] = _string(value) if is_text else _number(value)
        except (TypeError, ValueError, OverflowError):
            kind = "a string" if is_text else "a number"
            missing = '""' if is_text else 'NaN, or "" with the signature from_strings'
            raise Refusal(
                f'Row {index}, key "{name}": {_quoted(value)} is not {kind}. A missing value is '
                f"{missing}."
            ) from None
    with np.errstate(over="ignore"):
        return tensor if is_text else tensor.astype(spec.dtype)


def _string(value: Any) -> str | bytes:
    if isinstance(value, str):
        return value
    if not isinstance(value, dict) or _is_row(value):
        raise TypeError
    return base64.b64decode(value["b64"] + "=" * (-len(value["b64"]) % 4), validate=True)


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError
    return float(value)


def _quoted(value: Any) -> str:
    try:
        text = json.dumps(value)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}..."


def answer(outputs: Tensors, by_row: bool) -> bytes:
    """Every output, whatever its name. A lone one goes without it."""
    # orjson is far quicker and gives float32 its own few digits, but has no NaN.
    finite = all(np.isfinite(each).all() for each in outputs.values() if each.dtype.kind == "f")
    columns: dict[str, Any] = {
        name: np.ascontiguousarray(each) if finite and each.dtype.kind == "f" else each.tolist()
        for name, each in outputs.items()
    }
    if len(columns) == 1:
        (content,) = columns.values()
    elif by_row:
        rows = zip(*columns.values(), strict=True)
        content = [dict(zip(columns, row, strict=True)) for row in rows]
    else:
        content = columns
    reply = {"predictions" if by_row else "outputs": content}
    if finite:
        return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return json.dumps(reply).encode()


def metadata(name: str, version: int, signatures: Mapping[str, Signature]) -> dict[str, Any]:
    def described(signature: str, specs: Mapping[str, Spec]) -> dict[str, Any]:
        return {
            key: {
                "dtype": _DTYPES.get(spec.dtype, f"DT_{spec.dtype.upper()}"),
                "tensor_shape": {
                    "dim": [{"size": str(size or -1), "name": ""} for size in spec.shape],
                    "unknown_rank": False,
                },
                "name": f"{signature}_{key}:0",
            }
            for key, spec in specs.items()
        }

    definitions = {
        key: {
            "inputs": described(key, signature.inputs),
            "outputs": described(key, signature.outputs),
            "method_name": "tensorflow/serving/predict",
            "defaults": {},
        }
        for key, signature in signatures.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }
