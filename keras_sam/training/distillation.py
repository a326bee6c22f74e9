"""Learning from another model's probabilities as well as from the labels."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from keras_sam.errors import KerasSamError
from keras_sam.files import cached
from keras_sam.progress import note, with_progress
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder
from keras_sam.tables import Columns, Examples, Schema
from keras_sam.tasks import Classification, Regression, Task, task_from_json
from keras_sam.training.run import TrainingRun


@dataclass(frozen=True)
class Teacher:
    folder: Path
    digest: str
    order: list[int]  # the teacher's class id for each of ours

    @classmethod
    def open(cls, path: str | Path, examples: Examples) -> Self:
        """Check that it can teach these rows, without loading its network."""
        if not isinstance(path, str | Path):
            raise KerasSamError("teacher must be a model folder. Save the teacher, and name that.")
        folder = Path(path)
        description = manifest.read(folder)
        _check_columns(folder, Schema(**description["columns"]), examples.schema)
        order = _class_order(folder, task_from_json(description), examples.task)
        return cls(folder, hashlib.sha256(repr(description["files"]).encode()).hexdigest(), order)

    def probabilities(self, chunks: Iterable[Columns], digest: str, cache: Path) -> np.ndarray:
        """In our order of classes. `digest` stands for the rows in `chunks`."""
        key = hashlib.sha256((self.digest + digest).encode()).hexdigest()

        def write(draft: Path) -> None:
            answers = read_folder(self.folder).predict(with_progress(chunks, "Asking the teacher"))
            np.save(draft, answers.probabilities)

        path = cached(cache / f"teacher-{key[:24]}.npy", "the teacher's probabilities", write)
        return np.load(path)[:, self.order]


def taught(run: TrainingRun, probabilities: np.ndarray, fingerprints: np.ndarray) -> TrainingRun:
    """The run with soft targets, and with its unlabeled rows among the training rows.

    `probabilities` covers the training rows and then the unlabeled ones; `fingerprints` covers all.
    """
    guesses = run.task.decide(probabilities[len(run.train) :]).decisions
    if isinstance(run.task, Regression):
        probabilities = run.task.truth(probabilities[:, 0])
    on_train, on_unlabeled = np.split(probabilities, [len(run.train)])
    truth, share = run.truth(run.train), run.settings.teacher_weight
    soft_truth = np.concatenate([run.truth(np.arange(len(run.targets))), on_unlabeled])
    soft_truth[run.train] = (1 - share) * truth + share * on_train

    unlabeled = np.arange(len(run.targets), len(run.documents))
    unlabeled = unlabeled[~np.isin(fingerprints[unlabeled], fingerprints[run.valid])]
    note(f"The teacher answered {len(run.train):,} labelled and {len(unlabeled):,} unlabeled rows.")
    if repeated := len(on_unlabeled) - len(unlabeled):
        note(f"Left out {repeated:,} unlabeled rows that have the text of a validation row.")

    weights = np.ones(len(on_unlabeled))
    if not run.task.independent:
        # An unlabeled row counts as much as the labelled rows of its class do.
        weights = on_unlabeled @ (run.weights[run.train] @ truth / np.maximum(truth.sum(axis=0), 1))
    return replace(
        run,
        targets=np.concatenate([run.targets, guesses.astype(run.targets.dtype)]),
        weights=np.concatenate([run.weights, weights], dtype=np.float32),
        train=np.concatenate([run.train, unlabeled]),
        soft_truth=soft_truth,
    )


def _check_columns(folder: Path, theirs: Schema, ours: Schema) -> None:
    for role, names in vars(theirs).items():
        if missing := [name for name in names if name not in getattr(ours, role)]:
            raise KerasSamError(
                f"The teacher in {folder} reads {', '.join(missing)}, which this training does "
                f"not. Add that to --{role}, or choose another teacher."
            )


def _class_order(folder: Path, theirs: Task, ours: Task) -> list[int]:
    if type(theirs) is not type(ours):
        raise KerasSamError(
            f"The teacher in {folder} gives {theirs.description}, but the data has "
            f"{ours.description}. Choose a teacher trained on the same labels."
        )
    if not (isinstance(theirs, Classification) and isinstance(ours, Classification)):
        return [0]
    order = [theirs.find(name) for name in ours.names]
    if sorted(order) != list(range(len(theirs.names))):
        only_theirs = [name for name in theirs.names if ours.find(name) < 0]
        only_ours = [name for name in ours.names if theirs.find(name) < 0]
        raise KerasSamError(
            f"The teacher in {folder} has other labels. Only the teacher has {only_theirs[:10]}, "
            f"and only the data has {only_ours[:10]}. Choose a teacher trained on the same labels."
        )
    return order
