import pytest

from tests.serving.helpers import released, running


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A client of version 7 of the released `auto`, and that model's rows and answers."""
    root = tmp_path_factory.mktemp("versions")
    expected = released("auto", root / "007")
    with running(root) as client:
        yield client, expected


@pytest.fixture
def client(served):
    return served[0]
