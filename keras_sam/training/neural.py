"""Fitting the hierarchical models, and the user's own."""

import keras
from scipy import special

from keras_sam.models.blueprint import TEXT_LOGITS
from keras_sam.training.descent import descend
from keras_sam.training.job import Fit, Job, branch_of, calibrated


def fit_neural(job: Job) -> Fit:
    model = job.build()
    if callable(job.model):
        state = descend(job, model, "the model")
        fit = Fit(model, job.valid, job.run(model, job.valid))
    else:
        start_at_base_rates(job, model.get_layer(TEXT_LOGITS))
        state = descend(job, model, job.model)
        fit = calibrated(job, model, job.valid, job.run(branch_of(model), job.valid))
    fit.history = state.history
    fit.choices["best epoch"] = state.best_epoch
    return fit


def start_at_base_rates(job: Job, layer: keras.Layer) -> None:
    """With rare labels, the first epoch would otherwise go into learning that they are rare."""
    if job.blueprint.multi_label and not job.settings.paper:
        layer.bias.assign(special.logit(job.base_rates()))
