import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.tiny_encoders import replace_the_hub, restore_the_hub

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The models are tiny, and the tests run side by side.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
gc.set_threshold(100_000)  # as the command does
replace_the_hub()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# These share their exports, which take longest, so one worker gets them all and starts with them.
SHARING = ("export/test_zoo.py", "test_signatures_in_numpy.py", "test_defaults.py")
FIRST = (*SHARING, "test_backends.py", "test_docs.py", "test_notebooks.py", "test_wheel.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.path.as_posix().endswith(FIRST))
    for item in items:
        shares = item.path.as_posix().endswith(SHARING)
        group = "exports" if shares else f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def real_hub(monkeypatch):
    """The machine's own cache and the network, in place of the tiny encoders."""
    restore_the_hub(monkeypatch)
