import sys

from keras_sam import progress
from keras_sam.progress import Progress, verbosity


def count_to_three():
    with Progress("Reading", 4) as bar:
        for _ in range(3):
            bar.advance()


def test_only_slow_work_is_logged_and_only_if_verbose(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # A notebook's test imports it.
    count_to_three()
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", -1)
    with verbosity(False):
        count_to_three()
    assert not capsys.readouterr().err
    count_to_three()
    assert "Reading: 3/4 rows" in capsys.readouterr().err
