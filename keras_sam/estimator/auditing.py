"""`keras_sam.audit`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from keras_sam.analysis.comparison.splitting import with_keys
from keras_sam.estimator.base import DocumentEstimator
from keras_sam.progress import verbosity


def audit(
    X: Any,
    y: Any,
    *,
    keep: Sequence[str] = (),
    groups: Any = None,
    times: Any = None,
    task: str = "classification",
    **options: Any,
) -> pd.DataFrame:
    """Rank the labels that are probably wrong, each judged by models that never saw it.

    Args:
        X: The rows.
        y: Their labels.
        keep: Columns of `X` to return too.
        groups: A group for each row. No row is judged by a model that learnt from its group.
        times: A date or number for each row. The same then holds for its period.
        task: `"regression"` if `y` holds numbers.
        **options: Those of `DocumentClassifier`.

    Returns:
        A row for each label, most suspect first: `row`, which counts from 1, the kept columns,
        `label`, `suggested_label`, a `score` from 0 to 1, and `conflicts_with`, the first row
        with the same text and another label.

    Example:
        ```python
        tickets = keras_sam.sample_data.synthetic_tickets(300)
        keras_sam.audit(tickets, tickets["team"], model="ngram", text="text", keep=["text"]).head()
        ```
    """
    estimator = DocumentEstimator(**options)
    with verbosity(bool(estimator.verbose)):
        examples, asked = estimator._training(X, y, groups=groups, task=task)
        from keras_sam.analysis import audit as analysis

        kept = examples.table.resolve(keep)
        frames = analysis.audit(with_keys(examples, None, times), asked, kept)
        return pd.concat(frames, ignore_index=True)
