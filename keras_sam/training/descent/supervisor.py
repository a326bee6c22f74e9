"""The callback that validates, keeps the best weights, checkpoints and stops."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.memory import return_freed_memory
from keras_sam.progress import Progress, note
from keras_sam.settings import Settings
from keras_sam.tasks import Classification
from keras_sam.training.data import TrainingData
from keras_sam.training.descent.distribution import from_all_workers
from keras_sam.training.descent.optimizers import encoders_in
from keras_sam.training.folds import VALID_FOLDS
from keras_sam.training.member import History

_SNAPSHOTS = 8
_LEAST_PATIENCE_STEPS = 80
_LEAST_GAIN = 0.002  # as a share of the loss
_NEGLIGIBLE_LOSS = 0.02
_SOFTENINGS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)


class Outcome(NamedTuple):
    history: History
    # By the fold that was hidden from the choice: its epoch, and the validation rows' logits then.
    chosen: dict[int | None, tuple[int, np.ndarray]]


@dataclass
class Choice:
    """The best epoch so far, by some of the validation rows."""

    hides: int | None
    best_loss: float = math.inf
    best_epoch: int = 0
    last_gain: int = 0
    stopped: bool = False


@dataclass
class State:
    choices: list[Choice]  # the first is by all rows
    history: History = field(default_factory=dict)
    epoch: int = 0


class Supervisor(keras.callbacks.Callback):
    """Validation is done here, not by `fit`, because it is the epoch's mean weights that count.

    It runs first, so that the user's callbacks find `val_loss` and `val_accuracy` in their logs.
    A fold that judges the model gets an epoch that was chosen without it, from the same training.
    """

    def __init__(
        self,
        data: TrainingData,
        trainee: keras.Model,
        stage: str,
        settings: Settings,
        steps: int,
        scorer: Callable[[np.ndarray], np.ndarray] | None,
    ) -> None:
        super().__init__()
        self._data, self._trainee, self._stage, self._steps = data, trainee, stage, steps
        self._settings, self._scorer = settings, scorer
        self._checkpoints, self._strategy = data.options.checkpoints, data.options.strategy
        self._weights = trainee.trainable_weights
        self._best = _values(self._changing())
        self._patience = max(settings.patience, math.ceil(_LEAST_PATIENCE_STEPS / steps))
        # Keras averages a loss over outputs that are independent, and so do we.
        self._questions = data.task.width if data.task.independent else 1
        judged = [fold for fold in data.folds.judged if scorer and fold in VALID_FOLDS]
        self.state = State([Choice(fold) for fold in (None, *judged)])
        shape = (len(data.folds.valid) if scorer else 0, data.task.width)
        self._logits = [np.zeros(shape, np.float32) for _ in self.state.choices]

    @property
    def finished(self) -> bool:
        stopped = all(choice.stopped for choice in self.state.choices)
        return stopped or self.state.epoch == self._settings.epochs

    def outcome(self) -> Outcome:
        pairs = zip(self.state.choices, self._logits, strict=True)
        return Outcome(self.state.history, {c.hides: (c.best_epoch, each) for c, each in pairs})

    def resume(self) -> None:
        if not self._checkpoints:
            return
        last = self._checkpoints.last_epoch(self._stage)
        if epoch := int(from_all_workers(self._strategy, last).min()):
            state, arrays = self._checkpoints.load(self._stage, epoch)
            self.state = State([Choice(**each) for each in state.pop("choices")], **state)
            stored = iter(arrays)
            self._logits = list(itertools.islice(stored, len(self._logits)))
            self._best = list(itertools.islice(stored, len(self._best)))
            _assign(self._training_variables(), stored)
            note(f"Resuming {self._stage} after epoch {epoch}.")

    def restore_best(self) -> None:
        _assign(self._changing(), self._best)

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
        if self._settings.average_weights and batch in self._snapshot_steps:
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
        state.epoch = epoch + 1
        logits = self._validate(logs)
        for index, choice in enumerate(state.choices):
            # The shipped model may gain from the epochs that a judged fold's choice asks for.
            if not (index and choice.stopped) and self._improves(choice, logits, logs):
                self._logits[index] = logits
        if state.choices[0].best_epoch == state.epoch:
            self._best.clear()
            self._best += _values(self._changing())
        if latest:
            _assign(self._weights, latest)
            latest.clear()
        if self.finished:
            self.model.stop_training = True
        self._record(logs)

    def _validate(self, logs: dict[str, float]) -> np.ndarray:
        """Add the validation figures to `logs`, and return the rows' logits."""
        if self._scorer is None:
            return self._logits[0]
        data, task, rows = self._data, self._data.task, self._data.folds.valid
        logits = self._scorer(rows)
        losses = task.losses(data.truth(rows), logits.astype(np.float64))
        logs["val_loss"] = float(losses.mean()) / self._questions
        if isinstance(task, Classification):
            right = data.targets(rows) == task.decide(task.activate(logits)).decisions
            logs["val_accuracy"] = float(right.reshape(len(right), -1).all(axis=1).mean())
        return logits

    def _improves(self, choice: Choice, logits: np.ndarray, logs: dict[str, float]) -> bool:
        epoch, loss = self.state.epoch, logs["loss"]
        visible = self._data.folds.ids[self._data.folds.valid] != choice.hides
        if self._scorer and visible.any():
            held_out = self._data.held_out(self._data.folds.valid[visible])
            # Overconfidence does not count against an epoch, since calibration will remove it.
            softenings = _SOFTENINGS if self._settings.calibrate else (1.0,)
            least = min(held_out.loss(logits[visible] * np.float64(s))[0] for s in softenings)
            loss = least / (visible.sum() * self._questions)
        loss = float(from_all_workers(self._strategy, loss)[0])
        negligible = choice.best_loss * self._questions <= _NEGLIGIBLE_LOSS
        if loss < choice.best_loss * (1 - _LEAST_GAIN) and not negligible:
            choice.last_gain = epoch
        choice.stopped |= not self._settings.epochs and epoch - choice.last_gain >= self._patience
        if loss <= choice.best_loss:
            choice.best_loss, choice.best_epoch = loss, epoch
        return choice.best_epoch == epoch

    def _record(self, logs: dict[str, float]) -> None:
        state = self.state
        for name, value in logs.items():
            state.history.setdefault(name, []).append(float(value))
        seconds = state.history.setdefault("seconds", [])
        seconds.append(time.perf_counter() - self._started)
        if self._checkpoints:
            latest = (variable.numpy() for variable in self._training_variables())
            arrays = itertools.chain(self._logits, self._best, latest)
            self._checkpoints.save(self._stage, state.epoch, asdict(state), arrays)
        seconds[-1] = time.perf_counter() - self._started
        figures = ", ".join(f"{name} {value:.4f}" for name, value in logs.items())
        note(f"Epoch {state.epoch} of {self._stage}: {figures} ({seconds[-1]:.1f} s)")

    def _changing(self) -> list[keras.Variable]:
        """Not a pretrained encoder's frozen weights, which are most of such a model's."""
        frozen = {id(w) for e in encoders_in(self._trainee) for w in e.non_trainable_weights}
        return [each for each in self._trainee.weights if id(each) not in frozen]

    def _training_variables(self) -> list[keras.Variable]:
        """What a further epoch would start from."""
        if self.finished:
            return []
        weights = set(map(id, self._trainee.weights))
        seeds = [each for each in self._trainee.variables if id(each) not in weights]
        return self._changing() + seeds + self._trainee.optimizer.variables


def _values(variables: list[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: list[keras.Variable], values: Iterable[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
