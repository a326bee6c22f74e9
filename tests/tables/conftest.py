import pandas as pd
import pytest

from keras_sam.tables import ReadOptions, open_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def table(save):
    return lambda content, name="data.csv", **options: open_table(
        [save(content, name)], ReadOptions(**options)
    )


@pytest.fixture(scope="session")
def cells():
    """All of a table as a dict of lists."""
    return lambda table, columns=None: pd.concat(table.chunks(columns)).to_dict("list")
