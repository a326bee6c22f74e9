"""Comparing models on the same splits."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_sam import catalog
from keras_sam.analysis.comparison.plan import make_plan
from keras_sam.progress import verbosity

if TYPE_CHECKING:
    from keras_sam.analysis.comparison.comparison import Comparison


def compare(
    X: Any,
    y: Any,
    *,
    models: Any = catalog.DEFAULT_MODEL,
    text: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    dates: str | Sequence[str] = (),
    task: str = "classification",
    vectors: Any = None,
    encoder: str | Path | None = None,
    teacher: str | Path | None = None,
    folds: int | None = None,
    split: Any = None,
    groups: Any = None,
    times: Any = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    verbose: bool = True,
    **settings: Any,
) -> "Comparison":
    """Train several models on the same splits, and score them beside two baselines.

    Arguments and settings that are not listed below are those of `DocumentClassifier`.

    Args:
        models: Zoo names and functions `(preprocessor, num_classes, multi_label)`, in a list, or
            in a dict under the names to show.
        task: `"regression"` to predict a number, and rank the models by R².
        folds: Test on each of this many folds. By default the rows are split 8/1/1.
        split: `"train"`, `"valid"` or `"test"` for each row, to use instead.
        groups: A group for each row. Groups stay whole in the splits and in the bootstrap.
        times: A date or number for each row. Models are tested on rows newer than they know.
        sweep: One setting and the values to try, such as `{"max_sentences": [5, 10, 20]}`.
        out: A folder for the results and the finished runs, which a later call uses again.
        overwrite: Train anew, whatever runs `out` holds.

    Returns:
        A result that prints as a table, and has `to_dict()` and `plots()`.
    """
    with verbosity(verbose):
        plan = make_plan(models, settings, sweep, encoder)
        # The command imports this package for the plan, and must not wait for TensorFlow.
        from keras_sam.analysis.comparison.running import run_comparison
        from keras_sam.analysis.comparison.splitting import make_splits, with_keys
        from keras_sam.tables import examples_from
        from keras_sam.training.options import TrainingOptions

        roles: dict[str, Any] = {
            "text": text,
            "numeric": numeric,
            "categorical": categorical,
            "dates": dates,
        }
        examples = examples_from(X, y, **roles, task=task, groups=groups)
        splits = make_splits(with_keys(examples, split, times), folds, plan.seed, split is not None)
        shared = TrainingOptions(vectors=vectors, encoder=encoder, teacher=teacher)
        return run_comparison(splits, plan, shared, out, overwrite)
