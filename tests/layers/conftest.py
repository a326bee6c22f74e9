import pytest

from keras_sam.runtime.keras_network import full_float32


@pytest.fixture(autouse=True)
def exact_products_on_a_gpu():
    with full_float32():
        yield
