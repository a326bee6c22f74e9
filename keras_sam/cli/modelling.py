"""The flags that say what to train, which `train`, `preview`, `compare` and `audit` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_sam import catalog, settings
from keras_sam.cli import options
from keras_sam.cli.options import PATH, Flags, together

if TYPE_CHECKING:
    from keras_sam.tables import Examples
    from keras_sam.training.options import TrainingOptions

model = click.option(
    "--model", metavar="NAME", default=catalog.DEFAULT_MODEL, help="See `keras-sam models`."
)
out_of_scope = click.option(
    "--out-of-scope", metavar="DATA", multiple=True, help="Rows of no class, to sharpen novelty."
)
flags = together(
    click.option("--paper", is_flag=True, help="Use the paper's own settings and formulas."),
    click.option(
        "--vectors",
        metavar="SOURCE",
        help='A word vector file, a gensim download name, "corpus" or "none".',
    ),
    click.option(
        "--effort",
        type=click.Choice(settings.FIELDS["effort"].metadata["choices"]),
        help="What auto spends: seconds, minutes (the default), or as long as it takes.",
    ),
    click.option(
        "--encoder",
        metavar="auto|none|NAME",
        help="A pretrained encoder on Hugging Face or in a folder: a member of auto, or the word "
        "reader of text_han and text_sam_*. By default auto takes one that fits the language, if "
        "it can be downloaded: auto insists, and none never touches the network.",
    ),
    click.option(
        "--members",
        metavar="NAMES",
        help=f"What auto tries, in place of its own choice: {', '.join(settings.MEMBERS)}.",
    ),
    click.option(
        "--metric",
        metavar="NAME",
        help="The score that decisions serve, and the headline: accuracy, macro_f1, log_loss, "
        "average_precision, roc_auc, r2 or mae.",
    ),
    click.option(
        "--class-descriptions",
        metavar="FILE",
        help="A table of two columns: a class, and words for it. Such a class needs no example.",
    ),
    click.option("--teacher", type=PATH, metavar="DIR", help="Also learn this model's answers."),
    click.option("--unlabeled", metavar="DATA", multiple=True, help="More rows to learn from."),
    click.option("--epochs", type=int, metavar="N", help="Run exactly N epochs and keep the best."),
    click.option("--batch-size", type=int, metavar="N", help="Documents in each step."),
    click.option("--seed", type=int, metavar="N", help="The seed of every random choice."),
    click.option(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help="Change a setting. `keras-sam models` lists them.",
    ),
    click.option("--cache-dir", type=PATH, metavar="DIR", help="Keep tokens and other work here."),
)


def chosen_settings(given: Flags) -> dict[str, Any]:
    named = {
        name: given[name]
        for name in ("epochs", "batch_size", "seed", "effort", "members", "metric")
    }
    named["paper"] = given["paper"] or None
    if given["class_descriptions"]:
        from keras_sam.tables.labels.descriptions import read_descriptions

        can_be_read_twice = all(Path(each).is_file() for each in given["data"])
        data = (lambda: options.table(given)) if can_be_read_twice else None
        named["class_descriptions"] = read_descriptions(given["class_descriptions"], data)
    chosen = dict(map(settings.parse, given["assignments"])) | settings.checked(named)
    if "model" in given:  # Before any file is read.
        catalog.settings_for(given["model"], chosen, given["encoder"])
    return chosen


def training(given: Flags, chosen: dict[str, Any]) -> tuple["Examples", "TrainingOptions"]:
    """The rows, and what to do with them."""
    from keras_sam.training.options import TrainingOptions

    examples = options.examples(given, chosen.get("class_descriptions", ()))
    tables = {n: options.table(given, n) for n in ("unlabeled", "out_of_scope") if given.get(n)}
    sources = {name: given[name] for name in ("vectors", "encoder", "teacher", "cache_dir")}
    name = given.get("model", catalog.DEFAULT_MODEL)
    return examples, TrainingOptions(name, chosen, **sources, **tables)  # type: ignore[arg-type]
