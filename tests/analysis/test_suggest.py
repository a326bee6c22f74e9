import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sam.analysis import suggest
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.runtime.abstention import unit
from keras_sam.tables import limits
from tests.samples import fitted, tickets

POOL = tickets(600, seed=9).drop(columns="tags")


@given(st.integers(0, 1000))
def test_the_picks_are_those_of_a_plain_greedy_search(seed):
    random = np.random.default_rng(seed)
    points, weights = unit(random.normal(size=(25, 4))), random.random(25)
    likeness, picks = np.maximum(points @ points.T, 0) ** 4, []
    for _ in range(5):
        totals = [likeness[[*picks, row]].max(axis=0) @ weights for row in range(25)]
        picks.append(int(np.argmax(totals)))
    assert suggest.representatives(points, weights, 5) == picks


def test_each_cluster_gets_a_pick_before_any_gets_two():
    clusters = np.repeat([0, 1, 2], [30, 5, 2])
    points = unit(np.eye(3)[clusters] + np.random.default_rng(0).normal(0, 0.02, (37, 3)))
    assert clusters[suggest.representatives(points, np.ones(37), 3)].tolist() == [0, 1, 2]


def test_the_rows_are_uncertain_distinct_and_new(run, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 128)
    classifier = fitted("ngram", all_columns=False)
    pool = POOL.assign(text=["", *POOL["text"][1:300], *POOL["text"][:300].str.upper()])
    found = classifier.suggest(pool, rows=5)
    assert list(found) == ["row", *pool, "predicted_label"]
    chosen = pool.iloc[found["row"] - 1]
    assert chosen["text"].tolist() == found["text"].tolist()
    assert found["predicted_label"].tolist() == classifier.predict(chosen).tolist()
    sureness = classifier.predict_proba(pool).max(axis=1)
    assert sureness[chosen.index].mean() < sureness.mean() - 0.15

    with pytest.warns(KerasSamWarning, match="There are only"):
        texts = classifier.suggest(pool, rows=600)["text"].str.lower()
    learnt = set(tickets()["text"].str.lower())
    assert sorted(texts) == sorted(set(pool["text"].str.lower()) - learnt - {""})

    classifier.save("model")
    pool.to_csv("pool.csv", index=False)
    run("suggest model pool.csv --rows 5 --keep text --out next.csv")
    assert pd.read_csv("next.csv").equals(found[["row", "text", "predicted_label"]])


@pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
def test_several_labels_many_candidates_and_none(monkeypatch):
    monkeypatch.setattr(suggest, "_CANDIDATES_AT_ONCE", 30)
    classifier = fitted("ngram", multi_label=True)
    assert classifier.suggest(POOL, rows=11)["row"].nunique() == 11
    assert classifier.suggest(tickets()).empty
    for rows in (0, 2.5, 10**6):
        with pytest.raises(KerasSamError, match="from 1 to"):
            classifier.suggest(POOL, rows=rows)
