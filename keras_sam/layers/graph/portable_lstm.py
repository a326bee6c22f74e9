"""An LSTM of dynamic length that converts to TFLite's builtin ops: no `TensorArray`."""

import tensorflow as tf


@tf.autograph.experimental.do_not_convert
def portable_lstm(
    projected: tf.Tensor,
    recurrent_kernel: tf.Tensor,
    mask: tf.Tensor,
    reverse: bool,
    every_step: bool = True,
) -> tf.Tensor:
    """`(rows, steps, 4 * units)` projected inputs to `(rows, steps, units)`; padding is skipped.

    Without `every_step` it gives only the last state, and spares copying the outputs at each step.
    """
    units = recurrent_kernel.shape[0]
    rows, steps = tf.shape(projected)[0], tf.shape(projected)[1]
    by_step = tf.transpose(projected, [1, 0, 2])
    real_by_step = tf.expand_dims(tf.transpose(tf.cast(mask, projected.dtype)), -1)

    def step(done: tf.Tensor, h: tf.Tensor, c: tf.Tensor, outputs: tf.Tensor) -> tuple:
        t = steps - 1 - done if reverse else done
        real = tf.gather(real_by_step, t)
        i, f, g, o = tf.split(tf.gather(by_step, t) + tf.matmul(h, recurrent_kernel), 4, axis=1)
        next_c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        output = real * tf.sigmoid(o) * tf.tanh(next_c)
        if every_step:
            block = tf.expand_dims(output, 0)
            outputs = tf.concat([block, outputs] if reverse else [outputs, block], axis=0)
        return done + 1, output + (1 - real) * h, real * next_c + (1 - real) * c, outputs

    zeros = tf.zeros([rows, units], projected.dtype)
    state = tf.TensorShape([None, units])
    # The loop starts from one spare block, because TFLite mishandles empty tensors.
    _, last, _, outputs = tf.while_loop(
        lambda done, *_: done < steps,
        step,
        (0, zeros, zeros, tf.expand_dims(zeros, 0)),
        shape_invariants=(tf.TensorShape([]), state, state, tf.TensorShape([None, None, units])),
    )
    if not every_step:
        return last
    return tf.transpose(outputs[:-1] if reverse else outputs[1:], [1, 0, 2])
