"""The papers' equations in NumPy, for one unpadded sequence at a time."""

import numpy as np


def softmax(scores):
    exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def one_way_action(h, kernel, bias, context):
    """TextSAM, section 3.1.1."""
    weights = softmax(np.tanh(h @ kernel + bias) @ context[:, 0])
    return weights @ h, weights


def interactions(h, kernel, bias, scale):
    """TextSAM, section 3.1.2: each element in turn controls the attention."""
    u = np.tanh(h @ kernel + bias)
    divisor = np.sqrt(u.shape[1]) if scale else 1
    weights = np.array([softmax(u @ controller / divisor) for controller in u])
    return weights @ h, weights


def randomise(layer, seed=0):
    """Biases start at zero, which would hide mistakes in their use."""
    random = np.random.default_rng(seed)
    layer.set_weights([random.normal(0, 0.5, each.shape) for each in layer.get_weights()])
    return layer.get_weights()
