"""Trees and a network for the columns that are not text."""

from keras_sam.members.columns.member import OtherColumns

__all__ = ["OtherColumns"]
