"""The mixtures of any label model, read from what `observe` names in its PyMC model."""

from typing import TYPE_CHECKING

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Mask
from bayescal.crowd.mixture import UNSEEN, Mixture, Mixtures, averager, distinct_sources
from bayescal.crowd.observe import CLASSES, NAME, RESPONSE, SHARES, SOURCE
from bayescal.data import Labels
from bayescal.inference import Posterior

if TYPE_CHECKING:
    import pymc as pm


def check_observed(name: str, data: Labels, model: "pm.Model") -> None:
    """Refuse a model that does not end in `observe`, or gave it no probabilities of these data."""
    from bayescal.inference.graph import at_start

    if not {NAME, SHARES, RESPONSE} <= model.named_vars.keys():
        raise DataError(
            f"{name}.build must end in bayescal.crowd.observe(data, shares, response), from which "
            "the fit computes each item's class probabilities."
        )
    shares, response = at_start(model, [model[SHARES], model[RESPONSE]])
    layout = layout_of(model)
    states = len(layout.get(CLASSES, data.classes))
    sources = layout[SOURCE].max() + 1 if SOURCE in layout else data.n_raters
    for argument, values, shape in (
        ("shares", shares, (data.n_items, states)[-shares.ndim :]),
        ("response", response, (int(sources), states, data.n_classes)),
    ):
        if values.shape != shape:
            raise DataError(
                f"{name}.build gives observe {argument} shaped {values.shape}, where these labels "
                f"need {shape}."
            )
        if values.min() < 0 or not np.allclose(values.sum(axis=-1), 1, atol=1e-4):
            raise DataError(
                f"{name}.build must give observe probabilities as {argument}: none negative, and "
                "adding up to 1 along the last axis."
            )


def layout_of(model: "pm.Model") -> Arrays:
    """Return the sources and the states' classes, where `observe` was given its own."""
    from bayescal.inference.graph import constant

    return {name: constant(model[name]) for name in (SOURCE, CLASSES) if name in model.named_vars}


def of_fitted(data: Labels, posterior: Posterior, kept: Mask | slice = slice(None)) -> Mixtures:
    """Return the mixtures for the fitted ratings, or for those `kept`."""
    source, classes = _source(data, posterior), posterior.summaries.get(CLASSES)
    items = np.unique(data.item[kept]) if _varies_by_item(posterior) else slice(None)
    used, position = np.unique(source[kept], return_inverse=True)

    def at(point: Arrays) -> Mixture:
        return Mixture(point[SHARES][items], point[RESPONSE][used], classes)

    by_rater = SOURCE not in posterior.summaries or not np.array_equal(source, data.level)
    return Mixtures(posterior, at, position, len(used), by_rater)


def of_new(data: Labels, posterior: Posterior, rater: Codes, level: Codes) -> Mixtures:
    """Return the mixtures for new ratings, each responding as the most like it do on average."""
    source, classes = _source(data, posterior), posterior.summaries.get(CLASSES)
    pair = distinct_sources(data.rater, data.level)[2]
    if _varies_by_item(posterior) or len(distinct_sources(pair, source)[0]) > pair.max() + 1:
        raise DataError(
            "This model knows more of an item than who labelled it and how, so it cannot answer "
            "new items from their labels alone. Fit the old and the new labels together."
        )
    rater, level, position = distinct_sources(rater, level)
    by_level = np.array_equal(source, data.level)
    likes = [
        _most_like(data, UNSEEN if by_level else r, v) for r, v in zip(rater, level, strict=True)
    ]
    rows = np.repeat(np.arange(len(likes)), [len(like) for like in likes])
    shape = len(rater), posterior.draws[RESPONSE].shape[2]
    mean = averager(rows, source[np.concatenate(likes)], shape)

    def at(point: Arrays) -> Mixture:
        response = mean @ point[RESPONSE].reshape(shape[1], -1)
        return Mixture(point[SHARES], response.reshape(len(rater), -1, data.n_classes), classes)

    return Mixtures(posterior, at, position, len(rater))


def _most_like(data: Labels, rater: int, level: int) -> Codes:
    """Find the ratings by this rater at this level, or else by the rater, at the level, or all."""
    by, at = data.rater == rater, data.level == level
    return np.flatnonzero(next(like for like in (by & at, by, at, ~by) if like.any()))


def _source(data: Labels, posterior: Posterior) -> Codes:
    return posterior.summaries.get(SOURCE, data.rater)


def _varies_by_item(posterior: Posterior) -> bool:
    return posterior.draws[SHARES].ndim == 4
