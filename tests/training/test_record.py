"""The printed rate, by a clock that only the predictions move."""

from types import SimpleNamespace

import numpy as np
import pytest

from keras_sam.tables import examples_from
from keras_sam.training import record
from tests.samples import tickets


@pytest.mark.parametrize("rate", [20, 3_000, 20_000])
def test_the_rate_leaves_out_the_set_up_and_most_of_a_calls_fixed_cost(rate, monkeypatch):
    frame, costs = tickets(2000), []

    def predict(chunks):
        rows = sum(len(chunk["text"]) for chunk in chunks)
        costs.append((0.005 if costs else 3.0) + rows / rate)

    monkeypatch.setattr(record, "time", SimpleNamespace(process_time=lambda: sum(costs)))
    data = SimpleNamespace(documents=SimpleNamespace(token_counts=np.full(len(frame), 150)))
    examples = examples_from(frame, frame["team"], text="text")
    found = record._speed(SimpleNamespace(predict=predict), data, examples)
    assert 0.9 * rate < found <= rate
