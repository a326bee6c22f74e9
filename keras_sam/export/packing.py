"""Makes a converted flatbuffer small: quantised weights, and no debugging names.

The converter's own quantisation is not used. Its float16 also rounds the constants that scale
numbers, and its int8 rounds activations, where one huge number would drown the rest of its row.
Here only large weight tables are stored small, and all arithmetic stays float32.
"""

import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_OPS, _TYPES = schema.BuiltinOperator, schema.TensorType
# Which input of an op holds weights.
_WEIGHTS = {_OPS.GATHER: 0, _OPS.FULLY_CONNECTED: 1, _OPS.BATCH_MATMUL: 1, _OPS.CONV_2D: 1}
_LEAST_WEIGHTS = 1024
_DEQUANTIZE_VERSION = 5  # The first with a scale for each channel.
_ALIGNMENT = 16


def pack(flatbuffer: bytes, quantize: str | None) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    for graph in model.subgraphs:
        if quantize:
            _Quantiser(model, graph, quantize).run()
        ends = {*graph.inputs, *graph.outputs} if graph is model.subgraphs[0] else set()
        for index, tensor in enumerate(graph.tensors):
            tensor.name = tensor.name if index in ends else None
    model.metadata = [each for each in model.metadata if each.name == b"min_runtime_version"]
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    for index in set(range(len(model.buffers))) - used - {each.buffer for each in model.metadata}:
        model.buffers[index].data = None
    builder = _AligningBuilder(len(flatbuffer))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


class _AligningBuilder(flatbuffers.Builder):
    """The runtime warns of an unaligned table, and copies it."""

    def CreateNumpyVector(self, values: np.ndarray) -> int:
        self.Prep(_ALIGNMENT, values.nbytes)
        return super().CreateNumpyVector(values)


class _Quantiser:
    def __init__(self, model: Any, graph: Any, kind: str) -> None:
        self._model, self._graph, self._kind = model, graph, kind

    def run(self) -> None:
        operators, self._graph.operators = self._graph.operators, []
        for operator in operators or []:
            self._graph.operators += self._rewritten(operator)
        read = {index for each in self._graph.operators for index in each.inputs}
        for index, tensor in enumerate(self._graph.tensors):
            if index not in read and index not in self._graph.outputs:
                tensor.buffer = 0

    def _rewritten(self, operator: Any) -> list[Any]:
        code = self._model.operatorCodes[operator.opcodeIndex]
        kind = max(code.builtinCode, code.deprecatedBuiltinCode)
        if kind not in _WEIGHTS:
            return [operator]
        operator.inputs, place = list(operator.inputs), _WEIGHTS[kind]
        source = operator.inputs[place]
        if (weights := self._large_constant(source)) is None:
            return [operator]
        by_row = kind in (_OPS.FULLY_CONNECTED, _OPS.CONV_2D)
        stored = self._store(source, weights, by_row)
        if kind != _OPS.GATHER:
            operator.inputs[place] = self._like(source, buffer=0)
            return [self._dequantise(stored, operator.inputs[place]), operator]
        # Rows are widened after the look-up, so a table stays small in memory too.
        table, result = self._graph.tensors[stored], operator.outputs[0]
        rows = self._like(result, type=table.type, quantization=table.quantization)
        operator.inputs[place], operator.outputs = stored, [rows]
        code.version = max(code.version, 2)
        return [operator, self._dequantise(rows, result)]

    def _large_constant(self, index: int) -> np.ndarray | None:
        tensor = self._graph.tensors[index]
        data = self._model.buffers[tensor.buffer].data
        if tensor.type != _TYPES.FLOAT32 or data is None or len(data) < 4 * _LEAST_WEIGHTS:
            return None
        return np.frombuffer(data, "<f4").reshape(tensor.shape[0], -1)

    def _store(self, source: int, weights: np.ndarray, by_row: bool) -> int:
        if self._kind == "float16":
            small, traits = weights.astype("<f2"), {"type": _TYPES.FLOAT16}
        else:
            largest = np.abs(weights).max(axis=1 if by_row else None, keepdims=True)
            scales = np.maximum(largest / 127, np.finfo(np.float32).tiny)
            parameters = schema.QuantizationParametersT()
            parameters.scale, parameters.zeroPoint = scales.ravel(), np.zeros(scales.size, np.int64)
            small = np.rint(weights / scales).astype(np.int8)
            traits = {"type": _TYPES.INT8, "quantization": parameters}
        self._model.buffers.append(schema.BufferT(data=small.ravel().view(np.uint8)))
        return self._like(source, buffer=len(self._model.buffers) - 1, **traits)

    def _like(self, index: int, **changes: Any) -> int:
        tensor = copy.copy(self._graph.tensors[index])
        vars(tensor).update(changes)
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def _dequantise(self, source: int, result: int) -> Any:
        codes = self._model.operatorCodes
        if codes[-1].builtinCode != _OPS.DEQUANTIZE:
            codes.append(
                schema.OperatorCodeT(
                    deprecatedBuiltinCode=_OPS.DEQUANTIZE,
                    builtinCode=_OPS.DEQUANTIZE,
                    version=_DEQUANTIZE_VERSION,
                )
            )
        return schema.OperatorT(opcodeIndex=len(codes) - 1, inputs=[source], outputs=[result])
