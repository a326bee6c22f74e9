import os

import pytest
from hypothesis import HealthCheck, settings

from tests.tiny_encoders import replace_the_hub, restore_the_hub

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The models are tiny, and the tests run side by side.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
replace_the_hub()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def real_hub(monkeypatch):
    """The machine's own cache and the network, in place of the tiny encoders."""
    restore_the_hub(monkeypatch)
