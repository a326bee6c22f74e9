import platform
import subprocess
import sys

import pytest

# In a process of its own, since TensorFlow resets the allocator only at its first generator.
PROGRAM = """
import resource
import numpy as np
import tensorflow as tf
from keras_sam.memory import reuse_freed_memory
from keras_sam.training.descent.datasets import from_batches

reuse_freed_memory()
list(from_batches(lambda: iter([1.0]), tf.TensorSpec([])))
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    blocks = [np.ones(1 << 20, np.uint8) for _ in range(100)]
    del blocks
print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) * resource.getpagesize() >> 20)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is steered.")
def test_freed_memory_is_still_reused_once_a_dataset_has_started():
    megabytes_faulted_in = int(subprocess.check_output([sys.executable, "-c", PROGRAM]))
    assert megabytes_faulted_in < 300  # About 100 with reuse, and up to 2,000 without.
