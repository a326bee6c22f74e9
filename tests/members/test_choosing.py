"""When a cheaper reading counts as good enough, on synthetic draws whose true losses are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from keras_sam.members.encoder.choosing import is_as_good
from keras_sam.tasks import SingleLabel
from keras_sam.training.folds import Scores


def share_accepted(classes, rows, extra_loss):
    """The dear model is right by `sure`. The cheap one is less sure, which costs `extra_loss`."""
    sure, task = 0.8, SingleLabel(tuple(range(classes)), tuple(map(str, range(classes))))

    def logits(chance):
        return np.log([chance, *[(1 - chance) / (classes - 1)] * (classes - 1)])

    truth = np.exp(logits(sure))
    lower = min(
        np.linspace(0.3, sure, 500),
        key=lambda chance: abs(truth @ (logits(sure) - logits(chance)) - extra_loss),
    )
    cheap, dear = ([Scores(np.arange(rows), np.tile(logits(p), (rows, 1)))] for p in (lower, sure))
    accepted = []
    for seed in range(100):
        labels = np.eye(classes)[np.random.default_rng(seed).choice(classes, rows, p=truth)]
        data = SimpleNamespace(
            task=task,
            telling=lambda some: some,
            truth=labels.__getitem__,
            weights=np.ones_like,
            blend=lambda _: (np.ones((1, classes)), np.zeros(classes), None),
        )
        accepted.append(is_as_good(data, cheap, dear))
    return np.mean(accepted)


@pytest.mark.parametrize(("classes", "margin"), [(2, 0.03 * np.log(2)), (150, 0.05)])
def test_a_cheaper_model_passes_only_on_evidence_that_it_is_within_the_margin(classes, margin):
    assert share_accepted(classes, 1500, margin / 5) > 0.95
    assert share_accepted(classes, 1500, margin * 2) < 0.02
    # At the margin itself, one standard error lets a sixth of the draws through.
    assert 0.07 < share_accepted(classes, 1500, margin) < 0.27
    assert share_accepted(classes, 20, margin / 2) < 0.5
