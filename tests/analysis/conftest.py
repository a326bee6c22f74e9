import io
import json

import pandas as pd
import pytest

from keras_sam.cli import main


class Run:
    """A command line in a folder of its own."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, status=0):
        try:
            main(line.split())
            code = 0
        except SystemExit as stop:
            code = stop.code
        printed = self._capsys.readouterr()
        assert code == status, printed.err
        return printed

    def json(self, line):
        return json.loads(self(f"{line} --json").out)

    def frame(self, line):
        return pd.read_csv(io.StringIO(self(line).out), keep_default_na=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Run(capsys)
