"""Risk averaged over a prior."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.inference.rules import Rule
from bayescal.risk import exact_risk
from bayescal.risk.losses import LossOption
from bayescal.risk.overruling import unit_nodes
from bayescal.risk.study import Results, Rules, check_scenario, named_rules, run_study, varied
from bayescal.simulate import Crowd
from bayescal.simulate.options import class_names

type ParameterPrior = Mapping[str, Any] | Callable[[np.random.Generator], Mapping[str, Any]]

_NODES = 64


def bayes_risk(
    rules: Rules,
    scenario: Any,
    prior: ParameterPrior | None = None,
    *,
    method: str = "auto",
    trials: int = 1000,
    seed: Seed = None,
    loss: LossOption = None,
    k: int | None = None,
    oracle: bool = False,
    executor: Executor | None = None,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Average each rule's risk and regret over a prior on the scenario's parameters.

    Parameters
    ----------
    rules, scenario
        As for `compare`. The scenario supplies the parameters that the prior leaves alone.
    prior : dict or callable, optional
        Frozen SciPy distributions by parameter, named as for `surface`; or a function that takes
        a NumPy generator and returns one draw, as a dict of values by parameter. For a crowd the
        default is uniform on the accuracies that are above chance and rise with expertise.
    method : {"auto", "exact", "simulate"}
        ``"auto"`` integrates numerically under the default prior if `exact` serves every rule.
        Otherwise each trial draws its own parameters, and its oracle knows them.
    trials, seed, loss, k, oracle, executor, progressbar
        As for `compare`.

    Returns
    -------
    pandas.DataFrame
        As from `compare`. Standard errors are 0 where nothing was simulated.

    Examples
    --------
    >>> import bayescal as bc
    >>> crowd = bc.simulate.Crowd(100, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.8})
    >>> bayes_risk([bc.crowd.ExactMLE(), bc.crowd.Expertise()], crowd)["regret"].round(3).tolist()
    [0.012, 0.008]
    """
    check_scenario(scenario)
    rules = named_rules(rules, beside_oracle=oracle)
    draw = _sampler(prior, scenario)
    obstacles = (
        None if prior is None else "the prior is not the default one",
        None if loss in (None, "error") and k is None else "the loss is not 'error'",
    )
    if exact_risk.use_exact(method, rules, [scenario], *obstacles):
        return _integrated(rules, scenario).table(oracle=oracle, by_loss=False)
    results = run_study(
        rules,
        lambda point, rng: varied(scenario, draw(rng)),
        trials=trials,
        seed=seed,
        loss=loss,
        k=k,
        executor=executor,
        progressbar=progressbar,
    )
    return results.table(oracle=oracle, by_loss=isinstance(loss, list | tuple))


def _sampler(prior: Any, scenario: Any) -> Callable[[np.random.Generator], Mapping[str, Any]]:
    if prior is None and isinstance(scenario, Crowd):
        return partial(_ordered_accuracies, scenario)
    if callable(prior) and not hasattr(prior, "rvs"):
        return prior
    if isinstance(prior, Mapping) and all(hasattr(law, "rvs") for law in prior.values()):
        return lambda rng: {name: law.rvs(random_state=rng) for name, law in prior.items()}
    raise DataError(
        "prior must be a dict of SciPy distributions by parameter, or a function from a generator "
        "to a dict of values by parameter. Only a Crowd has a default."
    )


def _ordered_accuracies(crowd: Crowd, rng: np.random.Generator) -> dict[str, Any]:
    values = np.sort(rng.uniform(1 / len(class_names(crowd.classes)), 1, len(crowd.raters)))
    return {"accuracy": dict(zip(crowd.raters, values.tolist(), strict=True))}


def _integrated(rules: dict[Any, Rule], design: Crowd) -> Results:
    """Integrate over the triangle, cut in two where the oracle changes its choice."""
    nodes, weights = unit_nodes(_NODES)
    expert = (1 + nodes[:, None]) / 2
    cut = expit(logit(expert) / 2)
    low = np.hstack([0.5 + (cut - 0.5) * nodes, cut + (expert - cut) * nodes]).ravel()
    high = np.repeat(expert, 2 * _NODES)
    area = weights[:, None] * np.hstack([(cut - 0.5) * weights, (expert - cut) * weights])
    risks = [exact_risk.oracle_risk(low, high)]
    risks += [exact_risk.rule_risk(rule, design, low, high) for rule in rules.values()]
    risk = np.average(risks, axis=1, weights=area.ravel())
    columns = exact_risk.without_error(risk[None, :, None], risk[0])
    return Results(list(rules), ["error"], columns, failures=[], seed=None)
