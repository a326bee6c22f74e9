"""`keras-sam demo`."""

import tempfile
from pathlib import Path

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo, print_table
from keras_sam.cli.startup import start_tensorflow
from keras_sam.files import check_output
from keras_sam.progress import note
from keras_sam.runtime import manifest

_TRAINING_ROWS, _TEST_ROWS = 8_000, 4_000
_SENTENCES = [
    "A warm, funny film with a wonderful cast. I loved every minute.",
    "Two hours of my life that I want back. The plot is a mess.",
    "It starts slowly, but the last act is superb.",
]


@click.command()
@click.option("--out", type=options.PATH, metavar="DIR", help="Keep the model and its export here.")
@options.overwrite
def demo(out: Path | None, overwrite: bool) -> None:
    """Train on real film reviews, score, export, and classify with the export."""
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as scratch:
        folder = out or Path(scratch)
        check_output(folder / "model", overwrite=overwrite, own=manifest.own_files)
        _run(folder, overwrite)
    if out:
        echo(f"\nThe model is in {out / 'model'}, and its export in {out / 'serving'}.")


def _run(folder: Path, overwrite: bool) -> None:
    from keras_sam.sample_data import IMDB_CREDIT, imdb_reviews

    reviews = imdb_reviews(_TRAINING_ROWS + _TEST_ROWS)
    train, test = reviews[:_TRAINING_ROWS], reviews[_TRAINING_ROWS:]
    note(IMDB_CREDIT)
    start_tensorflow()
    import tensorflow as tf
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    from keras_sam.classifier import DocumentClassifier
    from keras_sam.export import to_saved_model

    classifier = DocumentClassifier(text="text").fit(train, train["sentiment"])
    classifier.save(folder / "model", overwrite=overwrite)
    baseline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(C=10, max_iter=1000),
    )
    baseline.fit(train["text"], train["sentiment"])
    print_table(
        ["Model", f"Accuracy on {len(test):,} held-out reviews"],
        [
            ["keras-sam", classifier.score(test, test["sentiment"])],
            ["TF-IDF + logistic regression", baseline.score(test["text"], test["sentiment"])],
        ],
    )

    version = to_saved_model(classifier, folder / "serving")
    served = tf.saved_model.load(str(version))
    answers = served.signatures["serving_default"](text=tf.constant(_SENTENCES))
    labels = [label.decode() for label in answers["label"].numpy()]
    rows = zip(_SENTENCES, labels, answers["confidence"].numpy().tolist(), strict=True)
    echo()
    print_table(["Raw text sent to the SavedModel", "Label", "Confidence"], list(rows), left=2)
