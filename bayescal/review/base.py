"""The base of the Bayesian score models, and what it makes of a user's own PyMC model.

Leave-one-out can compare two models only if they give the same kind of number. So on a discrete
scale every model gives the probability of a score's bin, and on a continuous one a density.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Model, Posterior
from bayescal.inference.nuts import labelled
from bayescal.review.scale import bin_of, is_discrete, midpoints

if TYPE_CHECKING:
    import pymc as pm

    from bayescal.review.fit import BayesianScoreFit

#: By name, the dims that make a variable an output. All are in the units of the scores. What a
#: user's own model names ``score_noise``, a built-in one names ``noise``, as the table does.
OUTPUTS = {
    "quality": ("item",),
    "harshness": ("rater",),
    "spread": ("rater",),
    "noise": ("level",),
    "score_noise": ("level",),
    "variance": ("variance_source",),
    "curves": ("rater", "curve_point"),
}
PARTS = {"quality": ("item",), "harshness": ("rater",), "noise": ("rating",)}
#: Equally likely items, in SDs from the average one, at which raters' curves are read.
CURVE_POINTS = special.ndtri((np.arange(21) + 0.5) / 21)
CURVE_POINTS /= CURVE_POINTS.std()
COORDS = {"variance_source": ["items", "raters", "noise"], "curve_point": CURVE_POINTS}
_LEAST_LOG = np.log(np.finfo(float).tiny)


class Forecast(NamedTuple):
    """What draws say of some scores, by draw and score.

    Attributes
    ----------
    chance : numpy.ndarray
        That of the score, mistakes included. Its inverse is the weight for leaving the score out.
    below, above : numpy.ndarray
        The chances that a careful score would be no higher, and no lower.
    expected : numpy.ndarray
        The score that its rater is expected to give.
    quality : numpy.ndarray
        That of its item.
    """

    chance: Floats
    below: Floats
    above: Floats
    expected: Floats
    quality: Floats


def summarize(described: Iterable[Arrays]) -> Arrays:
    """Stack the outputs of some draws, but keep only the mean of the bulky curves."""
    rows, curves = [], np.zeros(())
    for outputs in described:
        curves = curves + outputs.get("curves", 0.0)
        rows.append({name: values for name, values in outputs.items() if name != "curves"})
    summaries = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if "score_noise" in summaries:
        summaries["noise"] = summaries.pop("score_noise")
    if curves.ndim:
        summaries |= {
            "curves": curves / len(rows),
            "curve_quality": curves.mean(axis=0) / len(rows),
        }
    return summaries


@dataclass(frozen=True, kw_only=True)
class ScoreModel(Model[Scores, "BayesianScoreFit"]):
    """A Bayesian model of scores. Subclass it, and write a `build` that observes ``data.score``.

    ``fit`` samples the PyMC model by NUTS. The tables come from the variables below, in the units
    of the scores. Only the first is required, and a table leaves out what the model does.

    - ``quality`` (item): the score expected from a random rater.
    - ``harshness`` (rater): how far below a random rater this one scores the same items. Where
      low is best, the fit turns its sign, so that a harsh rater's is still positive.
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
        from bayescal.review.estimators import as_scores

        scores = as_scores(data)
        # A replica keeps the structure of the real scores, and may well be all one option.
        if "_pinned" not in vars(self) and not np.ptp(scores.score):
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

    def _summarized(self, data: Scores, posterior: Posterior, model: Any) -> Posterior:
        """Summarise the outputs that a user's own `build` names."""
        dims, sizes = dict(posterior.dims), {"item": data.n_items, "rater": data.n_raters}
        for name in "quality", "harshness":  # their length says enough, if their dims are unnamed
            (dim,) = OUTPUTS[name]
            unnamed = name in dims and not model.named_vars_to_dims.get(name)
            if unnamed and posterior.draws[name].shape[2:] == (sizes[dim],):
                dims[name] = (dim,)
        named = [name for name in OUTPUTS if name != "quality" and dims.get(name) == OUTPUTS[name]]
        if "noise" in named and not _is_built_in(model["noise"]):
            named.remove("noise")
        summaries = summarize({name: point[name] for name in named} for point in posterior.points())
        summaries["quality"] = posterior.pooled("quality")
        if "harshness" in named and not _is_built_in(model["harshness"]):
            summaries["harshness"] *= data.sign
        bulky = {"curves"}.intersection(named)
        draws = {name: values for name, values in posterior.draws.items() if name not in bulky}
        return replace(posterior, draws=draws, dims=dims, summaries=summaries)

    def _staged(self, data: Scores, posterior: Posterior, seed: int) -> Posterior:
        from bayescal.review.fit import gold_stages

        return replace(posterior, stages=gold_stages(data, posterior.summaries["quality"], seed))

    def _make_fit(self, data: Scores, posterior: Posterior, seed: int) -> "BayesianScoreFit":
        from bayescal.review.fit import BayesianScoreFit

        return BayesianScoreFit(data, self, posterior, seed)

    def _twins(self, data: Scores) -> Codes:
        """Number the items alike where the model cannot tell them apart."""
        return np.arange(data.n_items)

    def _tracks(self, data: Scores) -> Codes:
        """Number the items alike where no difference between them is taken out of quality."""
        return np.zeros(data.n_items, np.int64)

    def _log_likelihoods(self, data: Scores, draws: Iterable[Arrays]) -> Iterator[Floats]:
        """Yield each score's log-likelihood under each draw: of its bin, on a discrete scale.

        Only a built-in `build` has this and `_replicas`; `ObservedScores` serves the others.
        """
        raise NotImplementedError

    def _replicas(
        self, data: Scores, draws: Iterable[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Yield the scores simulated anew under each draw, not yet rounded to the scale."""
        raise NotImplementedError

    def _forecasts(
        self, data: Scores, posterior: Posterior, rows: Codes, most: int
    ) -> Forecast | None:
        """Return what at `most` so many draws say of some scores, if the model can tell."""
        return None

    def _replica(self, data: Scores, observed: Arrays) -> Scores:
        return replace(data, score=observed["score"])

    def _replicator(self, data: Scores, model: "pm.Model") -> Callable[[Arrays], Scores]:
        if self._built_in:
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


def _is_built_in(variable: Any) -> bool:
    return getattr(variable.tag, "is_output", False)


class ObservedScores:
    """The observed variable that holds the scores: as they are, or on a scale of the model's own.

    Attributes
    ----------
    name : str
        The variable's name.
    """

    def __init__(self, data: Scores, observed: Arrays) -> None:
        self.data = data
        self._seen, first, which = np.unique(data.score, return_index=True, return_inverse=True)
        for self.name, values in observed.items():
            if values.shape == data.score.shape and np.allclose(values[first][which], values):
                self._values, self._knots = values, values[first].astype(float)
                if (np.diff(self._knots) > 0).all() or (np.diff(self._knots) < 0).all():
                    return
        raise DataError(
            "This needs a variable that observes data.score, or a monotone function of it, with "
            "one value for each rating. Use PyMC's own functions on fit.model and fit.idata."
        )

    def to_scores(self, values: Floats) -> Floats:
        """Put values of the variable in the units of the scores."""
        return _through(values, self._knots, self._seen)

    def log_likelihoods(self, model: "pm.Model", draws: Iterator[Arrays]) -> Iterator[Floats]:
        """Yield each score's log-likelihood under each draw."""
        import pymc as pm

        from bayescal.inference.graph import evaluate

        data, variable = self.data, model[self.name]
        option = bin_of(data.options, data.score)
        log_p = pm.logp(variable, self._values, warn_rvs=False)
        if self._has_bins(model):
            widths = np.gradient(data.options)[option]
            log_p -= 0.0 if is_discrete(data) else np.log(widths)
        elif is_discrete(data):
            log_p = self._log_mass(variable, option)
        else:
            slope = np.abs(np.gradient(self._knots, self._seen))
            log_p += np.log(slope[np.searchsorted(self._seen, data.score)])
        return (values for (values,) in evaluate(model, [log_p], draws))

    def _has_bins(self, model: "pm.Model") -> bool:
        """Say whether the variable gives probabilities, which unlike densities move in steps."""
        import pymc as pm

        from bayescal.inference.graph import at_start

        variable = model[self.name]
        if np.dtype(variable.dtype).kind != "f":
            return True
        nudged = self._values + np.abs(np.diff(self._knots)).min() / 4
        here, near = at_start(
            model, [pm.logp(variable, at, warn_rvs=False) for at in (self._values, nudged)]
        )
        return bool(((near == here) | ~np.isfinite(near)).all())

    def _log_mass(self, variable: Any, option: np.ndarray) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        edges = _through(midpoints(self.data.options), self._seen, self._knots)
        if edges[0] > _through(self.data.options[-1], self._seen, self._knots):  # a falling scale
            edges, option = edges[::-1], len(edges) - option
        try:
            below, up_to = (
                pm.logcdf(variable, edges[edge.clip(0, len(edges) - 1)], warn_rvs=False)
                for edge in (option - 1, option)
            )
        except NotImplementedError as error:
            raise DataError(
                f"The scale is discrete, and {self.name!r} gives a density, which cannot be "
                "compared with other models' probabilities of each option. Give its distribution "
                "a logcdf, or use pm.compute_log_likelihood and compare it with densities alone."
            ) from error
        below = pt.where(option == 0, -np.inf, below)
        up_to = pt.where(option == len(edges), 0.0, up_to)
        return pt.maximum(up_to + pt.log1mexp(pt.minimum(below - up_to, 0)), _LEAST_LOG)


def _through(values: Any, knots: Floats, heights: Floats) -> Floats:
    """Follow the straight lines through some points, beyond the outermost too."""
    from scipy.interpolate import make_interp_spline

    order = np.argsort(knots)
    return make_interp_spline(knots[order], heights[order], k=1)(values)
