"""Learning from another model's answers, which are asked for only within the effort's budget."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, stats
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from keras_sam.errors import KerasSamError
from keras_sam.files import cached
from keras_sam.progress import note, with_progress
from keras_sam.runtime import manifest
from keras_sam.runtime.folder import read_folder
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns, Examples, Schema, text_fingerprints
from keras_sam.tasks import Classification, Regression, Task, task_from_json, with_classes
from keras_sam.training import solver
from keras_sam.training.data import Answers
from keras_sam.training.folds import VALID_FOLDS, Folds
from keras_sam.training.pool import in_chunks, rows_of, size_of, texts_of

# In pieces through one transformer block, of which a core does about 15,000 a second.
_ALLOWANCES = {"quick": 600_000, "normal": 12_000_000, "best": np.inf}
_USUAL_DEPTH, _MOST_PIECES, _FIXED_PIECES, _SAMPLE = 6, 254, 4, 200
_MOST_HELD_OUT, _HELD_OUT_SHARE = 2_500, 0.2
_RANDOM_SHARE = 0.4  # of the work; a first student picks the rest
_CANDIDATES = 2  # for each that it picks, so that those are not all alike
_MOST_CANDIDATES = 100_000


class Asked(NamedTuple):
    rows: Columns
    answers: np.ndarray
    held_out: int  # how many of the first, which are random ones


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
        folder = Path(path).expanduser()
        description = manifest.read(folder)
        _check_columns(folder, Schema(**description["columns"]), examples.schema)
        order = _class_order(folder, task_from_json(description), examples.task)
        return cls(folder, hashlib.sha256(repr(description["files"]).encode()).hexdigest(), order)

    @cached_property
    def predictor(self) -> Predictor:
        return read_folder(self.folder)

    def answers(self, chunks: Iterable[Columns], digest: str, cache: Path) -> np.ndarray:
        """In our order of classes. `digest` stands for the rows in `chunks`."""
        key = hashlib.sha256((self.digest + digest).encode()).hexdigest()

        def write(draft: Path) -> None:
            told = self.predictor.predict(with_progress(chunks, "Asking the teacher"))
            np.save(draft, told.probabilities)

        path = cached(cache / f"teacher-{key[:24]}.npy", "the teacher's probabilities", write)
        return np.load(path)[:, self.order]

    def ask(self, pool: Columns, task: Task, effort: str, digest: str, cache: Path) -> Asked:
        """Some rows at random, then those that a first student doubts most for what they cost."""
        if not size_of(pool):
            return Asked(pool, np.zeros((0, task.width), np.float32), 0)
        texts, allowed = texts_of(pool, self.predictor.schema), _ALLOWANCES[effort]
        costs = self._costs(pool, texts)
        share = 1 if costs.sum() <= allowed else _RANDOM_SHARE
        rows = np.arange(count := max(int(np.sum(costs.cumsum() <= share * allowed)), 1))
        told = self.answers(in_chunks(rows_of(pool, rows)), f"{digest} {count}", cache)
        left = allowed - costs[rows].sum()
        if len(more := _most_telling(texts, costs, left, task, told)):
            key = f"{digest} {count} {hashlib.sha256(more.tobytes()).hexdigest()}"
            told = np.vstack([told, self.answers(in_chunks(rows_of(pool, more)), key, cache)])
            rows = np.concatenate([rows, more])
        note(f"The teacher answered {len(rows):,} of {size_of(pool):,} unlabelled rows.")
        held_out = min(_MOST_HELD_OUT, _HELD_OUT_SHARE * len(rows), count / 2)
        return Asked(rows_of(pool, rows), told, math.ceil(held_out))

    def _costs(self, pool: Columns, texts: list[str]) -> np.ndarray:
        """Each row's work for the teacher, judged by its length. Only an encoder counts."""
        if not (preprocessing := self.predictor.preprocessing).pieces:
            return np.zeros(len(texts))
        lengths = np.array([len(text) for text in texts])
        pieces = preprocessing.encode(rows_of(pool, slice(_SAMPLE))).piece_counts
        rate = pieces.sum() / max(lengths[:_SAMPLE].sum(), 1)
        depth = (self.predictor.record.get("encoder_used") or {}).get("depth", _USUAL_DEPTH)
        return (np.minimum(rate * lengths, _MOST_PIECES) + _FIXED_PIECES) * depth


def new_to_both(pool: Columns, schema: Schema, labelled: np.ndarray) -> Columns:
    """Each text once, and none with the fingerprint of a labelled row."""
    if not size_of(pool):
        return pool
    texts = text_fingerprints(pool, schema)
    firsts = np.sort(np.unique(texts, return_index=True)[1])
    return rows_of(pool, firsts[~np.isin(texts[firsts], labelled)])


def taught(
    task: Task, answers: Answers, folds: Folds, told: np.ndarray, held_out: int
) -> tuple[Answers, Folds]:
    """With the rows that the teacher answered, of which the first are held out.

    `told` covers the labelled rows, and then those of `Teacher.ask`.
    """
    labelled, count = len(answers.targets), len(told) - len(answers.targets)
    guesses = task.decide(told[labelled:]).decisions.astype(answers.targets.dtype)
    held = np.arange(count) < held_out
    ids = np.where(held, VALID_FOLDS[0] + np.arange(count) % len(VALID_FOLDS), 0)
    ids = np.concatenate([folds.ids, ids])
    judged = tuple(fold for fold in VALID_FOLDS if fold in ids)
    targets = np.concatenate([answers.targets, guesses])
    weights = np.concatenate([answers.weights, np.ones(count)])
    return Answers(targets, weights, told, labelled), replace(folds, ids=ids, judged=judged)


def _most_telling(
    texts: list[str], costs: np.ndarray, allowed: float, task: Task, told: np.ndarray
) -> np.ndarray:
    """Among the texts after those that `told` answers. A short one teaches about as much as a long
    one, so the doubt counts by what a row costs. A number has no doubt.
    """
    known = len(told)
    rest = np.arange(known, min(len(texts), known + _MOST_CANDIDATES))
    doubts = np.ones(len(rest))
    if len(rest) and not isinstance(task, Regression):
        counts = HashingVectorizer(n_features=2**17, alternate_sign=False, norm=None, binary=True)
        words = TfidfTransformer().fit_transform(counts.transform(texts[: rest[-1] + 1]))
        features = sparse.hstack([words, np.ones((words.shape[0], 1))], "csr", np.float32)
        kernel = solver.solve(features[:known], told, np.full(known, 10.0), solver.logistic)
        doubts = stats.rankdata(with_classes(task).doubt(task.activate(features[rest] @ kernel)))
    best = rest[np.argsort(-doubts / costs[rest], kind="stable")]
    best = np.sort(best[costs[best].cumsum() <= _CANDIDATES * allowed])
    return best[costs[best].cumsum() <= allowed]


def _check_columns(folder: Path, theirs: Schema, ours: Schema) -> None:
    for role, names in theirs.roles.items():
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
