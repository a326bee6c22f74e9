"""The n-grams of `auto`. All that they add to plain TF-IDF folds into one kernel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_sam.features.ngrams import NgramTable
from keras_sam.layers.masking import Tensor
from keras_sam.members.ngrams.linear import Linear, mixing
from keras_sam.members.ngrams.table import ngram_logits, ngram_table, streamed
from keras_sam.tasks import Classification
from keras_sam.training.data import TrainingData
from keras_sam.training.folds import TRAIN_FOLDS, Scores, Split
from keras_sam.training.member import Branch, Fitted
from keras_sam.training.network import Network
from keras_sam.training.plan import ENCODER, TEXT_SAM
from keras_sam.training.spec import Inputs, ModelSpec

_BESIDE_ENCODER = 0.3
# With more rows each word has evidence enough of its own, and dense features are slow.
_MOST_ROWS_WITH_MEANINGS = 20_000
_MEANING_LENGTH = 0.7
_SAMPLE_C, _ROUGH_C = 3.0, 20.0


class WeighedNgrams(Network):
    """Its scores are calibrated, so that the other members start as mere corrections."""

    name = "n-grams"

    def first_weight(self, spec: ModelSpec) -> float:
        return _BESIDE_ENCODER if spec.plan.budget else 1.0

    def build(self, spec: ModelSpec, inputs: Inputs) -> Branch:
        logits, layer = ngram_logits(spec, inputs, ngram_table(spec, by_column=True))
        return Branch(logits, head=layer)

    def fit(self, data: TrainingData, earlier: Sequence[Fitted]) -> Fitted | None:
        raw = super().fit(streamed(data), earlier) if data.plan.solvable_rows else self._solve(data)
        if raw is None:
            return None
        matrix, shift = mixing(data, raw.scores)
        if (unseen := data.only_described).any() and not unseen.all():
            # No word speaks for or against a class that has no rows.
            matrix[:, unseen] = matrix[:, ~unseen].mean(axis=1, keepdims=True)
            shift[unseen] = shift[~unseen].mean()

        def build(logits: Sequence[Tensor]) -> Branch:
            branch = raw.build(logits)
            branch.head.kernel.assign(branch.head.kernel.numpy() @ matrix.astype(np.float32))
            branch.head.bias.assign(branch.head.bias.numpy() @ matrix + shift)
            return branch

        scores = Scores(raw.scores.rows, raw.scores.logits @ matrix + shift)
        fitted = replace(raw, scores=scores, build=build)
        if {ENCODER, TEXT_SAM}.intersection(data.plan.members):
            fitted.history = {}
        if data.plan.solvable_rows and data.plan.stacks:
            sample = data.once("n-grams of a sample", lambda: _sample_scores(data))
            fitted.scores, fitted.stand_in = Scores.join([scores, sample], len(shift)), sample.rows
        return fitted

    def _solve(self, data: TrainingData) -> Fitted:
        plain, ngrams, meanings = _plain(data)
        contrasted = replace(plain, contrasted=ngrams)
        c = contrasted.choose_c(data)
        models = [contrasted, plain] if isinstance(data.task, Classification) else [contrasted]
        parts = [each.scores(data, c) for each in models]
        # Contrasted features suit sentiment and plain ones topics, so both are fitted and weighed.
        shares = data.blend(parts, [0.5] * len(parts))[0].mean(axis=1, dtype=np.float32) + 1e-6

        def mean(of: Callable[[int], np.ndarray]) -> np.ndarray:
            return sum(share * of(index) for index, share in enumerate(shares)) / shares.sum()

        def build(_: Sequence[Tensor]) -> Branch:
            whole = mean(lambda index: models[index].kernel(data, data.folds.final, c))
            kernel, by_meaning = np.split(whole[:-1], [ngrams])
            kernel[: len(meanings)] += meanings @ by_meaning
            branch = self.build(data.spec, data.inputs)
            branch.head.kernel.assign(kernel)
            branch.head.bias.assign(whole[-1])
            return branch

        scores = Scores(parts[0].rows, mean(lambda index: parts[index].logits))
        return Fitted(self, scores, build, choices={"c": c})


def rough_scores(data: TrainingData, splits: Sequence[Split]) -> Scores:
    """Without any search, so that they depend on no label but those of `splits`."""
    linear = _plain(data)[0]
    parts = (
        Scores(scored, linear.features[scored] @ linear.kernel(data, learnt, _ROUGH_C))
        for learnt, scored in splits
    )
    return Scores.join(parts, data.task.width)


def _plain(data: TrainingData) -> tuple[Linear, int, np.ndarray]:
    """The model, how many of its features are n-grams, and the meanings that make the rest."""
    table = data.once("n-gram table", lambda: ngram_table(data.spec, by_column=True))
    meanings = data.once("n-gram meanings", lambda: _meanings(data, table))

    def blocks() -> list[sparse.csr_matrix]:
        tf_idf = table.tf_idf.matrix(data.documents, data.answered)
        return [tf_idf, sparse.csr_matrix(tf_idf[:, : len(meanings)] @ meanings)]

    return Linear.over(data, "n-grams", blocks), len(table.keys) + 1, meanings


def _sample_scores(data: TrainingData) -> Scores:
    """Out of fold for as many training rows as can be solved, for the columns' member to read."""
    shuffled = np.random.default_rng(data.settings.seed).permutation(data.folds.train)
    rows = np.sort(shuffled[: data.plan.solvable_rows])
    ids = np.full(len(data.answered), -1)
    ids[rows] = data.folds.ids[rows]
    sample = replace(data, folds=replace(data.folds, ids=ids, scored=TRAIN_FOLDS, hides=None))

    def blocks() -> list[sparse.csr_matrix]:
        places = (np.ones(len(rows), np.float32), (rows, np.arange(len(rows))))
        tf_idf = ngram_table(data.spec, by_column=True).tf_idf.matrix(data.documents, rows)
        return [sparse.csr_matrix(places, (len(ids), len(rows))) @ tf_idf]

    scores = Linear.over(sample, "sampled n-grams", blocks).scores(sample, _SAMPLE_C)
    matrix, shift = mixing(sample, scores)
    return Scores(scores.rows, scores.logits @ matrix + shift)


def _meanings(data: TrainingData, table: NgramTable) -> np.ndarray:
    """A vector for each single word in the table, which lists those first.

    As extra features they let similar words share evidence.
    """
    if data.spec.vectors is None or len(data.answered) > _MOST_ROWS_WITH_MEANINGS:
        return np.zeros((0, 0), np.float32)
    keys = table.tf_idf.keys
    words = keys[keys < table.coding.vocabulary_size]
    vectors, found = (each[words] for each in data.spec.word_vectors)
    centre = vectors[found].mean(axis=0) if found.any() else 0
    return normalize((vectors - centre) * found[:, None]) * np.float32(_MEANING_LENGTH)
