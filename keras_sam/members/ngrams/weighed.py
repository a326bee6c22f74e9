"""The n-grams of `auto`. All that they add to plain TF-IDF folds into one kernel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_sam.features.ngrams import NgramTable
from keras_sam.members.ngrams.linear_fit import LinearModel, fit_linear
from keras_sam.members.ngrams.plain import solve_plain
from keras_sam.members.ngrams.table import STREAMED, fits_in_memory, ngram_logits, ngram_table
from keras_sam.tasks import Classification
from keras_sam.tasks.calibration import fit_blend, fit_mixing
from keras_sam.training.member import ENOUGH_TO_WEIGH, Branch, FittedMember, Member, Scores
from keras_sam.training.run import TrainingRun
from keras_sam.training.spec import Inputs, ModelSpec

_BESIDE_ENCODER = 0.3
_MOST_CLASSES_MIXED = 30
# With more rows each word has evidence enough of its own, and dense features are slow.
_MOST_ROWS_WITH_MEANINGS = 20_000
_MEANING_LENGTH = 0.7


class WeighedNgrams(Member):
    """Its scores are calibrated, so that the other members start as mere corrections."""

    name = "n-grams"
    starting_weight = 1.0
    reads_ngrams = cross_validates = True

    def reason_to_skip(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> str | None:
        return run.spec.plan.skipped.ngrams

    def first_weight(self, spec: ModelSpec) -> float:
        return _BESIDE_ENCODER if spec.plan.budget else self.starting_weight

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        logits, layer = ngram_logits(spec, inputs, ngram_table(spec, by_column=True))
        return Branch(logits, head=layer)

    def fit(self, run: TrainingRun, earlier: Sequence[FittedMember]) -> FittedMember:
        if fits_in_memory(run):
            model, branch = _solved(run), self.new_branch(run)
            fitted = FittedMember(self, branch, model.scores, run.settings, choices={"c": model.c})
            kernel, bias, (rows, plain) = model.kernel, model.bias, _baseline(run)
        else:
            fitted = super().fit(run.as_helper().with_defaults(STREAMED), earlier)
            fitted.history, fitted.choices, (rows, plain) = {}, {}, fitted.scores
            kernel, bias = (each.numpy() for each in fitted.branch.head.trainable_weights)
        scale, shift, _ = fit_blend([plain], run.held_out(rows))
        fitted.baseline = Scores(rows, plain * scale + shift)

        matrix, shift = _calibration(run, fitted.scores)
        fitted.branch.head.kernel.assign(kernel @ matrix.astype(np.float32))
        fitted.branch.head.bias.assign(bias @ matrix + shift)
        fitted.scores = Scores(fitted.scores.rows, fitted.scores.logits @ matrix + shift)
        return fitted


def _baseline(run: TrainingRun) -> Scores:
    """Only the summary shows it, so it needs no folds beside enough rows that are never learnt."""
    enough = len(np.setdiff1d(run.valid, run.learnable)) >= ENOUGH_TO_WEIGH
    return solve_plain(replace(run, folds=None) if enough else run).scores


def _calibration(run: TrainingRun, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    if not run.settings.calibrate:
        return np.eye(run.task.width), np.zeros(run.task.width)
    held_out = run.held_out(scores.rows)
    if len(scores.rows) and run.task.width <= _MOST_CLASSES_MIXED:
        return fit_mixing(scores.logits, held_out)
    scale, shift, _ = fit_blend([scores.logits], held_out)
    return np.diag(scale[0]), shift


def _solved(run: TrainingRun) -> LinearModel:
    table = ngram_table(run.spec, by_column=True)
    features = table.tf_idf.matrix(run.documents, np.arange(len(run.targets)))
    ngrams, meanings = features.shape[1], _meanings(run, table)
    features = sparse.hstack([features, features[:, : len(meanings)] @ meanings], "csr")
    model = fit_linear(run, features, contrasted=ngrams)
    if isinstance(run.task, Classification):
        model = _weighed(run, model, fit_linear(run, features, c=model.c))
    kernel, by_meaning = np.split(model.kernel, [ngrams])
    kernel[: len(meanings)] += meanings @ by_meaning
    return LinearModel(model.c, kernel, model.bias, model.scores)


def _weighed(run: TrainingRun, contrasted: LinearModel, plain: LinearModel) -> LinearModel:
    """Contrasted features suit sentiment and plain ones topics, so both are fitted and weighed."""
    rows, logits = plain.scores.rows, [contrasted.scores.logits, plain.scores.logits]
    first, second = fit_blend(logits, run.held_out(rows), (0.5, 0.5))[0].mean(axis=1) + 1e-6
    share = np.float32(first / (first + second))

    def mean(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return share * ours + (1 - share) * theirs

    kernel, bias = mean(contrasted.kernel, plain.kernel), mean(contrasted.bias, plain.bias)
    return LinearModel(plain.c, kernel, bias, Scores(rows, mean(*logits)))


def _meanings(run: TrainingRun, table: NgramTable) -> np.ndarray:
    """A vector for each single word in the table, which lists those first.

    As extra features they let similar words share evidence.
    """
    if run.spec.vectors is None or len(run.train) > _MOST_ROWS_WITH_MEANINGS:
        return np.zeros((0, 0), np.float32)
    keys = table.tf_idf.keys
    words = keys[keys < table.coding.vocabulary_size]
    vectors, found = (each[words] for each in run.spec.word_vectors)
    centre = vectors[found].mean(axis=0) if found.any() else 0
    return normalize((vectors - centre) * found[:, None]) * np.float32(_MEANING_LENGTH)
