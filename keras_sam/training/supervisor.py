"""The callback that validates, keeps the best weights, checkpoints and stops."""

import itertools
import math
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import keras
import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.memory import return_freed_memory
from keras_sam.progress import Progress, note
from keras_sam.runtime.keras_network import Runner
from keras_sam.tasks import Classification
from keras_sam.training.distribution import from_all_workers
from keras_sam.training.run import History, TrainingRun

_SNAPSHOTS = 8
_LEAST_PATIENCE_STEPS = 80
_LEAST_GAIN = 0.002  # as a share of the loss
_NEGLIGIBLE_LOSS = 0.02
_SOFTENINGS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)


@dataclass
class State:
    history: History = field(default_factory=dict)
    best_loss: float = math.inf
    best_epoch: int = 0
    last_gain: int = 0
    epoch: int = 0
    finished: bool = False


class Supervisor(keras.callbacks.Callback):
    """Validation is done here, not by `fit`, because it is the epoch's mean weights that count.

    It runs first, so that the user's callbacks find `val_loss` and `val_accuracy` in their logs.
    """

    def __init__(self, run: TrainingRun, trainee: keras.Model, stage: str, steps: int) -> None:
        super().__init__()
        self._run, self._trainee, self._stage, self._steps = run, trainee, stage, steps
        self._runner = Runner(trainee, run.spec.preprocessor)
        self._weights = trainee.trainable_weights
        self._best = _values(trainee.weights)
        self._patience = max(run.settings.patience, math.ceil(_LEAST_PATIENCE_STEPS / steps))
        # Keras averages a loss over outputs that are independent, and so do we.
        self._questions = run.task.width if run.task.independent else 1
        self.state = State()

    def resume(self) -> None:
        if not (checkpoints := self._run.checkpoints):
            return
        epoch = int(from_all_workers(self._run.strategy, checkpoints.last_epoch(self._stage)).min())
        if epoch:
            state, arrays = checkpoints.load(self._stage, epoch)
            self.state, self._best = State(**state), arrays[: len(self._best)]
            _assign(self._training_variables(), arrays[len(self._best) :])
            note(f"Resuming {self._stage} after epoch {epoch}.")

    def restore_best(self) -> None:
        _assign(self._trainee.weights, self._best)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.perf_counter()
        self._progress = Progress(f"Epoch {epoch + 1} of {self._stage}", self._steps, "batches")
        self._sums: list[np.ndarray] = []
        self._snapshots = 0
        # The first half of the first epoch is too far from the rest to average with it.
        first = self._steps / 2 if epoch == 0 else 0
        self._snapshot_steps = set(
            np.linspace(self._steps - 1, first, _SNAPSHOTS, False).astype(int)
        )

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._progress.advance()
        if self._run.settings.average_weights and batch in self._snapshot_steps:
            self._snapshots += 1
            if not self._sums:
                self._sums = [np.zeros(weight.shape, np.float32) for weight in self._weights]
            for total, weight in zip(self._sums, self._weights, strict=True):
                total += weight.numpy()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._progress.close()
        if not math.isfinite(logs["loss"]):
            raise KerasSamError(
                f"The loss stopped being finite in epoch {epoch + 1}. Lower learning_rate, or set "
                "clip_norm."
            )
        return_freed_memory()  # Room for the copies of the weights below.
        state, latest = self.state, _values(self._weights) if self._snapshots > 1 else None
        if latest:
            _assign(self._weights, (total / self._snapshots for total in self._sums))
        self._sums = []
        loss = float(from_all_workers(self._run.strategy, self._validate(logs))[0])
        state.epoch = epoch + 1
        negligible = state.best_loss * self._questions <= _NEGLIGIBLE_LOSS
        if loss < state.best_loss * (1 - _LEAST_GAIN) and not negligible:
            state.last_gain = state.epoch
        if loss <= state.best_loss:
            state.best_loss, state.best_epoch = loss, state.epoch
            self._best.clear()
            self._best += _values(self._trainee.weights)
        if latest:
            _assign(self._weights, latest)
            latest.clear()
        if self._run.settings.epochs is None and state.epoch - state.last_gain >= self._patience:
            state.finished = self.model.stop_training = True
        self._record(logs)

    def _validate(self, logs: dict[str, float]) -> float:
        """Add the validation figures to `logs`, and return the loss to choose an epoch by."""
        run, task = self._run, self._run.task
        if not len(run.valid):
            return logs["loss"]
        outputs = self._runner(run.documents, run.valid).astype(np.float64)
        held_out, logits = run.held_out(run.valid), task.logits(outputs)
        logs["val_loss"] = float(task.losses(held_out.truth, logits).mean()) / self._questions
        if isinstance(task, Classification):
            right = run.targets[run.valid] == task.decide(outputs).decisions
            logs["val_accuracy"] = float(right.reshape(len(right), -1).all(axis=1).mean())
        # Overconfidence does not count against an epoch, since calibration will remove it.
        softenings = _SOFTENINGS if run.settings.calibrate else (1.0,)
        least = min(held_out.loss(logits * factor)[0] for factor in softenings)
        return least / (len(run.valid) * self._questions)

    def _record(self, logs: dict[str, float]) -> None:
        state = self.state
        for name, value in logs.items():
            state.history.setdefault(name, []).append(float(value))
        seconds = state.history.setdefault("seconds", [])
        seconds.append(time.perf_counter() - self._started)
        if self._run.checkpoints:
            latest = (variable.numpy() for variable in self._training_variables())
            arrays = itertools.chain(self._best, latest)
            self._run.checkpoints.save(self._stage, state.epoch, asdict(state), arrays)
        seconds[-1] = time.perf_counter() - self._started
        figures = ", ".join(f"{name} {value:.4f}" for name, value in logs.items())
        note(f"Epoch {state.epoch} of {self._stage}: {figures} ({seconds[-1]:.1f} s)")

    def _training_variables(self) -> list[keras.Variable]:
        return self._trainee.variables + self._trainee.optimizer.variables


def _values(variables: list[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: list[keras.Variable], values: Iterable[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
