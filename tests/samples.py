"""Tiny synthetic tables, and small models trained on them once for the whole test run."""

from functools import cache

import numpy as np

import keras_sam
from keras_sam.sample_data import synthetic_listings, synthetic_tickets

NUMERIC = ["order_value", "days_since_order", "customer_age"]
SMALL = {"embedding_dim": 16, "units": 8, "epochs": 3, "batch_size": 16, "learning_rate": 0.02}


def tickets(rows=240, seed=0):
    """Synthetic tickets with a second text column, `title`, and the multi-label `tags`."""
    frame = synthetic_tickets(rows, seed)
    urgent = frame["text"].str.contains("urgent")
    frame["title"] = np.where(urgent, "Quick, please", "A question")
    frame["tags"] = [
        [team] * (team != "technical") + ["urgent"] * hurry
        for team, hurry in zip(frame["team"], urgent, strict=True)
    ]
    return frame


def fitted(model="auto", multi_label=False, all_columns=True, tokenizer="words"):
    """Shared between tests, so leave it unchanged."""
    return _fitted(model, bool(multi_label), bool(all_columns), tokenizer)


@cache
def _fitted(model, multi_label, all_columns, tokenizer):
    frame, columns = tickets(), {"text": "text"}
    if all_columns:
        columns = {"text": ["title", "text"], "numeric": NUMERIC, "categorical": ["channel"]}
    classifier = keras_sam.DocumentClassifier(
        model=model, tokenizer=tokenizer, verbose=False, **columns, **SMALL
    )
    if model == "auto":
        classifier.set_params(
            members=["ngrams", "encoder", "text_sam", "columns"][: 3 + all_columns]
        )
    return classifier.fit(frame, frame["tags" if multi_label else "team"])


LISTING_COLUMNS = {
    "text": "description",
    "numeric": ["area", "floor"],
    "categorical": "district",
    "dates": ["listed", "available"],
}


@cache
def fitted_regressor():
    """The default model, on synthetic flats. Shared between tests, so leave it unchanged."""
    flats = synthetic_listings(600)
    return keras_sam.DocumentRegressor(verbose=False, **LISTING_COLUMNS).fit(flats, flats["rent"])
