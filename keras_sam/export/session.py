"""A SavedModel as TF Serving runs it: loaded into a session, and fed by its signatures' names."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from keras_sam.export.tracing import without_notices

GRAPH_FILE = "saved_model.pb"
Serve = Callable[[str, Mapping[str, Any]], dict[str, np.ndarray]]


@contextmanager
def served(folder: Path) -> Iterator[Serve]:
    """Yield a function from a signature's name and its inputs to its outputs, on the CPU."""
    graph, config = tf.Graph(), tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    session = tf.compat.v1.Session(graph=graph, config=config)

    def serve(name: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        signature = loaded.signature_def[name]
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        return session.run({key: out.name for key, out in signature.outputs.items()}, feeds)

    try:
        with graph.as_default(), without_notices():
            loaded = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], str(folder))
        yield serve
    finally:
        session.close()


def meta_graph(folder: Path) -> Any:
    return saved_model_pb2.SavedModel.FromString((folder / GRAPH_FILE).read_bytes()).meta_graphs[0]


def op_names(folder: Path) -> set[str]:
    """TensorFlow's own `stripped_op_list` leaves out the bodies of loops and branches."""
    graph = meta_graph(folder).graph_def
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return {node.op for body in bodies for node in body}
