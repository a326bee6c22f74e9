"""Running a saved functional model in NumPy, one form for each of its layers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from graphlib import TopologicalSorter
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from keras_sam.features.documents import Inputs
from keras_sam.runtime.archive import Archive, SavedLayer
from keras_sam.runtime.forms.registry import FORMS, Forward, NoForm, Result, kind_of
from keras_sam.runtime.names import EMBEDDING, EMBEDDING_LAYER, LOGITS, PROBABILITIES
from keras_sam.runtime.threads import side_by_side

_INPUT = "InputLayer"
Node = tuple[str, int]  # a layer's name, and which of its calls


class _Tensor(NamedTuple):
    layer: str
    call: int
    output: int

    @property
    def node(self) -> Node:
        return self.layer, self.call


class _Step(NamedTuple):
    forward: Forward
    args: list[Any]
    kwargs: dict[str, Any]
    takes_mask: bool


class NumpyNetwork:
    """Raises `NoForm` for a model that the forms do not cover."""

    def __init__(self, archive: Archive, sample: Inputs) -> None:
        if _kind(archive.config) != "Functional":
            raise NoForm("The model is not functional.")
        graph, layers = archive.config["config"], archive.layers()
        self._inputs = {(layer, call): name for name, (layer, call, _) in _named_inputs(graph)}
        if not set(self._inputs.values()) <= set(sample):
            raise NoForm("An input that the preprocessor does not give")
        self._steps: dict[Node, _Step] = {}
        for entry in graph["layers"]:
            if _kind(entry) != _INPUT:
                forward = _forward(_kind(entry), layers[entry["name"]])
                for call, node in enumerate(entry["inbound_nodes"]):
                    self._steps[entry["name"], call] = _step(forward, node)
        self._ends = {PROBABILITIES: _only_output(graph)} | self._embedding(graph)
        self._plan = cache(self._steps_to)
        # A mask that no form expects shows here.
        tried = self(sample, self._ends)
        self.widths = {name: tried[name].shape[1] for name in self._ends if tried[name].ndim == 2}

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, inputs: Inputs, wanted: Collection[str]) -> dict[str, np.ndarray]:
        """The wanted outputs. With `LOGITS`, also the first attention of each kind."""
        ends = {name: end for name, end in self._ends.items() if name in wanted}
        done: dict[Node, tuple[Result, ...]]
        done = {node: (Result(inputs[name]),) for node, name in self._inputs.items()}

        def result(tensor: _Tensor) -> Result:
            return done[tensor.node][tensor.output]

        notes: dict[str, np.ndarray] = {}
        for node in self._plan(tuple(ends.values())):
            done[node] = _run(self._steps[node], result)
            notes = {**done[node][0].notes, **notes}
        outputs = {name: result(end).values for name, end in ends.items()}
        if LOGITS not in wanted:
            return outputs
        notes.pop(LOGITS, None)  # Only the last layer's count.
        return outputs | notes | dict(result(self._ends[PROBABILITIES]).notes)

    def map(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
        return side_by_side(function, batches)

    def _steps_to(self, ends: tuple[_Tensor, ...]) -> list[Node]:
        needs: dict[Node, list[Node]] = {}
        pending = [end.node for end in ends]
        while pending:
            if (node := pending.pop()) not in needs and node not in self._inputs:
                step = self._steps[node]
                needs[node] = [tensor.node for tensor in _tensors([step.args, step.kwargs])]
                pending += needs[node]
        return [node for node in TopologicalSorter(needs).static_order() if node in needs]

    def _embedding(self, graph: dict[str, Any]) -> dict[str, _Tensor]:
        """As `keras_network` finds it."""
        if (EMBEDDING_LAYER, 0) in self._steps:
            return {EMBEDDING: _Tensor(EMBEDDING_LAYER, 0, 0)}
        dense = [entry["name"] for entry in graph["layers"] if _kind(entry) == "Dense"]
        return {EMBEDDING: self._steps[dense[-1], 0].args[0]} if dense else {}


def _kind(entry: Mapping[str, Any]) -> str:
    return kind_of(entry.get("module"), entry["class_name"], entry.get("registered_name"))


def _named_inputs(graph: dict[str, Any]) -> Any:
    """A model that was built on a list of inputs knows them by their layers' names."""
    inputs = graph["input_layers"]
    if isinstance(inputs, dict):
        return inputs.items()
    return [(each[0], each) for each in ([inputs] if isinstance(inputs[0], str) else inputs)]


def _only_output(graph: dict[str, Any]) -> _Tensor:
    outputs = graph["output_layers"]
    if isinstance(outputs, dict) or not (isinstance(outputs[0], str) or len(outputs) == 1):
        raise NoForm("Several outputs, or named ones")
    return _Tensor(*(outputs if isinstance(outputs[0], str) else outputs[0]))


def _forward(kind: str, layer: SavedLayer) -> Forward:
    policy = layer.config.get("dtype") or "float32"
    if (policy["config"]["name"] if isinstance(policy, dict) else policy) != "float32":
        raise NoForm("The forms compute in float32.")
    if kind not in FORMS:
        raise NoForm(f"The layer {kind}")
    return FORMS[kind](layer)


def _step(forward: Forward, node: dict[str, Any]) -> _Step:
    kwargs = {name: _parsed(value) for name, value in node["kwargs"].items()}
    for name in ("training", "mask"):
        given = kwargs.get(name)
        if not any(given if isinstance(given, list) else [given]):
            kwargs.pop(name, None)
    args, parameters = _parsed(node["args"]), signature(forward)
    try:
        parameters.bind(*args, **kwargs)
    except TypeError as error:
        raise NoForm(str(error)) from error
    return _Step(forward, args, kwargs, "mask" in parameters.parameters)


def _parsed(argument: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_parsed, argument))
    if not isinstance(argument, dict):
        return argument
    kind, config = argument.get("class_name"), argument.get("config", {})
    if kind == "__keras_tensor__":
        return _Tensor(*config["keras_history"])
    if kind == "__tuple__":
        return _parsed(config["value"])
    if kind not in ("__tensor__", "__numpy__"):
        raise NoForm(f"An argument that is a {kind or 'dict'}")
    return np.array(config["value"], config["dtype"])


def _tensors(argument: Any) -> Iterator[_Tensor]:
    if isinstance(argument, _Tensor):
        yield argument
    elif isinstance(argument, list | dict):
        for each in argument.values() if isinstance(argument, dict) else argument:
            yield from _tensors(each)


def _run(step: _Step, result: Callable[[_Tensor], Result]) -> tuple[Result, ...]:
    def filled(argument: Any) -> Any:
        if isinstance(argument, _Tensor):
            return result(argument).values
        return list(map(filled, argument)) if isinstance(argument, list) else argument

    kwargs = {name: filled(argument) for name, argument in step.kwargs.items()}
    masks = [result(tensor).mask for tensor in _tensors(step.args)]
    if any(mask is not None for mask in masks):
        if not step.takes_mask:
            raise NoForm("This form takes no mask.")
        kwargs.setdefault("mask", masks[0])
    outputs = step.forward(*filled(step.args), **kwargs)
    outputs = outputs if type(outputs) is tuple else (outputs,)
    return tuple(each if isinstance(each, Result) else Result(each) for each in outputs)
