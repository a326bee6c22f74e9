import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serving.helpers import MODEL, ROW, eventually, released, running


@pytest.fixture
def client(tmp_path):
    """Version 1 gives one label. The `ngram` that the tests add gives several, as `selected`."""
    released("auto", tmp_path / "1")
    with running(tmp_path) as client:
        yield client


def states(client):
    client.versions.refresh()
    listed = client.get(MODEL).json["model_version_status"]
    return [(each["version"], each["state"], each["status"]["error_code"]) for each in listed]


def is_new(client):
    return "selected" in client.predict(instances=[ROW]).json["predictions"][0]


def test_the_highest_number_answers(client, tmp_path):
    for name in (".11.partial", "12a", "١٣", str(2**63)):
        released("ngram", tmp_path / name)
    assert states(client) == [("1", "AVAILABLE", "OK")]
    released("auto", tmp_path / "9")
    released("ngram", tmp_path / "010")
    assert states(client) == [("10", "AVAILABLE", "OK"), ("1", "END", "OK")]
    assert is_new(client)
    client.predict(f"{MODEL}/versions/1", instances=[ROW]).error(404)
    shutil.rmtree(tmp_path / "010")
    assert states(client)[:2] == [("10", "END", "OK"), ("9", "AVAILABLE", "OK")]
    assert not is_new(client)


def test_a_loaded_version_no_longer_needs_its_folder(client, tmp_path):
    shutil.rmtree(tmp_path / "1")
    assert states(client) == [("1", "AVAILABLE", "OK")]
    released("ngram", tmp_path / "1")
    assert (states(client), is_new(client)) == ([("1", "AVAILABLE", "OK")], False)


def test_a_damaged_version_is_passed_over_until_it_is_whole(client, tmp_path, capsys):
    released("ngram", tmp_path / "2")
    whole = (tmp_path / "2/model.keras").read_bytes()
    (tmp_path / "2/model.keras").write_bytes(whole[:1000])
    for _ in range(2):
        assert states(client) == [("2", "END", "DATA_LOSS"), ("1", "AVAILABLE", "OK")]
    assert "model.keras" in str(client.get(f"{MODEL}/versions/2").json)
    assert not is_new(client)
    assert capsys.readouterr().err.count("Version 2 does not load") == 1
    with running(tmp_path) as restarted:
        assert restarted.get("/health").json["version"] == "1"
    (tmp_path / "2/model.keras").write_bytes(whole)
    assert states(client) == [("2", "AVAILABLE", "OK"), ("1", "END", "OK")]


def test_a_switch_drops_no_request(client, tmp_path):
    answers, done = [[] for _ in range(4)], threading.Event()

    def ask(mine):
        while not done.is_set() and len(mine) < 2000:
            mine.append(is_new(client))

    with ThreadPoolExecutor(4) as pool:
        asking = [pool.submit(ask, mine) for mine in answers]
        try:
            eventually(lambda: all(answers))
            released("ngram", tmp_path / "2")
            client.versions.refresh()
            eventually(lambda: all(mine[-1] for mine in answers))
        finally:
            done.set()
            assert [each.result() for each in asking] == [None] * 4
    assert all(mine == sorted(mine) and not mine[0] for mine in answers)
