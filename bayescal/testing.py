"""The conformance test, which holds a model's tables and any fast engine to its PyMC model."""

import pickle
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import BayescalWarning, DataError
from bayescal.core.types import Arrays, Floats, Seed
from bayescal.core.validation import resolve_seed
from bayescal.crowd.known import settle
from bayescal.data import Labels
from bayescal.inference import BayesianFit, Model, Posterior
from bayescal.inference.diagnostics import rhat_and_ess

__all__ = ["check_model"]

#: The chance that one comparison fails a correct model, over all the numbers in it.
_FALSE_ALARM = 1e-3
_MOST_DIVERGENT_SHARE = 0.01
# A shortcut may interpolate, or average over some of the raters: so far off, in posterior SDs.
_SHORTCUT_ERROR = 0.1
_LOG_ERROR = 1e-3
_REPLICAS = 400


def check_model(model: Model[Any, Any], data: Any, *, seed: Seed = 0, draws: int = 1000) -> None:
    """Check that what a model's fit reports is what its PyMC model says.

    The PyMC model is sampled by NUTS. Its named outputs must be finite and depend on the data,
    and the fit's tables must be their posterior means, also after saving. If the model has a fast
    engine, that must sample the same posterior, and its shortcuts for the outputs, the likelihood
    and the replicas must agree with PyMC's.

    Parameters
    ----------
    model
        Any Bayesian model, such as your subclass of `bayescal.crowd.LabelModel` or
        `bayescal.review.ScoreModel`.
    data : Labels, Scores, DataFrame or path
        Ratings to fit. A few dozen items are enough, and quickest.
    seed : int
        The seed of the fits. A correct model fails at a few seeds in a thousand.
    draws : int
        The draws per chain. More detect smaller faults.

    Raises
    ------
    AssertionError
        With the cause.
    """
    if not isinstance(model, Model):
        raise DataError(f"check_model takes a Bayesian model, such as MyModel(), not {model!r}.")
    data, seed = model._accept(data), resolve_seed(seed)
    with warnings.catch_warnings(action="ignore", category=BayescalWarning):
        with _blaming("it cannot be fitted"):
            plain = model._with(sampler=None).fit(
                data, seed=seed, draws=draws, tune=max(draws // 2, 400)
            )
        _check_outputs(plain)
        if not model._built_in:
            _check_tables(plain, _by_definition(plain))
            with _blaming("leave-one-out or the predictive checks fail"):
                likelihood = next(iter(plain._log_likelihood().data_vars.values()))
                _require(np.isfinite(likelihood).all(), "Its log-likelihood is not finite.")
                plain.check_predictions()
            _check_saving(plain)
            return
        # The engine's last step may renumber arbitrary labels, as it does for its own draws.
        free = _free(plain, plain.posterior)
        fit = _fit_of(model, data, free, seed)
        if not model._obstacle():
            nuts, fit = fit, model.fit(data, seed=seed, draws=2 * draws, chains=4)
            fit.model = plain.model
            _check_same_posterior(fit, nuts, list(free.draws))
        defined = _by_definition(fit)
        _check_tables(fit, defined)
        _check_shortcuts(fit, defined)
        _check_saving(fit)


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise AssertionError(f"The model does not conform, since {what}: {error}") from error


def _limit(comparisons: int) -> float:
    """Return how many standard errors the worst of so many comparisons may be off."""
    return float(-special.ndtri(_FALSE_ALARM / 2 / max(comparisons, 1)))


def _free(fit: BayesianFit, posterior: Posterior) -> Posterior:
    names = [variable.name for variable in fit.model.free_RVs]
    missing = [name for name in names if name not in posterior.draws]
    _require(not missing, f"The draws lack the model's free variables {missing}.")
    names += [name for part in fit.rule.parts if (name := f"{part}_term") in posterior.draws]
    draws = {name: posterior.draws[name] for name in names}
    return replace(posterior, draws=draws, summaries={}, observed={}, stages={})


def _fit_of(rule: Any, data: Any, posterior: Posterior, seed: int, model: Any = None) -> Any:
    rule = rule._given(posterior.structure)
    posterior = rule._completed(data, posterior, model)
    return rule._make_fit(data, rule._staged(data, posterior, seed), seed)


def _by_definition(fit: BayesianFit) -> BayesianFit:
    """Return the fit of the same draws in which PyMC computes everything."""
    from bayescal.inference.graph import dims_of, evaluate

    model, rule, free = fit.model, fit.rule._with(sampler=None), _free(fit, fit.posterior)
    names = [variable.name for variable in model.deterministics]
    columns = (
        zip(*evaluate(model, model.deterministics, free.points()), strict=True) if names else ()
    )
    outputs = {name: free.stacked(iter(rows)) for name, rows in zip(names, columns, strict=True)}
    dims = {name: dims_of(model, name) for name in names if dims_of(model, name)}
    posterior = replace(free, draws=free.draws | outputs, dims=free.dims | dims)
    defined = _fit_of(rule, fit.data, posterior, fit.seed, model)
    defined.model = model
    return defined


def _check_outputs(fit: BayesianFit) -> None:
    from pytensor.graph.traversal import ancestors

    model = fit.model
    _require(model.observed_RVs, "It observes no variable, so its posterior is its prior.")
    informed = set(ancestors([*model.observed_RVs, *model.potentials])) & set(model.free_RVs)
    if "quality" in model.named_vars:
        linked = informed & set(ancestors([model["quality"]]))
        _require(linked, "Its quality shares no variable with what it observes.")
    for name, values in fit.posterior.draws.items():
        _require(np.isfinite(values).all(), f"Some draws of {name} are not finite.")


def _mean_and_error(draws: Floats) -> tuple[Floats, Floats]:
    """Return the mean of each element of ``(chain, draw, ...)`` draws, and its standard error."""
    flat = draws.reshape(*draws.shape[:2], -1).astype(float)
    varies, error = np.ptp(flat, axis=(0, 1)) > 0, np.zeros(flat.shape[2])
    error[varies] = flat.std(axis=(0, 1))[varies] / np.sqrt(rhat_and_ess(flat)[1])
    return flat.mean(axis=(0, 1)), error


def _beyond_chance(first: Arrays, second: Arrays) -> dict[str, float]:
    """Return the variables whose means or spreads differ, and by how many standard errors."""
    gaps = {}
    for name in (name for name in first if first[name].size):
        pair = first[name], second[name]
        _require(pair[0].shape[2:] == pair[1].shape[2:], f"The shapes of {name} differ.")
        centre = np.mean([draws.mean(axis=(0, 1)) for draws in pair], axis=0)
        for moment, values in ("mean", pair), ("spread", [abs(draws - centre) for draws in pair]):
            (a, a_error), (b, b_error) = map(_mean_and_error, values)
            gaps[f"{moment} of {name}"] = abs(a - b) / (np.hypot(a_error, b_error) + 1e-9)
    limit = _limit(sum(gap.size for gap in gaps.values()))
    return {key: round(float(gap.max()), 1) for key, gap in gaps.items() if not gap.max() <= limit}


def _check_same_posterior(gibbs: BayesianFit, nuts: BayesianFit, names: list[str]) -> None:
    divergences, total = nuts.posterior.divergences, np.prod(nuts.posterior.shape)
    _require(
        divergences <= _MOST_DIVERGENT_SHARE * total * nuts.posterior.step,
        f"NUTS diverged {divergences} times, so the fast engine cannot be held to it.",
    )
    first, second = ({n: _free(f, f.posterior).draws[n] for n in names} for f in (gibbs, nuts))
    beyond = _beyond_chance(first, second)
    _require(not beyond, f"The fast engine and NUTS differ, by so many standard errors: {beyond}.")


def _tables(fit: BayesianFit) -> dict[str, pd.DataFrame]:
    return {name: getattr(fit, name) for name in ("proba", "items", "raters") if hasattr(fit, name)}


def _check_tables(fit: BayesianFit, defined: BayesianFit) -> None:
    """Compare the estimates in the tables with the posterior means of the named outputs."""
    chains, length = fit.posterior.shape
    if isinstance(fit.data, Labels):
        # The chains' own averages vary no more than a share of their effective draws does.
        effective = min(chains * length, defined.diagnose().table["min_ess"].min())
        ours, theirs = (settle(f.posterior.summaries["proba"], fit.data) for f in (fit, defined))
        error = np.sqrt((theirs * (1 - theirs) + 1 / effective) / effective)
        gap = np.abs(ours - theirs)
        _require(
            (gap <= _limit(gap.size) * error).all(),
            f"Its class probabilities are up to {gap.max():.3f} from those of its PyMC model.",
        )
    for table, name in ("items", "quality"), ("raters", "harshness"), ("raters", "spread"):
        if name in defined.posterior.summaries:
            _require(name in getattr(fit, table), f"fit.{table} lacks the model's {name}.")
            mean, error = _mean_and_error(defined.posterior.draws[name])
            gap = np.abs(getattr(fit, table)[name].to_numpy() - mean)
            _require(
                (gap <= _limit(gap.size) * error + 1e-9).all(),
                f"fit.{table}[{name!r}] is up to {gap.max():.3g} from the model's posterior mean.",
            )


def _check_shortcuts(fit: BayesianFit, defined: BayesianFit) -> None:
    for name, ours in fit.idata["posterior"].data_vars.items():
        _require(name in defined.posterior.draws, f"The PyMC model has no {name}.")
        theirs = defined.idata["posterior"][str(name)]
        _require(ours.dims == theirs.dims, f"{name} has dims {ours.dims}, not {theirs.dims}.")
        gap, sd = abs(ours - theirs).mean(("chain", "draw")), theirs.std(("chain", "draw"))
        _require((gap <= _SHORTCUT_ERROR * sd + 1e-9).all(), f"Its {name} is not the model's.")
    likelihoods = (next(iter(f._log_likelihood().data_vars.values())) for f in (fit, defined))
    gap = np.abs(np.subtract(*(values.to_numpy() for values in likelihoods))).max()
    _require(gap < _LOG_ERROR, f"Its log-likelihood is up to {gap:.3g} from the model's.")
    rng = np.random.default_rng(fit.seed)
    replicas = (
        {"replicas": np.array(list(f._replicas(_REPLICAS, rng)))[None]} for f in (fit, defined)
    )
    beyond = _beyond_chance(*replicas)
    _require(not beyond, f"Its replicas are not the model's, by so many standard errors: {beyond}.")


def _check_saving(fit: BayesianFit) -> None:
    from bayescal.storage import load

    with _blaming("its fit cannot be saved"), tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder, "fit.nc"))
        loaded = pickle.loads(pickle.dumps(load(path)))
    for name, table in _tables(fit).items():
        _require(table.equals(getattr(loaded, name)), f"Saving changes fit.{name}.")
