"""What the user should know about the data before training starts."""

from collections import Counter

import numpy as np
import pandas as pd

from keras_sam.cells import counted, listed, quoted
from keras_sam.errors import warn
from keras_sam.tables.examples.examples import PART_NAMES, TEST, TRAIN, Examples
from keras_sam.tables.features import Columns, text_fingerprints
from keras_sam.tasks import Classification, with_classes

_MOST_SHOWN = 12
_MOST_HEADER_ROWS = 3
_LEAK_SAMPLE = 10_000
_LEAK_FEWEST_ROWS = 30
_LEAK_LABELS = 20
_LEAK_BINS = 32
_LEAK_SHARE = 0.6
_LEAK_LEAST_NATS = 0.15


def describe(examples: Examples) -> list[str]:
    """Lines on rows, classes and missing values. Warns about what would mislead a score."""
    schema, visible = examples.schema, np.flatnonzero(examples.part != TEST)
    if not len(examples):
        classes = f"Classes ({examples.task.width:,}): {listed(examples.task.names, _MOST_SHOWN)}"
        return [f"Rows: {len(examples.unlabeled):,}, none with a label", classes]
    train = examples.rows(TRAIN)
    sample = np.sort(np.random.default_rng(0).permutation(train)[:_LEAK_SAMPLE])
    fingerprints, sampled, start = [], [], 0
    missing: Counter[str] = Counter()
    for columns in examples.features():
        fingerprints.append(text_fingerprints(columns, schema))
        stop = start + len(fingerprints[-1])
        rows = sample[(start <= sample) & (sample < stop)] - start
        sampled.append({name: columns[name][rows] for name in schema.numeric + schema.categorical})
        missing.update({name: int(np.isnan(columns[name]).sum()) for name in schema.numeric})
        missing.update({name: int((columns[name] == "").sum()) for name in schema.dates})
        start = stop
    texts = np.concatenate(fingerprints)
    _warn_of_duplicates(examples, texts)
    _warn_of_rare_classes(examples, visible)
    _warn_of_leaks(
        examples, sample, {n: np.concatenate([c[n] for c in sampled]) for n in sampled[0]}
    )

    parts = {name: len(examples.rows(part)) for part, name in PART_NAMES.items()}
    lines = [f"Rows: {len(examples):,} ({_counts({n: c for n, c in parts.items() if c})})"]
    if len(examples.unlabeled):
        lines.append(f"Rows without a label: {len(examples.unlabeled):,}")
    if examples.skipped:
        lines.append(f"Skipped rows: {_counts(examples.skipped)}")
    scope = ", test rows aside" if 0 < len(visible) < len(examples) else ""
    lines.append(_answers(examples, visible if len(visible) else examples.rows(TEST), scope))
    if empty := int((texts == 0).sum()):
        lines.append(f"Rows with no text: {empty:,}")
    if schema.numeric:
        gaps = {quoted(name): missing[name] for name in schema.numeric if missing[name]}
        lines.append(f"Missing numbers: {_counts(gaps) or 'none'}")
    if schema.dates:
        gaps = {quoted(name): missing[name] for name in schema.dates if missing[name]}
        lines.append(f"Missing dates: {_counts(gaps) or 'none'}")
    return lines


def _answers(examples: Examples, rows: np.ndarray, scope: str) -> str:
    if not isinstance(examples.task, Classification):
        least, median, most = np.quantile(examples.targets[rows], [0, 0.5, 1])
        return f"Target{scope}: from {least:,.6g} to {most:,.6g}, median {median:,.6g}"
    counts = dict(zip(map(quoted, examples.task.names), examples.class_counts(rows), strict=True))
    title = "Labels" if examples.task.independent else "Classes"
    return f"{title} ({len(counts):,}{scope}): {_counts(counts)}"


def _counts(counts: dict[str, int]) -> str:
    items = list(counts.items()) if len(counts) <= _MOST_SHOWN else Counter(counts).most_common()
    shown = ", ".join(f"{name} {count:,}" for name, count in items[:_MOST_SHOWN])
    return shown + (f" and {len(items) - _MOST_SHOWN:,} more" if items[_MOST_SHOWN:] else "")


def _warn_of_duplicates(examples: Examples, texts: np.ndarray) -> None:
    """Training itself keeps copies apart from its validation rows."""
    trained_on, rows = texts[(examples.part == TRAIN) & (texts != 0)], examples.rows(TEST)
    if count := int(np.isin(texts[rows], trained_on).sum()):
        warn(
            f"The text of {count:,} of the {len(rows):,} test rows is also in the training rows. "
            "That flatters their score, unless new rows will repeat old ones as often."
        )


def _warn_of_rare_classes(examples: Examples, visible: np.ndarray) -> None:
    if not len(visible) or not isinstance(examples.task, Classification):
        return
    names = np.array(examples.task.names, dtype=object)
    counts = examples.class_counts(visible)
    if (counts == 1).any():
        warn(
            f"{counted(int((counts == 1).sum()), 'label')} with only one example: "
            f"{listed(names[counts == 1])}. Add examples, or merge rare classes."
            + _header_advice(examples, np.flatnonzero(counts == 1))
        )
    if (absent := examples.class_counts(examples.rows(TRAIN)) == 0).any():
        warn(f"No training row has the label {listed(names[absent])}, so it cannot be learnt.")


def _header_advice(examples: Examples, lone_classes: np.ndarray) -> str:
    """A survey's second header row looks like the only example of a class."""
    first = examples.targets[examples.positions < _MOST_HEADER_ROWS]
    if not examples.table.sources[0].has_header or not len(first):
        return ""
    lone = np.any([with_classes(examples.task).has(first, each) for each in lone_classes], axis=0)
    if not lone[0]:
        return ""
    rows = examples.positions[np.append(lone, False).argmin() - 1] + 2
    return f" If the header takes {rows} rows, pass --header-rows {rows}."


def _warn_of_leaks(examples: Examples, rows: np.ndarray, columns: Columns) -> None:
    if len(rows) < _LEAK_FEWEST_ROWS:
        return
    targets = examples.targets[rows]
    if targets.ndim == 1:
        answers = {"the label": examples.task.strata(targets)}
    else:
        targets = targets.astype(np.int64)
        commonest = np.argsort(-targets.sum(axis=0))[:_LEAK_LABELS]
        answers = {f"the label {quoted(examples.task.names[i])}": targets[:, i] for i in commonest}
    leaks = []
    for name, values in columns.items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if name in examples.schema.numeric and len(distinct) > _LEAK_BINS:
            bins = min(_LEAK_BINS, len(rows) // 8)
            codes = np.searchsorted(np.sort(values), values) * bins // len(values)
        shares = {what: _shared_information(codes, answer) for what, answer in answers.items()}
        what = max(shares, key=shares.__getitem__)
        if shares[what] >= _LEAK_SHARE:
            leaks.append((shares[what], name, what))
    if leaks:
        (share, name, what), *others = sorted(leaks, reverse=True)
        more = f" So may {listed(name for _, name, _ in others)}." if others else ""
        warn(
            f"Column {quoted(name)} may give {what} away: they share {share:.0%} of their "
            f"information.{more} Leave out what is not known before the label is."
        )


def _shared_information(first: np.ndarray, second: np.ndarray) -> float:
    """Mutual information beyond chance, as a share of the most that the simpler column allows."""

    def nats(codes: np.ndarray) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return -float(shares @ np.log(shares))

    own = nats(first), nats(second)
    scaled = first * (second.max() + 1)
    actual = sum(own) - nats(scaled + second)
    chance = sum(own) - nats(scaled + np.random.default_rng(0).permutation(second))
    room = min(own) - chance
    return (actual - chance) / room if room > _LEAK_LEAST_NATS else 0.0
