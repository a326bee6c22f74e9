"""On synthetic points around a few directions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from keras_sam.runtime import abstention
from keras_sam.tasks import MultiLabel, SingleLabel
from keras_sam.training.novelty import Learnt, fit_novelty

TASK = SingleLabel(tuple("abcd"), tuple("abcd"))
WIDTH = 24


def rows_near(axes, count, random, noise=0.15):
    """Only the first four axes are classes, but the model is as sure of any other row."""
    embedding = np.eye(WIDTH)[np.resize(axes, count)] + random.normal(0, noise, (count, WIDTH))
    logits = 5 * np.eye(4)[embedding[:, :4].argmax(axis=1)] + random.normal(0, 0.3, (count, 4))
    outputs = {"embedding": embedding, "probabilities": TASK.activate(logits)}
    return {name: values.astype(np.float32) for name, values in outputs.items()}


def learnt_from(outputs):
    rows = np.arange(len(outputs["embedding"]))
    return Learnt(rows, rows % 4, outputs["embedding"])


def novelty(extras, outputs, task=TASK):
    return abstention.novelty(task, extras, outputs)["novelty"]


def auroc(familiar, strange):
    return roc_auc_score([0] * len(familiar) + [1] * len(strange), np.r_[familiar, strange])


def test_novelty_is_the_share_of_held_out_rows_that_are_more_familiar():
    random = np.random.default_rng(0)
    train, held_out, new = (rows_near(range(4), 1000, random) for _ in range(3))
    extras = fit_novelty(TASK, np.arange(1000, 2000), held_out, learnt_from(train))
    before, now = (abstention.strangeness(TASK, extras, each) for each in (held_out, new))
    found = novelty(extras, new)
    np.testing.assert_allclose(found, (before < now[:, None]).mean(axis=1), atol=0.012)
    assert auroc(found, novelty(extras, rows_near([7, 8], 200, random))) > 0.99


def test_rows_that_were_learnt_from_are_not_measured_against_themselves():
    random = np.random.default_rng(0)
    train, new = rows_near(range(4), 20, random, 0.25), rows_near(range(4), 2000, random, 0.25)
    extras = fit_novelty(TASK, np.arange(20), train, learnt_from(train))
    assert novelty(extras, new).mean() == pytest.approx(0.5, abs=0.15)
    flattered = fit_novelty(TASK, np.arange(20, 40), train, learnt_from(train))
    assert novelty(flattered, new).mean() > 0.75


def test_out_of_scope_rows_teach_what_distance_alone_misses():
    random = np.random.default_rng(0)

    def slightly_off(count):
        outputs = rows_near(range(4), count, random)
        outputs["embedding"][:, 9] += 0.4
        return outputs

    train, held_out, new = (rows_near(range(4), 400, random) for _ in range(3))
    found = []
    for examples in (None, slightly_off(30)):
        extras = fit_novelty(TASK, np.arange(400, 800), held_out, learnt_from(train), examples)
        found.append(auroc(novelty(extras, new), novelty(extras, slightly_off(400))))
        assert novelty(extras, new).mean() == pytest.approx(0.5, abs=0.05)
    assert found[0] < 0.8 and found[1] > 0.93


@pytest.mark.parametrize("task", [TASK, MultiLabel(TASK.classes, TASK.names)])
def test_without_an_embedding_it_follows_the_probabilities(task):
    tops = np.linspace(0.3, 0.999, 50, dtype=np.float32)
    outputs = {"probabilities": np.column_stack([tops, *[(1 - tops) / 3] * 3])}
    extras = fit_novelty(task, np.arange(50), outputs, None)
    assert list(extras) == ["novelty"]
    assert (np.diff(novelty(extras, outputs, task)) < 0).all()


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(0, 100), st.sampled_from([0, 0.2]), st.booleans())
def test_it_is_from_0_to_1_and_steady_under_rounding_on_any_rows(count, seed, noise, taught):
    random = np.random.default_rng(seed)
    train = rows_near(range(4), count, random, noise)
    train["probabilities"][::2] = [1, 0, 0, 0]
    extras = fit_novelty(TASK, np.arange(count), train, learnt_from(train), taught and train)
    asked = {name: np.vstack([values, values * 0]) for name, values in train.items()}
    found = novelty(extras, asked)
    assert found.dtype == np.float32 and ((found >= 0) & (found <= 1)).all()
    rounded = {name: values * np.float32(1 - 1e-7) for name, values in asked.items()}
    np.testing.assert_allclose(novelty(extras, rounded), found, atol=0.01)


def test_a_model_that_tuning_made_surer_still_finds_a_twentieth_of_new_rows_novel():
    def share(seed):
        random = np.random.default_rng(seed)
        train, new = rows_near(range(4), 200, random), rows_near(range(4), 1000, random)
        for outputs, margin in ((train, 2.0), (new, 3.0)):
            logits = random.normal(size=outputs["probabilities"].shape) + np.array(
                [margin, 0, 0, 0]
            )
            outputs["probabilities"] = TASK.activate(logits).astype(np.float32)
        extras = fit_novelty(TASK, np.arange(200), train, learnt_from(train), before_tuning=True)
        return (novelty(extras, new) > 0.95).mean()

    assert 0.02 < np.mean([share(seed) for seed in range(8)]) < 0.09
