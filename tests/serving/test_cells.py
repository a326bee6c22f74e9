"""The server reads cells, and decides, as `predict` does."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keras_sam.runtime.folder import read_folder, write_folder
from tests.serving.helpers import ROW, released, running


@pytest.fixture(scope="module")
def flats(tmp_path_factory):
    """A client of a regressor with numbers and dates, and an empty row for it."""
    root = tmp_path_factory.mktemp("flats")
    shutil.unpack_archive(Path(__file__).parents[1] / "models/released/2-auto_regressor.zip", root)
    with running(root / "model") as client:
        yield client, dict.fromkeys(client.versions.current.predictor.schema.columns, "")


def ask(flats, *changes):
    client, row = flats
    return client.predict(instances=[row | each for each in changes], signature_name="from_strings")


def test_written_numbers_and_dates_give_the_answer_of_plain_ones(flats):
    plain = ask(flats, {"area": "120.5", "listed": "2024-02-20"}).json
    assert ask(flats, {"area": "120,5", "listed": "20/02/2024"}).json == plain
    assert ask(flats, {"area": " 120.50", "listed": "Feb 20, 2024"}).json == plain
    assert ask(flats, {"area": "120.5"}).json != plain


@pytest.mark.parametrize(("column", "cell"), [("area", "1O0"), ("listed", "soon")])
def test_an_unreadable_cell_fails_its_own_request_and_no_other(flats, column, cell):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda c: ask(flats, {}, {column: c}), ["", cell] * 4))
    assert {reply.status for reply in replies[::2]} == {200}
    assert all(f'row 2: column "{column}" holds "{cell}"' in r.error() for r in replies[1::2])


def test_a_cut_off_decides_the_label_the_page_and_the_weights(tmp_path):
    released("auto", tmp_path / "plain")
    with running(tmp_path / "plain") as client:
        (answer,) = client.predict(instances=[ROW]).json["predictions"]
        weights = client.predict(instances=[ROW], signature_name="explain").json
    _, rare = min(zip(answer["probabilities"], answer["classes"], strict=True))
    predictor = read_folder(tmp_path / "plain")
    predictor.task = predictor.task.with_cutoff(predictor.task.index(rare), 1e-12)
    (tmp_path / "1").mkdir()
    write_folder(predictor, tmp_path / "1")
    with running(tmp_path) as client:
        assert client.predict(instances=[ROW]).json["predictions"][0]["label"] == rare
        assert client.predict(instances=[ROW], signature_name="explain").json != weights
        page = client.send("POST", "/", "text=I+was+charged+twice").body.decode()
    assert f"Predicted <bdi>{rare}<" in page
    assert f"for <b><bdi>{rare}<" in page
    assert "before a more probable one" in page
