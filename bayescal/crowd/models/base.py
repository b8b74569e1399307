"""The base of the Bayesian label models."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Mask
from bayescal.crowd.bayesian import BayesianLabelFit, staged
from bayescal.crowd.known import for_first_stage
from bayescal.crowd.mixture import UNSEEN, Given, Mixture, Mixtures, averager, distinct
from bayescal.crowd.observe import CLASSES, NAME, REPEAT, RESPONSE, SHARES, SOURCE, unpadded
from bayescal.crowd.votes import as_labels, vote_counts
from bayescal.data import Labels
from bayescal.inference import Model, Posterior

#: What a model says of new items, if it has terms that their labels do not give.
UNKNOWN_TERMS = (
    "This model knows more of an item than who labelled it and how, so it cannot answer "
    "new items from their labels alone. Fit the old and the new labels together."
)

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class LabelModel(Model[Labels, BayesianLabelFit]):
    """A Bayesian model of labels. Subclass it, and write a `build` that ends in `observe`.

    ``fit`` then samples the PyMC model by NUTS, and every table, check and plot of the result
    comes from what `observe` was given.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the class's `default_priors`, which `build` reads by `add_prior`.
    """

    @property
    def _calibrates(self) -> bool:
        """Whether the calibration stage follows the posterior."""
        return False

    def _mixtures(
        self, data: Labels, posterior: Posterior, kept: Mask | slice = slice(None)
    ) -> Mixtures:
        """Return the mixtures for the fitted ratings, or for those `kept`."""
        if RESPONSE in posterior.draws:
            return _observed_mixtures(data, posterior, kept)
        return self._own_mixtures(data, posterior, Given.of(data, kept), np.arange(len(data))[kept])

    def _new_mixtures(self, data: Labels, posterior: Posterior, given: Given) -> Mixtures:
        """Return the mixtures for any ratings, by raters and at levels that may be unseen."""
        if RESPONSE in posterior.draws:
            return _likely_mixtures(data, posterior, given)
        return self._own_mixtures(data, posterior, given, None)

    def _own_mixtures(
        self, data: Labels, posterior: Posterior, given: Given, rows: Codes | None
    ) -> Mixtures:
        """Evaluate a built-in model's equations, for new ratings or for these `rows` of `data`."""
        raise NotImplementedError

    def _accept(self, data: Any) -> Labels:
        return as_labels(data)

    def _check_outputs(self, data: Labels, model: "pm.Model") -> None:
        """Refuse a model that does not end in `observe`, or gave it no fitting probabilities."""
        from bayescal.inference.graph import at_start

        name = type(self).__name__
        if not {NAME, SHARES, RESPONSE} <= model.named_vars.keys():
            raise DataError(
                f"{name}.build must end in bayescal.crowd.observe(data, shares, response), from "
                "which the fit computes each item's class probabilities."
            )
        shares, response = at_start(model, [model[SHARES], model[RESPONSE]])
        layout = _layout_of(model)
        states = len(layout.get(CLASSES, data.classes))
        sources = layout[SOURCE].max() + 1 if SOURCE in layout else data.n_raters
        for argument, values, shape in (
            ("shares", shares, (data.n_items, states)[-shares.ndim :]),
            ("response", response, (int(sources), states, data.n_classes)),
        ):
            if values.shape != shape:
                raise DataError(
                    f"{name}.build gives observe {argument} shaped {values.shape}, where these "
                    f"labels need {shape}."
                )
            if values.min() < 0 or not np.allclose(values.sum(axis=-1), 1, atol=1e-4):
                raise DataError(
                    f"{name}.build must give observe probabilities as {argument}: none negative, "
                    "and adding up to 1 along the last axis."
                )

    def _summarized(self, data: Labels, posterior: Posterior, model: Any) -> Posterior:
        """Add the class probabilities, unless the chains gathered them."""
        if RESPONSE in posterior.draws:
            posterior = replace(posterior, summaries=_layout_of(model))
        if "proba" in posterior.summaries:
            return posterior
        proba = self._mixtures(data, posterior).proba(data)
        return replace(posterior, summaries=posterior.summaries | {"proba": proba})

    def _make_fit(self, data: Labels, posterior: Posterior, seed: int) -> BayesianLabelFit:
        return BayesianLabelFit(data, self, posterior, seed)

    def _staged(self, data: Labels, posterior: Posterior, seed: int) -> Posterior:
        return staged(self, data, posterior, seed)

    def _sampled(self, data: Labels) -> Labels:
        return for_first_stage(data)

    def _replica(self, data: Labels, observed: Arrays) -> Labels:
        return replace(data, label=unpadded(data, observed[NAME]))

    def _statistics(self, data: Labels) -> dict[str, float]:
        votes, n = vote_counts(data), np.diff(data.item_start)
        found = {"share of the commonest label": votes.sum(axis=0).max() / len(data)}
        if pairs := n @ (n - 1):
            found["agreement within items"] = (votes * (votes - 1)).sum() / pairs
        return found


def _layout_of(model: "pm.Model") -> Arrays:
    """Return the sources and the states' classes, where `observe` was given its own."""
    from bayescal.inference.graph import constant

    return {name: constant(model[name]) for name in (SOURCE, CLASSES) if name in model.named_vars}


def _observed_mixtures(data: Labels, posterior: Posterior, kept: Mask | slice) -> Mixtures:
    """Read the mixtures of some fitted ratings from the draws of what `observe` was given."""
    source, classes = posterior.summaries.get(SOURCE, data.rater), posterior.summaries.get(CLASSES)
    items = np.unique(data.item[kept]) if posterior.draws[SHARES].ndim == 4 else slice(None)
    used, position = np.unique(source[kept], return_inverse=True)

    def at(point: Arrays) -> Mixture:
        return Mixture(point[SHARES][items], point[RESPONSE][used], classes, point.get(REPEAT))

    by_rater = SOURCE not in posterior.summaries or not np.array_equal(source, data.level)
    return Mixtures(posterior, at, position, len(used), by_rater)


def _likely_mixtures(data: Labels, posterior: Posterior, given: Given) -> Mixtures:
    """Let each new rating respond as those most like it were observed to, on average."""
    source, classes = posterior.summaries.get(SOURCE, data.rater), posterior.summaries.get(CLASSES)
    if posterior.draws[SHARES].ndim == 4 or varies(source, data.rater, data.level):
        raise DataError(UNKNOWN_TERMS)
    position, example = distinct(given.rater, given.level)
    by_level = np.array_equal(source, data.level)
    likes = [
        _most_like(data, UNSEEN if by_level else given.rater[n], given.level[n]) for n in example
    ]
    rows = np.repeat(np.arange(len(likes)), [len(like) for like in likes])
    shape = len(example), posterior.draws[RESPONSE].shape[2]
    mean = averager(rows, source[np.concatenate(likes)], shape)

    def at(point: Arrays) -> Mixture:
        response = mean @ point[RESPONSE].reshape(shape[1], -1)
        response = response.reshape(len(example), -1, data.n_classes)
        return Mixture(point[SHARES], response, classes, point.get(REPEAT))

    return Mixtures(posterior, at, position, len(example))


def varies(codes: Codes, *groups: Codes) -> bool:
    """Say whether some codes differ within any combination of groups."""
    return len(distinct(*groups, codes)[1]) > len(distinct(*groups)[1])


def _most_like(data: Labels, rater: int, level: int) -> Codes:
    """Find the ratings by this rater at this level, or else by the rater, at the level, or all."""
    by, at = data.rater == rater, data.level == level
    return np.flatnonzero(next(like for like in (by & at, by, at, ~by) if like.any()))
