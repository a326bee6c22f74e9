import pytest


@pytest.fixture(scope="session")
def preset(tmp_path_factory):
    from tests.pretrained.tiny import save_preset

    return save_preset(tmp_path_factory.mktemp("preset"))
