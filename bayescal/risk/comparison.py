"""Compare rules on one scenario, by simulation."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import pandas as pd

from bayescal.core.types import Seed
from bayescal.risk.losses import LossOption
from bayescal.risk.study import Rules, check_scenario, named_rules, run_study


def compare(
    rules: Rules,
    scenario: Any,
    *,
    trials: int = 100,
    seed: Seed = None,
    loss: LossOption = None,
    k: int | None = None,
    oracle: bool = False,
    options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Estimate each rule's risk, and its regret against the oracle, on the same simulated data.

    Parameters
    ----------
    rules : dict or list
        Rules by name; in a list they are named by class. A rule is anything whose
        ``fit(data, *, seed=None)`` returns something with ``.labels`` or ``.quality``.
    scenario : simulate.Crowd or simulate.Panel
        Or anything else whose ``sample(seed=)`` returns data and a truth. There is a regret if
        the truth has an ``.oracle``.
    trials : int
        The number of simulated data sets.
    seed : int, optional
        The same seed gives the same result with any executor and number of workers.
    loss : str, callable or list of them, optional
        For labels: ``"error"``, the share of wrong answers; ``"log_loss"``; and ``"brier"``. For
        scores: ``"ranking"``, the share of pairs in the wrong order; ``"top_k"``, the share of the
        k highest qualities that are not truly among the best k; ``"rmse"``; and ``"coverage"``,
        the share of true qualities inside their intervals. Or a function of ``(fit, truth)``.
    k : int, optional
        The number selected. It makes ``"top_k"`` the default loss.
    oracle : bool
        Add a first row for the oracle.
    options : mapping, optional
        For the rules that sample: ``engine``, ``draws``, ``tune``, ``chains`` and ``nuts``. A
        ``ci_prob`` goes to the built-in estimators too.
    executor : concurrent.futures.Executor, optional
        Where to run the trials. By default a short study runs in this process, and a long one on
        all cores.
    progressbar : bool, optional
        By default a bar appears once the study has run for two seconds.

    Returns
    -------
    pandas.DataFrame
        By rule, or by loss and rule for a list of losses: ``risk`` and its standard error ``se``;
        ``regret``, the mean excess over the oracle's loss in the same trial, and ``regret_se``;
        and ``failed``, the number of trials that raised an error and are left out.
        ``attrs["failures"]`` has their seeds and tracebacks.

    Examples
    --------
    >>> import bayescal as bc
    >>> crowd = bc.simulate.Crowd(1000, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.8})
    >>> table = compare({"mle": bc.crowd.ExactMLE()}, crowd, seed=0)
    >>> print(f"{table.loc['mle', 'risk']:.2f}")
    0.20
    """
    check_scenario(scenario)
    results = run_study(
        named_rules(rules, beside_oracle=oracle),
        lambda point, rng: scenario,
        trials=trials,
        seed=seed,
        loss=loss,
        k=k,
        executor=executor,
        progressbar=progressbar,
        options=options,
        oracle=oracle,
    )
    return results.table(oracle=oracle, by_loss=isinstance(loss, list | tuple))
