"""Runs under any back end: `python -m tests.backends.trial FOLDER`.

For each model saved in the folder it prints outputs and gradients, and then trains a zoo model.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
from keras import ops

import keras_sam

IDS = np.array(
    [[[2, 0, 3], [0, 0, 0], [4, 5, 2]], [[1, 5, 0], [0, 0, 0], [0, 0, 0]], [[0] * 3] * 3]
)
INPUTS = {"token_ids": IDS.astype("int32"), "numeric": np.float32([[1, -2], [np.nan, 3], [0, 0]])}
INPUTS["sentence_columns"] = np.int32([[0, 0, 0], [1, 0, 0], [0, 0, 0]])


def outputs_and_gradients(model):
    """One step of plain SGD at rate 1 moves each weight by its gradient."""
    model.compile(keras.optimizers.SGD(1.0), "mean_squared_error")
    outputs, before = model.predict_on_batch(INPUTS), model.get_weights()
    model.train_on_batch(INPUTS, np.ones_like(outputs))
    moves = [old - new for old, new in zip(before, model.get_weights(), strict=True)]
    return np.concatenate([outputs, *moves], axis=None).tolist()


def zoo_training(name, path):
    """Documents of 1 to 12 sentences, whose last word tells their class."""
    texts = ["So so. " * (row // 2 % 12) + ("Bad.", "Good.")[row % 2] for row in range(96)]
    classes = np.arange(96) % 2
    preprocessor = keras_sam.layers.Preprocessor("text")
    preprocessor.adapt(texts)
    model = keras_sam.models.build(name, preprocessor, 2, embedding_dim=8, units=4, seed=0)
    model.compile(keras_sam.optimizers.LazyAdam(0.05), "sparse_categorical_crossentropy")
    batches = keras_sam.make_dataset(
        preprocessor, texts, classes, batch_size=16, shuffle=True, seed=0
    )
    model.fit(batches, epochs=12, shuffle=False, verbose=0)
    model.save(path)
    inputs = {"token_ids": np.asarray(preprocessor(texts[:24])["token_ids"])}
    return {
        "token_ids": inputs["token_ids"].tolist(),
        "probabilities": ops.convert_to_numpy(model(inputs)).tolist(),
        "shapes": len({tuple(each["token_ids"].shape) for each, _ in batches}),
    }


if __name__ == "__main__":
    import keras_sam.layers

    folder, names = Path(sys.argv[1]), sys.argv[2:]
    found = {"imported_tensorflow": "tensorflow" in sys.modules}
    found["layers"] = outputs_and_gradients(keras.saving.load_model(folder / "layers.keras"))
    found |= {name: zoo_training(name, folder / f"{name}.keras") for name in names}
    print(json.dumps(found))
