"""Linear models over TF-IDF: the baseline, and the stronger one in `auto`."""

from keras_sam.members.ngrams.plain import PlainNgrams
from keras_sam.members.ngrams.weighed import WeighedNgrams

__all__ = ["PlainNgrams", "WeighedNgrams"]
