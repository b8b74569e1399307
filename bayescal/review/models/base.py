"""The base of the Bayesian score models."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.data import Scores
from bayescal.inference import Model, Posterior
from bayescal.inference.nuts import labelled
from bayescal.review.estimators.plain import as_scores
from bayescal.review.models.observed import ObservedScores
from bayescal.review.models.outputs import OUTPUTS, summarize
from bayescal.review.results.bayesian import BayesianScoreFit

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class ScoreModel(Model[Scores, BayesianScoreFit]):
    """A Bayesian model of scores. Subclass it, and write a `build` that observes ``data.score``.

    ``fit`` samples the PyMC model by NUTS. The tables come from the variables below, in the units
    of the scores. Only the first is required, and a table leaves out what the model does.

    - ``quality`` (item): the score expected from a random rater.
    - ``harshness`` (rater): how far below a random rater this one scores the same items. Where
      low is best, the table of raters turns its sign, so that a harsh rater's is still positive.
    - ``spread`` (rater): how far apart they score good and bad items, where 1 is typical.
    - ``score_noise`` (level): the SD of a score about what its rater is expected to give.

    Parameters
    ----------
    priors : mapping, optional
        Replacements for the class's `default_priors`, which `build` reads by `add_prior`.

    Examples
    --------
    >>> import bayescal as bc, pymc as pm
    >>> class Plain(bc.review.ScoreModel):
    ...     def build(self, data):
    ...         with pm.Model(coords=data.coords) as model:
    ...             quality = pm.Normal("quality", 5, 2, dims="item")
    ...             pm.Normal("score", quality[data.item], 1, observed=data.score, dims="rating")
    ...         return model
    """

    def _accept(self, data: Any) -> Scores:
        scores = as_scores(data)
        if not np.ptp(basis(scores).score):
            raise DataError(
                f"Every score is {scores.to_frame()['score'].iloc[0]}, so nothing tells the items "
                "or the raters apart."
            )
        return scores

    def _check_outputs(self, data: Scores, model: "pm.Model") -> None:
        from bayescal.inference.graph import at_start

        name = type(self).__name__
        quality = model.named_vars.get("quality")
        if quality is None or at_start(model, [quality])[0].shape != (data.n_items,):
            raise DataError(
                f"{name}.build must define a variable named 'quality', with dims='item': the "
                "score expected from a random rater."
            )
        if (items := model.coords.get("item")) is not None and list(items) != list(data.items):
            raise DataError(f"{name}.build must have its items in the order of data.items.")

    def _summarized(self, data: Scores, posterior: Posterior, model: "pm.Model") -> Posterior:
        dims, sizes = dict(posterior.dims), {"item": data.n_items, "rater": data.n_raters}
        for name in "quality", "harshness":  # their length says enough, if their dims are unnamed
            (dim,) = OUTPUTS[name]
            unnamed = name in dims and not model.named_vars_to_dims.get(name)
            if unnamed and posterior.draws[name].shape[2:] == (sizes[dim],):
                dims[name] = (dim,)
        named = [name for name in OUTPUTS if name != "quality" and dims.get(name) == OUTPUTS[name]]
        summaries = summarize({name: point[name] for name in named} for point in posterior.points())
        summaries["quality"] = posterior.pooled("quality")
        bulky = {"curves"}.intersection(named)
        draws = {name: values for name, values in posterior.draws.items() if name not in bulky}
        return replace(posterior, draws=draws, dims=dims, summaries=summaries)

    def _make_fit(self, data: Scores, posterior: Posterior, seed: int) -> BayesianScoreFit:
        return BayesianScoreFit(data, self, posterior, seed)

    def _replica(self, data: Scores, observed: Arrays) -> Scores:
        same = {field.name: getattr(data, field.name) for field in fields(Scores)}
        same["score"] = observed["score"]
        return _Replica(**same, original=basis(data))

    def _replicator(self, data: Scores, model: "pm.Model") -> Callable[[Arrays], Scores]:
        if self._engine:
            return super()._replicator(data, model)
        scores = ObservedScores(data, labelled(Posterior(draws={}), model, data).observed)
        return lambda drawn: self._replica(data, {"score": scores.to_scores(drawn[scores.name])})

    def _statistics(self, data: Scores) -> dict[str, float]:
        score, n = data.score, np.diff(data.item_start)
        found: dict[str, float] = {"mean score": score.mean(), "SD of the scores": score.std()}
        found |= {"lowest score": score.min(), "highest score": score.max()}
        if repeats := len(data) - data.n_items:
            squares = score @ score - (np.bincount(data.item, score) ** 2 / n).sum()
            found["SD within items"] = np.sqrt(max(float(squares), 0) / repeats)
        return found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Replica(Scores):
    original: Scores


def basis(data: Scores) -> Scores:
    """Return the scores that set the units of the priors: for a replica, the real ones."""
    return data.original if isinstance(data, _Replica) else data
