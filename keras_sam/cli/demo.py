"""`keras-sam demo`."""

import tempfile
from pathlib import Path
from typing import Any

import click

from keras_sam.cli import options
from keras_sam.cli.printing import echo, print_table
from keras_sam.cli.startup import start_tensorflow
from keras_sam.files import atomic_file, check_output
from keras_sam.progress import note
from keras_sam.runtime import manifest

_TRAINING_ROWS, _TICKETS, _TEST_ROWS = 8_000, 300, 1_000
_PAGE = "why.html"
_TICKET_TEXTS = ["Hello. I have a problem. Please help."] * 2 + ["Hi there! The app crashes."]
_SENTENCES = [
    "A warm, funny film with a wonderful cast. I loved every minute.",
    "Two hours of my life that I want back. The plot is a mess.",
    "It starts slowly, but the last act is superb.",
]


@click.command()
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Keep a model, its export and a page here."
)
@options.overwrite
def demo(out: Path | None, overwrite: bool) -> None:
    """Train on film reviews and on a table with numbers, and score, explain and export."""
    with tempfile.TemporaryDirectory(prefix="keras-sam-") as scratch:
        folder = out or Path(scratch)
        check_output(folder / "model", overwrite=overwrite, own=manifest.own_files)
        check_output(folder / _PAGE, overwrite=overwrite)
        from keras_sam.sample_data import imdb_reviews

        reviews = imdb_reviews(_TRAINING_ROWS + _TEST_ROWS)
        start_tensorflow()
        _tickets(folder, overwrite)
        _reviews(reviews, folder, overwrite)
    if out:
        echo(f"\nOpen {out / _PAGE} to see how words and numbers decided three tickets.")
        echo(f"The reviews' model is in {out / 'model'}, and its export in {out / 'serving'}.")


def _tickets(folder: Path, overwrite: bool) -> None:
    from keras_sam.classifier import DocumentClassifier
    from keras_sam.sample_data import synthetic_tickets

    train, test = synthetic_tickets(_TICKETS), synthetic_tickets(_TEST_ROWS, seed=1)
    note(f"Routing {_TICKETS} synthetic tickets, where the text is often too vague to tell.")
    classifier = DocumentClassifier(text="text", numeric="auto", categorical="auto")
    classifier.fit(train, train["team"])
    _print_scores("synthetic tickets", classifier, train, test, "team")
    vague = test[:3].assign(
        text=_TICKET_TEXTS, order_value=[240, 30, 35], days_since_order=[3, 15, 4]
    )
    with atomic_file(folder / _PAGE, overwrite=overwrite) as draft:
        draft.write_text(classifier.explain(vague).to_html(), "utf-8")


def _reviews(reviews: Any, folder: Path, overwrite: bool) -> None:
    import tensorflow as tf

    from keras_sam.classifier import DocumentClassifier
    from keras_sam.export import to_saved_model
    from keras_sam.sample_data import IMDB_CREDIT

    note(IMDB_CREDIT)
    train, test = reviews[:_TRAINING_ROWS], reviews[_TRAINING_ROWS:]
    classifier = DocumentClassifier(text="text").fit(train, train["sentiment"])
    classifier.save(folder / "model", overwrite=overwrite)
    _print_scores("film reviews", classifier, train, test, "sentiment")

    version = to_saved_model(classifier, folder / "serving")
    served = tf.saved_model.load(str(version))
    answers = served.signatures["serving_default"](text=tf.constant(_SENTENCES))
    labels = [label.decode() for label in answers["label"].numpy()]
    rows = zip(_SENTENCES, labels, answers["confidence"].numpy().tolist(), strict=True)
    print_table(["Raw text sent to the SavedModel", "Label", "Confidence"], list(rows), left=2)


def _print_scores(what: str, classifier: Any, train: Any, test: Any, label: str) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    baseline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        LogisticRegression(C=10, max_iter=1000),
    )
    baseline.fit(train["text"], train[label])
    print_table(
        ["Model", f"Accuracy on {len(test):,} held-out {what}"],
        [
            ["keras-sam", classifier.score(test, test[label])],
            ["TF-IDF + logistic regression", baseline.score(test["text"], test[label])],
        ],
    )
    echo()
