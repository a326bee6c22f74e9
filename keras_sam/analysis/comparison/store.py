"""Finished runs, each filed under a digest of everything that it depends on."""

import functools
import hashlib
import inspect
import json
import pickle
import uuid
import zipfile
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from keras_sam.errors import warn
from keras_sam.files import atomic_file, check_output
from keras_sam.tasks import Predictions

_FOLDER = "finished-runs"


class Run(NamedTuple):
    """One model on one fold."""

    predictions: Predictions  # for the test rows
    record: dict[str, Any]  # `seconds`, `validation` and `choices`


class RunStore:
    """Holds the runs of this comparison, and with a folder those of earlier ones too."""

    def __init__(self, out: Path | None, overwrite: bool) -> None:
        self._runs: dict[str, Run] = {}
        self._folder, self._overwrite = out and out / _FOLDER, overwrite
        if out:
            check_output(out, overwrite=True, folder=True, marker=_FOLDER)

    def get(self, key: str) -> Run | None:
        if key in self._runs or self._overwrite or not self._folder:
            return self._runs.get(key)
        path = self._folder / f"{key}.npz"
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                predictions = Predictions(*(stored[name] for name in Predictions._fields))
                return Run(predictions, json.loads(str(stored["record"])))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            warn(f"{path} is damaged, so that run is made again.")
            return None

    def put(self, key: str, run: Run) -> None:
        self._runs[key] = run
        if self._folder:
            with atomic_file(self._folder / f"{key}.npz", overwrite=True) as draft:
                np.savez(draft, record=json.dumps(run.record), **run.predictions._asdict())


def digest(*parts: Any) -> str:
    """Of arrays, and of anything else whose `repr` is the same in every process."""
    result = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode()
        result.update(hashlib.sha256(content).digest())
    return result.hexdigest()[:32]


def model_digest(model: Any) -> str:
    """Follows a user's function into its own module's helpers, layers and values.

    What cannot be read gets a digest that never recurs: a needless run is better than a stale one.
    """
    if isinstance(model, str):
        return model
    inner = model.func if isinstance(model, functools.partial) else model
    try:
        return digest(_contents(model, getattr(inner, "__module__", None), set()))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return uuid.uuid4().hex


def _contents(value: Any, home: str | None, seen: set[int]) -> Any:
    def within(*values: Any) -> list[Any]:
        return [_contents(each, home, seen) for each in values]

    if inspect.ismodule(value):
        return value.__name__
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, *within(*value.co_consts)]
    if isinstance(value, functools.partial):
        return within(value.func, value.args, value.keywords)
    if inspect.ismethod(value):
        return within(value.__func__, value.__self__)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, within(*value)))
    if isinstance(value, list | tuple | dict):
        return within(*(value.items() if isinstance(value, dict) else value))
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return [*within(type(value)), digest(pickle.dumps(value))]
    if value.__module__ != home or id(value) in seen:
        return [value.__module__, value.__qualname__]
    seen.add(id(value))
    if inspect.isclass(value):
        members = vars(value).items()
        own = {k: v for k, v in members if inspect.isfunction(v) or not k.startswith("_")}
        return within(value.__bases__, own)
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    used = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
    return within(value.__code__, value.__defaults__, value.__kwdefaults__, cells, used)


def _names(code: CodeType) -> list[str]:
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in nested for name in _names(each))]
