"""Which members a training fits. It follows from a table's sizes and the settings' values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keras_sam import catalog
from keras_sam.cells import listed
from keras_sam.errors import KerasSamError
from keras_sam.settings import MEMBERS, Settings
from keras_sam.training.budget import FEW_ROWS, Budget, Encoder, budget_for
from keras_sam.training.options import TrainingOptions

NGRAMS, ENCODER, TEXT_SAM, COLUMNS = MEMBERS
_ROWS_FOR_TEXT_SAM = 10_000  # With fewer, it adds nothing to a tuned encoder.
_MOST_ENTRIES = 25_000_000  # of the TF-IDF matrix: about 1 GB with the solver's copies
_MOST_WORK = 1_000_000_000  # entries times classes
_POOL_FOR_WORDS = 200_000
_NETWORK_SETTINGS = ("epochs", "batch_size", "learning_rate")
_TEXT_SAM_SETTINGS = (
    *("embedding_dim", "train_embeddings", "units", "sentence_lstm", "scale", "dropout"),
    *("word_dropout", "combine", "descriptions", "patience", "optimizer", "rate_decay"),
    "average_weights",
)


@dataclass(frozen=True)
class Statistics:
    """What the plan knows of a table. The counts are a sample's, `(rows, text columns)`."""

    rows: int  # labelled, without copies
    train: int
    outputs: int
    is_regression: bool
    has_columns: bool  # other than text
    has_unlabeled: bool
    only_described: tuple[str, ...]  # classes without a row
    word_counts: np.ndarray
    piece_counts: np.ndarray | None = None  # if there is an encoder
    is_single_label: bool = True
    class_counts: tuple[int, ...] = ()  # of the training rows


@dataclass(frozen=True)
class Plan:
    members: tuple[str, ...] = ()  # those of `auto`, or else the model's name
    skipped: dict[str, str] = field(default_factory=dict)  # why, for each other member of `auto`
    encoder: Encoder | None = None  # if it is used in any way
    budget: Budget | None = None  # if it is a member
    vectors: str = "none"  # where word vectors come from: "given", "corpus" or "encoder"
    pool: int = 0  # the most unlabelled rows to read
    solvable_rows: int | None = None  # if the n-grams of all rows do not fit in memory
    taught: bool = False

    @property
    def cross_validates(self) -> bool:
        """A teacher may have learnt from any training row, which would spoil cross-validation."""
        quick = {ENCODER, COLUMNS} | (set() if self.solvable_rows else {NGRAMS, catalog.BASELINE})
        return bool(quick.intersection(self.members)) and not self.taught

    @property
    def stops_early(self) -> bool:
        """Whether a network needs validation rows to choose its epoch on."""
        solved = {NGRAMS, ENCODER, COLUMNS, catalog.BASELINE}
        return bool(self.solvable_rows) or not solved.issuperset(self.members)

    @property
    def trains_a_network(self) -> bool:
        return self.stops_early or bool(self.budget and self.budget.tunes)

    @property
    def stacks(self) -> bool:
        return COLUMNS in self.members

    def describe(self) -> list[str]:
        lines = [f"Members: {', '.join(self.members)}"]
        lines += [f"Skipping {name}: {reason}." for name, reason in self.skipped.items()]
        if self.budget and self.budget.readings[1:]:
            labels = " or ".join(each.encoder.label for each in self.budget.readings)
            return [*lines, f"Encoder: {labels}, as held-out rows decide"]
        use = ", for its word vectors" if self.vectors == "encoder" else ""
        return lines + ([f"Encoder: {self.encoder.label}{use}"] if self.encoder else [])


def make_plan(
    options: TrainingOptions,
    table: Statistics,
    encoder: Encoder | None,
    why_not: str = "",
    deeper: Encoder | None = None,
) -> Plan:
    """`why_not` says why there is no encoder. `auto` may try a `deeper` one beside it."""
    settings = options.resolved
    if options.model == catalog.DEFAULT_MODEL:
        plan = _auto(options, table, list(filter(None, [encoder, deeper])), why_not)
    elif table.rows:
        plan = Plan((catalog.name_of(options.model),), encoder=encoder)
    else:
        raise KerasSamError("Only auto can learn without labels. Drop --model, or label some rows.")
    vectors = _vectors(options, table, plan)
    if not (plan.budget or vectors == "encoder" or options.encoder_reads_words):
        plan = replace(plan, encoder=None)
    taught = options.teacher is not None
    spreads = plan.budget and (table.is_single_label or not table.rows)
    pool = plan.budget.pool if plan.budget and spreads else 0
    pool = _POOL_FOR_WORDS if taught or vectors == "corpus" else pool
    solvable = (
        _solvable_rows(table, settings) if {NGRAMS, catalog.BASELINE} & {*plan.members} else 0
    )
    streams = solvable if 0 < solvable < table.rows else None
    pool *= table.has_unlabeled
    plan = replace(plan, vectors=vectors, pool=pool, solvable_rows=streams, taught=taught)
    idle = options.model == catalog.DEFAULT_MODEL and not plan.trains_a_network
    if idle and (unused := _for_a_network(options)):
        why = "--members leaves it none" if table.rows else "there are no labels"
        raise KerasSamError(f"Drop {listed(unused)}: auto trains no network here, since {why}.")
    return plan


def _auto(
    options: TrainingOptions, table: Statistics, encoders: Sequence[Encoder], why_not: str
) -> Plan:
    settings, skipped = options.resolved, {}
    is_quick_student = options.teacher and not (options.asks_for_encoder or table.only_described)
    if is_quick_student:  # It still takes the encoder's word vectors.
        why_not = why_not or "a student is meant to be quick. --encoder auto adds it"
    budget = _budget(options, table, encoders) if encoders and not is_quick_student else None
    if not budget:
        more = "normal" if settings.effort == "quick" else "best"
        skipped[ENCODER] = why_not or f"it would read this much text only with --effort {more}"
        if table.only_described:
            raise KerasSamError(
                f"Only the encoder can find {listed(table.only_described)}, of which there is no "
                f"example, but {skipped[ENCODER]}. Change that, or label some such rows."
            )
    if not table.rows:
        skipped |= dict.fromkeys((NGRAMS, TEXT_SAM, COLUMNS), "there are no labels to learn from")
    elif settings.members:
        skipped = _named(settings.members, table, skipped)
    elif reason := _reason_against_text_sam(options, table, budget):
        skipped[TEXT_SAM] = reason
    wanted = [name for name in MEMBERS if name != COLUMNS or table.has_columns]
    members = tuple(name for name in wanted if name not in skipped)
    skipped = {name: skipped[name] for name in wanted if name in skipped}
    if budget and ENCODER in members:
        return Plan(members, skipped, budget.readings[0].encoder, budget)
    return Plan(members, skipped, encoders[0] if encoders else None)


def _named(members: Sequence[str], table: Statistics, skipped: dict[str, str]) -> dict[str, str]:
    if ENCODER in members and ENCODER in skipped:
        raise KerasSamError(f"--members names the encoder, but {skipped[ENCODER]}.")
    if COLUMNS in members and not table.has_columns:
        raise KerasSamError(
            "--members names columns, but the model reads only text. Name some with --numeric, "
            "--categorical or --dates."
        )
    return {name: "--members does not name it" for name in MEMBERS if name not in members}


def _for_a_network(options: TrainingOptions) -> list[str]:
    """The changed settings that only apply if some network is trained."""
    return list(filter(options.changed, _NETWORK_SETTINGS))


def _budget(
    options: TrainingOptions, table: Statistics, encoders: Sequence[Encoder]
) -> Budget | None:
    assert table.piece_counts is not None
    settings, asked = options.resolved, bool(_for_a_network(options))
    sizes = table.piece_counts, table.rows, table.train, table.class_counts
    # Without labels nothing can choose, and the last is the better guess.
    budget = budget_for(settings.effort, *sizes, encoders if table.rows else encoders[-1:], asked)
    # Tuned on a few numbers, the encoder predicts new rows worse than it did before.
    few_numbers = table.is_regression and table.train <= FEW_ROWS and not asked
    return budget.untuned() if budget and (settings.freeze_encoder or few_numbers) else budget


def _reason_against_text_sam(
    options: TrainingOptions, table: Statistics, budget: Budget | None
) -> str | None:
    settings = options.resolved
    if options.vectors not in (None, "none") or any(map(options.changed, _TEXT_SAM_SETTINGS)):
        return None
    if _for_a_network(options) and not (budget and budget.tunes):
        return None
    if settings.effort == "quick":
        return "it takes longer than --effort quick allows"
    if budget and (settings.effort != "best" or table.train < _ROWS_FOR_TEXT_SAM):
        return "with so little text to learn from, the encoder does its job better"
    return None


def _vectors(options: TrainingOptions, table: Statistics, plan: Plan) -> str:
    if options.vectors is not None:
        return options.vectors if options.vectors in ("none", "corpus") else "given"
    if options.encoder_reads_words or plan.budget:
        return "none"
    if options.model == catalog.DEFAULT_MODEL and TEXT_SAM not in plan.members:
        return "none"
    if plan.encoder:
        return "encoder"
    learns_words = table.has_unlabeled and options.model != catalog.BASELINE
    return "corpus" if learns_words else catalog.entry_for(options.model).vectors


def _solvable_rows(table: Statistics, settings: Settings) -> int:
    entries = (table.word_counts.sum(axis=1).mean() + 1) * settings.ngram_order
    return max(int(min(_MOST_ENTRIES, _MOST_WORK / table.outputs) / entries), 1)
