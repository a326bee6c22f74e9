"""From raw columns to explanations."""

from collections.abc import Iterable, Iterator
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from keras_sam.errors import KerasSamError, warn
from keras_sam.explain.deletion import Deletion, Weights, predicted_classes
from keras_sam.explain.engine import NumpyEngine
from keras_sam.explain.explanation import Explanation, Explanations, Span
from keras_sam.explain.reading import Place, Reading, read
from keras_sam.features.numbers import number_sources
from keras_sam.progress import Progress
from keras_sam.runtime.names import (
    ACCEPTED,
    INTERACTION,
    NOVELTY,
    PROBABILITIES,
    SENTENCE_ATTENTION,
    WORD_ATTENTION,
)
from keras_sam.runtime.outputs import Outputs, named_outputs
from keras_sam.runtime.predictor import Predictor
from keras_sam.tables import Columns
from keras_sam.tasks import Classification, Task

_ROWS_AT_ONCE = 16
_ESTIMATE = ("value", "lower", "upper")
_PREDICTED = -1  # in place of a class id


def explain(predictor: Predictor, chunks: Iterable[Columns], target: Any = None) -> Explanations:
    return Explanations(explain_lazily(predictor, chunks, target))


def explain_lazily(
    predictor: Predictor, chunks: Iterable[Columns], target: Any
) -> Iterator[Explanation]:
    class_id = _PREDICTED
    if target is not None:
        if not isinstance(predictor.task, Classification):
            raise KerasSamError("--target chooses among classes, but this model predicts a number.")
        class_id = predictor.task.index(target)
    with Progress("Explaining") as progress:
        for columns in chunks:
            yield from explain_rows(predictor, columns, class_id, progress)


def explain_rows(
    predictor: Predictor, columns: Columns, class_ids: np.ndarray | int, progress: Progress
) -> list[Explanation]:
    """`class_ids` is the target of each row, or of all."""
    explained = {}
    for row, texts, reading, grids, weights, cut, answer in _weighed(predictor, columns, class_ids):
        explained[row] = Explanation(
            **_answer(predictor.task, answer),
            **_by_name(predictor, weights),
            **_spans(texts, reading, grids, weights),
            texts=texts,
            values={name: columns[name][row] for name in columns if name not in texts},
            cut=cut,
        )
        progress.advance()
    return [explained[row] for row in sorted(explained)]


def explain_tokens(predictor: Predictor, columns: Columns) -> list[tuple[list[str], Weights]]:
    """Each row's words and weights as a SavedModel gives them."""
    rows = sorted(_weighed(predictor, columns, _PREDICTED, True), key=lambda each: each.row)
    return [(each.reading.spellings, each.weights) for each in rows]


class _Weighed(NamedTuple):
    row: int
    texts: dict[str, str]
    reading: Reading
    grids: list[np.ndarray]  # the word of each id, for each input of ids
    weights: Weights
    cut: bool
    answer: Outputs  # as `predict` gives it, for a batch of this one row


def _weighed(
    predictor: Predictor, columns: Columns, class_ids: np.ndarray | int, by_token: bool = False
) -> Iterator[_Weighed]:
    """The rows, from the shortest."""
    preprocessing, deletion = predictor.preprocessing, Deletion(predictor, NumpyEngine(predictor))
    documents = preprocessing.encode(columns)
    targets = np.broadcast_to(class_ids, len(documents))
    order = np.argsort(documents.sentence_counts, kind="stable")
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        inputs = documents.inputs(rows)
        texts = [{name: columns[name][row] for name in predictor.schema.text} for row in rows]
        readings = [read(preprocessing.tokenizer, each, by_token) for each in texts]
        layouts = {"token_ids": readings}
        if pieces := preprocessing.pieces:
            pairs = zip(readings, texts, strict=True)
            layouts["encoder_ids"] = [reading.by_piece(pieces, cells) for reading, cells in pairs]
        numbers = {
            name: np.stack([each.grid(inputs[name].shape[1:]) for each in layout])
            for name, layout in layouts.items()
        }
        given = predictor.run(documents, rows, predictor.needed_for_outputs)
        given = {name: _finite(values) for name, values in given.items()}
        answers = named_outputs(predictor.task, predictor.extras, given)
        predicted = predicted_classes(predictor.task, given[PROBABILITIES])
        class_of_row = np.where(targets[rows] == _PREDICTED, predicted, targets[rows])
        batch = deletion(inputs, numbers, class_of_row).map(_finite)
        for index, row in enumerate(rows):
            weights, cut = batch.map(itemgetter(index)), bool(documents.lost[row])
            grids = [each[index] for each in numbers.values()]
            answer = {name: values[index : index + 1] for name, values in answers.items()}
            yield _Weighed(row, texts[index], readings[index], grids, weights, cut, answer)


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        warn(
            "The model answered NaN for a row or a shortened copy of one, so those figures are "
            "given as 0. Make it accept a document without words."
        )
    return np.nan_to_num(values, posinf=0, neginf=0)


def _answer(task: Task, answer: Outputs) -> dict[str, Any]:
    verdicts = {name: answer[name].item() for name in (NOVELTY, ACCEPTED) if name in answer}
    if not isinstance(task, Classification):
        estimate = {name: answer[name].item() for name in _ESTIMATE if name in answer}
        label = task.texts(answer["value"])[0]
        return dict(verdicts, label=label, probabilities={}, estimate=estimate, unit=task.spread)
    decisions = answer["decisions"]
    return verdicts | {
        "label": task.texts(decisions)[0],
        "predicted": tuple(compress(task.names, task.truth(decisions)[0])),
        "probabilities": _named(task.names, answer[PROBABILITIES][0]),
    }


def _by_name(predictor: Predictor, weights: Weights) -> dict[str, Any]:
    schema = predictor.schema
    return {
        "target": predictor.task.names[weights.targets],
        "numeric": _named(number_sources(schema)[0], weights.columns.get("numeric", ())),
        "categorical": _named(schema.categorical, weights.columns.get("categories", ())),
    }


def _named(names: Iterable[str], numbers: Any) -> dict[str, float]:
    return dict(zip(names, map(float, numbers), strict=True))


def _spans(
    texts: dict[str, str], reading: Reading, grids: list[np.ndarray], weights: Weights
) -> dict[str, Any]:
    def spans(places: list[Place], *figures: np.ndarray | None) -> list[Span]:
        lists = [[None] * len(places) if each is None else each.tolist() for each in figures]
        return [
            Span(column, texts[column][start:end], start, end, *rest)
            for (column, start, end), *rest in zip(places, *lists, strict=False)
        ]

    def attention(name: str, shape: tuple[int, ...]) -> np.ndarray | None:
        """In a model of the user's own, the layer may attend to other things than these."""
        scores = weights.outputs.get(name)
        return scores if scores is not None and scores.shape == shape else None

    count, height = len(reading.sentences), len(grids[0])
    of_words = _by_word(weights.outputs.get(WORD_ATTENTION), grids, len(reading.words))
    of_sentences = attention(SENTENCE_ATTENTION, (height,))
    interaction = attention(INTERACTION, (height, height))
    if interaction is not None:
        interaction = interaction[:count, :count].copy()
        if of_sentences is None:
            of_sentences = interaction.sum(axis=0) / max(count, 1)
    return {
        "words": spans(reading.words, weights.words, of_words, weights.weighed),
        "sentences": spans(reading.sentences, weights.sentences, of_sentences),
        "interaction": interaction,
    }


def _by_word(scores: np.ndarray | None, grids: list[np.ndarray], count: int) -> np.ndarray | None:
    """Attention is over the words or over an encoder's pieces: whichever it fits best."""
    if scores is None or not (fitting := [grid for grid in grids if grid.shape == scores.shape]):
        return None
    grid = min(fitting, key=lambda grid: scores[grid < 0].sum())
    return np.bincount(grid[grid >= 0], scores[grid >= 0], count)
