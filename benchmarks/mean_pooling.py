"""A tuned encoder's mean on `clothing`, to set beside `--model text_sam_max` over the same encoder.

python -m benchmarks.mean_pooling DATA [EPOCHS]
"""

import sys
from pathlib import Path

import keras

import keras_sam
from benchmarks.tasks import load_task
from keras_sam.features.encoder.fetch import E5_SMALL
from keras_sam.layers import Preprocessor, PretrainedEncoder


def pooled(preprocessor: Preprocessor, classes: int, multi_label: bool) -> keras.Model:
    """Each column's mean and the plain numbers, with as many blocks tuned as under TextSAM."""
    inputs = preprocessor.make_inputs()
    encoder = PretrainedEncoder.from_preset(
        E5_SMALL, vectors="document", columns=2, max_tokens=508, trainable_layers=3
    )
    means = keras.layers.Flatten()(encoder(inputs["encoder_ids"], inputs["sentence_columns"]))
    # The means have unit length and lie close together, which a head would be slow to tell apart.
    both = keras.layers.Concatenate()([keras.layers.LayerNormalization()(means), inputs["numeric"]])
    return keras.Model(inputs, keras.layers.Dense(classes, "softmax")(both))


def main(data: Path, epochs: int) -> None:
    task = load_task("clothing", data)
    train, valid, test = map(task.part, ("train", "valid", "test"))
    model = keras_sam.DocumentClassifier(
        model=pooled, encoder=E5_SMALL, text=task.text, numeric=task.numeric, epochs=epochs
    )
    model.fit(train, train["label"], validation_data=(valid, valid["label"]))
    print(f"Test accuracy: {model.score(test, test['label']):.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
