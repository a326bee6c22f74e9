import pytest

from keras_sam.models.inference import full_float32


@pytest.fixture(autouse=True)
def exact_products_on_a_gpu():
    with full_float32():
        yield
