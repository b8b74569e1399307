"""Simulation-based calibration: whether a sampler gives the posterior that its model implies."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import listed
from bayescal.inference import Diagnosis, Model
from bayescal.inference.rules import check_options
from bayescal.risk import execution
from bayescal.risk.execution import catching

#: The chance that a correct sampler fails, over all the quantities together.
_FALSE_ALARM = 1e-3
_LEAST_TRIALS = 20
_SHORT_RUN = {"draws": 300, "chains": 2}
_FAULTS = {
    ("shift", True): "too low",
    ("shift", False): "too high",
    ("spread", True): "too narrow",
    ("spread", False): "too wide",
}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Diagnosis):
    """The outcome of `sbc`.

    Attributes
    ----------
    ok : bool
        Whether the ranks of every quantity are uniform, as far as so many trials can tell.
    table : pandas.DataFrame
        By quantity: the ``shift`` and the ``spread`` of its ranks, each in standard errors from
        what uniform ranks give; the ``coverage`` of its 90% intervals; and ``ok``.
    explanation : str
        In plain words, what is wrong.
    ranks : pandas.DataFrame
        By trial and quantity, the share of the posterior that lay below the true value.
    """

    ranks: pd.DataFrame


def sbc(
    rule: Model[Any, Any],
    data: Any,
    *,
    trials: int = 200,
    seed: Seed = None,
    options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
) -> Calibration:
    """Check a model's sampler by simulation-based calibration, on the design of some data.

    Each trial draws parameters from the prior of the PyMC model, simulates ratings of the same
    items by the same raters, and fits them. If the sampler is right, the rank of each true value
    among the posterior's draws is uniform. Of a variable with several elements, the first and the
    mean are ranked.

    Parameters
    ----------
    rule
        Any Bayesian model, your own included.
    data : Labels, Scores, DataFrame or path
        Gives who rated what, and the units of any priors. A small design is quickest.
    trials : int
        The number of simulated data sets.
    seed : int, optional
        The same seed gives the same result.
    options : mapping, optional
        For each fit: ``engine``, ``draws``, ``tune`` and ``chains``. The default is two chains of
        300 draws.
    executor, progressbar
        As in `compare`.

    Returns
    -------
    result
        With ``ok``, a ``table`` by quantity, a plain ``explanation``, and the ``ranks``, which
        `bayescal.plots.sbc_ranks` shows.

    References
    ----------
    Talts, Betancourt, Simpson, Vehtari and Gelman (2018), Validating Bayesian inference algorithms
    with simulation-based calibration.
    """
    from bayescal.inference.graph import from_prior

    if not isinstance(rule, Model):
        raise DataError(f"sbc takes a Bayesian model, which has a prior to draw from: {rule!r}.")
    trials, seed = whole_number("trials", trials, least=_LEAST_TRIALS), resolve_seed(seed)
    data, options = rule._accept(data), _SHORT_RUN | check_options(options)
    rule = rule._given(rule.structure(data))
    model = rule._checked_build(data)
    truths = from_prior(model, [*model.unobserved_RVs, *model.observed_RVs], trials, seed)
    observed = {variable.name: truths.pop(variable.name) for variable in model.observed_RVs}
    job = _Trials(_refitter(rule, data, model, options), truths, observed, seed)
    ranks = pd.DataFrame(execution.run(job, trials, executor, progressbar)).dropna(axis=1)
    return _judge(ranks.rename_axis(index="trial", columns="quantity"))


type Refit = Callable[[Arrays, int], Arrays]


def _refitter(rule: Model[Any, Any], data: Any, model: Any, options: dict[str, Any]) -> Refit:
    """Return ``refit(observed, seed)``, which gives the posterior's draws."""
    from bayescal.inference.nuts import resampler

    sampler, sampling = rule._plan(data, 0, **options)
    # NUTS would compile anew in each fit. A rule with a fit of its own must be taken as it is.
    if not sampler and type(rule).fit is Model.fit:
        return resampler(model, sampling, rule._nuts_start(data))
    replica = rule._replicator(data, model)
    return lambda observed, seed: rule.fit(replica(observed), seed=seed, **options).posterior.draws


@dataclass(frozen=True)
class _Trials:
    refit: Refit
    truths: Arrays
    observed: Arrays
    seed: int

    def __call__(self, trial: int) -> dict[str, float]:
        rng = np.random.default_rng([self.seed, trial])
        with catching():
            observed = {name: values[trial] for name, values in self.observed.items()}
            draws = self.refit(observed, int(rng.integers(2**31)))
        ranks = {}
        for name in (name for name in self.truths if name in draws and draws[name].size):
            truths = self.truths[name].reshape(len(self.truths[name]), -1)
            flat = draws[name].reshape(-1, truths.shape[1])
            quantities = {name: (truths[:, 0], flat[:, 0])}
            if truths.shape[1] > 1:
                means = truths.mean(axis=1), flat.mean(axis=1)
                quantities = {f"first of {name}": quantities[name], f"mean of {name}": means}
            for quantity, (truth, found) in quantities.items():
                # What the model fixes, such as the mean of shares, varies only by rounding.
                if np.ptp(truth) > 1e-9 * max(np.abs(truth).max(), np.abs(truths).max()):
                    ranks[quantity] = _rank(found.dtype.type(truth[trial]), found, rng)
        return ranks


def _rank(truth: float, draws: np.ndarray, rng: np.random.Generator) -> float:
    """Return a rank from 0 to 1, which chance makes continuous even among ties."""
    below = (draws < truth).sum() + rng.random() * ((draws == truth).sum() + 1)
    return float(below / (len(draws) + 1))


def _judge(ranks: pd.DataFrame) -> Calibration:
    """Test the first two Legendre moments, which catch a posterior's place and its width."""
    centred, root = 2 * ranks - 1, np.sqrt(len(ranks))
    z = pd.DataFrame(
        {
            "shift": np.sqrt(3) * centred.mean() * root,
            "spread": np.sqrt(5) * (1.5 * centred**2 - 0.5).mean() * root,
        }
    )
    limit = -special.ndtri(_FALSE_ALARM / 2 / max(z.size, 1))
    table = z.assign(coverage=(centred.abs() <= 0.9).mean(), ok=(z.abs() <= limit).all(axis=1))
    if table["ok"].all():
        explanation = (
            f"The sampler is calibrated, as far as {len(ranks):,} trials show: the ranks of all "
            f"{len(table)} quantities are within {limit:.1f} standard errors of uniform."
        )
        return Calibration(True, table, explanation, ranks)
    sentences = ["The sampler is not calibrated."]
    for (moment, above), fault in _FAULTS.items():
        if len(names := z.index[z[moment] * (1 if above else -1) > limit]):
            sentences.append(f"The posterior is {fault} for {listed(names)}.")
    sentences.append(
        "Either it samples another model, or its chains mix too slowly: options={'draws': 3000} "
        "tells which."
    )
    return Calibration(False, table, " ".join(sentences), ranks)
