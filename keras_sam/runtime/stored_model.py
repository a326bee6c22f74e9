"""One model in two forms: its file, which NumPy runs, and the Keras model, built when asked for."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.features.documents import Inputs
from keras_sam.features.preprocessing import Preprocessing
from keras_sam.runtime.archive import Archive
from keras_sam.runtime.forms.registry import NoForm
from keras_sam.runtime.numpy_network import NumpyNetwork

if TYPE_CHECKING:
    import keras


class Network(Protocol):
    @property
    def widths(self) -> dict[str, int]:
        """Of `PROBABILITIES`, and of `EMBEDDING` if the model has one."""

    def __call__(self, inputs: Inputs, wanted: Collection[str]) -> dict[str, np.ndarray]: ...

    def map(self, function: Callable[[Any], Any], batches: Any) -> list[Any]:
        """`function`, which runs this network, of each batch: side by side where that helps."""


class ForkedError(KerasSamError):
    pass


class KerasProcess:
    """TensorFlow's threads do not survive a fork, and a child that uses it waits for ever."""

    pid: int | None = None
    # The command sets this, to start TensorFlow without its notices.
    start: Callable[[], None] = staticmethod(lambda: None)

    @classmethod
    def enter(cls) -> None:
        if cls.is_forked():
            raise ForkedError(
                "This needs TensorFlow, which cannot run in a process forked from one that has "
                'used it. Start the workers with multiprocessing.get_context("spawn").'
            )
        cls.start()
        cls.pid = os.getpid()

    @classmethod
    def is_forked(cls) -> bool:
        return cls.pid not in (None, os.getpid())


class StoredModel:
    """A zoo model given here is taken as it is now, until `keras_model` hands it out again."""

    def __init__(
        self,
        source: "Archive | keras.Model",
        preprocessing: Preprocessing,
        custom_objects: dict[str, Any] | None = None,
    ) -> None:
        self._preprocessing, self._custom_objects = preprocessing, custom_objects
        self._archive: Archive | None = None
        self._model: keras.Model | None = None
        self._network: Network | None = None
        self._checksum: int | None = None  # of the archive's weights, once others can change them
        if isinstance(source, Archive):
            self._open(source)
            with suppress(ForkedError):  # A pool hangs if its worker fails to unpickle a job.
                self.network()
            return
        KerasProcess.enter()
        self._model = source
        if _keras_files().has_forms(source):
            self._store()
            if source.name not in catalog.ZOO:
                self.keras_model()

    def network(self) -> Network:
        """NumPy's if every layer has a form, and otherwise Keras."""
        self._follow_changes()
        if self._archive is None:
            KerasProcess.enter()
        if self._network is None:
            model = self.keras_model()
            from keras_sam.runtime.keras_network import KerasNetwork

            self._network, self._archive = KerasNetwork(model, self._preprocessing), None
        return self._network

    def keras_model(self) -> "keras.Model":
        KerasProcess.enter()
        if self._model is None:
            self._model = _keras_files().load(self._archive, self._custom_objects)
        if self._archive and self._checksum is None:
            self._checksum = _keras_files().weights_checksum(self._model)
        return self._model

    def own_layers(self) -> dict[str, type]:
        """The user's classes, which Keras needs to rebuild the model."""
        if self._archive or self._model is None:
            return {}
        return _keras_files().own_layers(self._model)

    def write(self, path: Path) -> None:
        self._follow_changes()
        if self._archive:
            self._archive.write(path)
        else:
            _keras_files().save(self.keras_model(), path)

    def _follow_changes(self) -> None:
        if self._archive and self._checksum is not None and not KerasProcess.is_forked():
            checksum = _keras_files().weights_checksum(self._model)
            if checksum != self._checksum:
                self._store()
                self._checksum = checksum

    def _store(self) -> None:
        self._open(_keras_files().archive_of(self._model))
        if self._network is None:
            self._archive = None

    def _open(self, archive: Archive) -> None:
        self._archive, self._network = archive, None
        shapes = self._preprocessing.shapes().items()
        empty_row = {n: np.zeros([1, *(d or 1 for d in shape)], t) for n, (shape, t) in shapes}
        with suppress(NoForm):  # Then Keras runs it.
            self._network = NumpyNetwork(archive, empty_row)


def _keras_files() -> Any:
    from keras_sam.runtime import keras_files

    return keras_files
