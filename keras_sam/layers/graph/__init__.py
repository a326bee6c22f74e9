"""The layers' forms in TensorFlow's own ops."""
