import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serving.helpers import MODEL, ROW, eventually, released, running, variant


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    released("auto", folder := tmp_path_factory.mktemp("old") / "model")
    return folder


@pytest.fixture
def new(old):
    """Writes a model whose classes' names start with "new"."""
    return lambda folder, **changes: variant(folder, old, "new", **changes)


@pytest.fixture
def client(old, tmp_path):
    shutil.copytree(old, tmp_path / "1")
    with running(tmp_path) as client:
        yield client


def states(client):
    client.versions.refresh()
    listed = client.get(MODEL).json["model_version_status"]
    return [(each["version"], each["state"], each["status"]["error_code"]) for each in listed]


def is_new(client):
    return client.predict(instances=[ROW]).json["predictions"][0]["label"].startswith("new")


def test_the_highest_number_answers(client, new, tmp_path):
    for name in (".11.partial", "12a", "١٣", str(2**63)):
        new(tmp_path / name)
    assert states(client) == [("1", "AVAILABLE", "OK")]
    released("auto", tmp_path / "9")
    new(tmp_path / "010")
    assert states(client) == [("10", "AVAILABLE", "OK"), ("1", "END", "OK")]
    assert is_new(client)
    client.predict(f"{MODEL}/versions/1", instances=[ROW]).error(404)
    shutil.rmtree(tmp_path / "010")
    assert states(client)[:2] == [("10", "END", "OK"), ("9", "AVAILABLE", "OK")]
    assert not is_new(client)


def test_a_loaded_version_no_longer_needs_its_folder(client, new, tmp_path):
    shutil.rmtree(tmp_path / "1")
    assert states(client) == [("1", "AVAILABLE", "OK")]
    assert not is_new(client)


@pytest.mark.parametrize("served", ["1", ""], ids=["one model", "numbered"])
def test_a_replaced_folder_is_read_again_once_it_is_whole(old, new, tmp_path, capsys, served):
    folder = shutil.copytree(old, tmp_path / "1")
    with running(tmp_path / served) as client:
        (folder / "model.keras").write_bytes(b"half a copy")
        for _ in range(2):
            assert (states(client), is_new(client)) == ([("1", "AVAILABLE", "DATA_LOSS")], False)
        new(folder)
        for _ in range(2):
            assert (states(client), is_new(client)) == ([("1", "AVAILABLE", "OK")], True)
    log = capsys.readouterr().err
    assert (log.count("does not load"), log.count("was replaced")) == (1, 1)


@pytest.mark.parametrize("number", ["1", "2"])
@pytest.mark.parametrize(
    ("changes", "reason"),
    [({}, "gives: accepted"), ({"accepts_from": 0.5, "renamed": {"text": "body"}}, "body: string")],
)
def test_a_model_that_would_fail_the_clients_is_held_back(
    old, new, tmp_path, capsys, number, changes, reason
):
    variant(tmp_path / "1", old, accepts_from=0.5)
    with running(tmp_path) as client:
        new(tmp_path / number, **changes)
        assert (states(client)[0][2], is_new(client)) == ("FAILED_PRECONDITION", False)
        assert reason in str(client.get(MODEL).json)
        assert reason in capsys.readouterr().err
        new(tmp_path / number, accepts_from=0.9)
        assert (states(client)[0], is_new(client)) == ((number, "AVAILABLE", "OK"), True)


def test_a_roll_back_may_give_up_an_output(client, new, tmp_path):
    new(tmp_path / "2", accepts_from=0.5)
    assert states(client)[0] == ("2", "AVAILABLE", "OK")
    shutil.rmtree(tmp_path / "2")
    assert states(client) == [("2", "END", "OK"), ("1", "AVAILABLE", "OK")]


def test_a_damaged_version_is_passed_over_until_it_is_whole(client, new, tmp_path, capsys):
    new(tmp_path / "2")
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


def test_a_switch_drops_no_request(client, new, tmp_path):
    answers, done = [[] for _ in range(4)], threading.Event()

    def ask(mine):
        while not done.is_set() and len(mine) < 2000:
            mine.append(is_new(client))

    with ThreadPoolExecutor(4) as pool:
        asking = [pool.submit(ask, mine) for mine in answers]
        try:
            eventually(lambda: all(answers))
            new(tmp_path / "2")
            client.versions.refresh()
            eventually(lambda: all(mine[-1] for mine in answers))
        finally:
            done.set()
            assert [each.result() for each in asking] == [None] * 4
    assert all(mine == sorted(mine) and not mine[0] for mine in answers)
