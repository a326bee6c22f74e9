"""Gradient descent by `model.fit` on tf.data, with its checkpoints, callbacks and devices."""
