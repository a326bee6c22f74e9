"""Which rows a comparison has. This is checked before any data is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from keras_sam import catalog
from keras_sam.errors import KerasSamError
from keras_sam.progress import note
from keras_sam.settings import Settings, checked

GUESS, BASELINE = "stratified guess", "ngram"
TEXT_ONLY, PLAIN_NUMBERS = "text only", "text + plain numbers"
_TAKE_PLAIN_NUMBERS = ("auto", "ngram")
_PROJECTING_MODEL = "numeric_embedding"
# Any other setting is meant for the models under test, and leaves the baseline where it is.
_BASELINE_SETTINGS = ("seed", "validation_fraction", "class_weight", "ngram_order", "max_ngrams")


@dataclass(frozen=True)
class Variant:
    """One row of the table."""

    series: str  # its name, apart from any swept value
    role: str  # "baseline", "model" or "control"
    model: Any  # a zoo name, the user's function, or None for the guess
    settings: Mapping[str, Any]
    swept: Mapping[str, Any] = field(default_factory=dict)
    control_of: str | None = None  # the name of the row that a control belongs to
    text_only: bool = False

    @property
    def name(self) -> str:
        return " ".join([self.series, *(f"{key}={value}" for key, value in self.swept.items())])


@dataclass(frozen=True)
class Plan:
    variants: list[Variant]
    seed: int

    def with_controls(self) -> "Plan":
        """Adds the rows that show what the numbers, and their projection, are worth."""
        models = [variant for variant in self.variants if variant.role == "model"]
        subject = next((each for each in models if each.model == _PROJECTING_MODEL), models[0])
        controls = []
        for variant in (each for each in models if each.series == subject.series):
            control = replace(variant, role="control", control_of=variant.name)
            bare = {k: v for k, v in variant.settings.items() if k != "descriptions"}
            controls.append(replace(control, series=TEXT_ONLY, settings=bare, text_only=True))
            # For a model that takes the plain numbers anyway, this would repeat its own row.
            projects = not (callable(variant.model) or variant.model in _TAKE_PLAIN_NUMBERS)
            if projects and variant.settings.get("combine") != "concatenate":
                plain = {**variant.settings, "combine": "concatenate"}
                controls.append(replace(control, series=PLAIN_NUMBERS, settings=plain))
        return replace(self, variants=self.variants + controls)


def make_plan(models: Any, settings: Mapping[str, Any], sweep: Any, encoder: Any) -> Plan:
    chosen, named, steps = checked(settings), _named(models), _steps(sweep)
    variants = [
        Variant(name, "model", model, chosen | step, step)
        for name, model in named.items()
        for step in steps
    ]
    if any(variant.settings.get("paper") for variant in variants):
        variants = _paper_where_there_is_one(variants)
    for variant in variants:
        own = None if variant.model == BASELINE else encoder
        catalog.settings_for(variant.model, variant.settings, own)
    shared = {name: value for name, value in chosen.items() if name in _BASELINE_SETTINGS}
    baselines = [Variant(GUESS, "baseline", None, {})]
    if BASELINE not in (variant.name for variant in variants):
        baselines.append(Variant(BASELINE, "baseline", BASELINE, shared))
    return Plan(baselines + variants, chosen.get("seed", Settings.seed))


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        pairs = [(catalog.name_of(model), model) for model in (models if several else [models])]
    if not pairs:
        raise KerasSamError("Name at least one model to compare with the baselines.")
    named: dict[str, Any] = {}
    for name, model in pairs:
        catalog.entry_for(model)
        reserved = name in (GUESS, TEXT_ONLY, PLAIN_NUMBERS, BASELINE) and model != BASELINE
        if reserved or named.setdefault(name, model) != model:
            raise KerasSamError(
                f'Two rows would be called "{name}". Pass the models as a dict, under names of '
                "their own."
            )
    return named


def _steps(sweep: Any) -> list[dict[str, Any]]:
    if sweep is None:
        return [{}]
    if isinstance(sweep, Mapping) and len(sweep) == 1:
        ((name, values),) = sweep.items()
        listed = isinstance(values, Iterable) and not isinstance(values, str)
        steps = [{name: checked({name: value}).get(name)} for value in values] if listed else []
        if steps:
            return [step for index, step in enumerate(steps) if step not in steps[:index]]
    raise KerasSamError(
        f'A sweep is one setting and its values, such as {{"units": [25, 50]}}, not {sweep!r}.'
    )


def _paper_where_there_is_one(variants: list[Variant]) -> list[Variant]:
    without = [each for each in variants if catalog.entry_for(each.model).paper is None]
    if len(without) in (0, len(variants)):
        return variants
    names = ", ".join(dict.fromkeys(variant.series for variant in without))
    note(f"These come from no paper, and keep their usual settings: {names}.")
    return [
        replace(each, settings={**each.settings, "paper": False}) if each in without else each
        for each in variants
    ]
