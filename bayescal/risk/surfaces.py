"""Risk over a grid of parameters."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.inference.rules import Rule
from bayescal.risk import exact_risk
from bayescal.risk.losses import Loss
from bayescal.risk.study import (
    Rules,
    changed_fields,
    check_scenario,
    named_rules,
    run_study,
    varied,
)
from bayescal.simulate import Crowd
from bayescal.simulate.crowd import is_ordered
from bayescal.simulate.options import class_names, number

if TYPE_CHECKING:
    import xarray as xr

_EXACT_STEPS, _SIMULATED_STEPS = 100, 10


def surface(
    rules: Rules,
    scenario: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    method: str = "auto",
    trials: int = 100,
    seed: Seed = None,
    loss: str | Loss | None = None,
    k: int | None = None,
    executor: Executor | None = None,
    progressbar: bool | None = None,
) -> "xr.Dataset":
    """Compute each rule's risk at every point of a grid of the scenario's parameters.

    Parameters
    ----------
    rules, scenario
        As for `compare`. The scenario supplies the parameters that the grid leaves alone.
    grid : dict, optional
        Values by parameter: a field of the scenario, such as ``"items"``, or a field and a level,
        such as ``"accuracy_low"``. For a crowd of two levels the default is both accuracies, from
        chance to 1.
    method : {"auto", "exact", "simulate"}
        ``"auto"`` is exact if `exact` serves every rule at every point.
    trials, seed, loss, k, executor, progressbar
        As for `compare`, with one loss. Every point has the same seeds, which smooths the surface.

    Returns
    -------
    xarray.Dataset
        ``risk``, ``se``, ``regret``, ``regret_se`` and ``failed`` by rule and grid, and the
        ``oracle``'s risk by grid. For the design of `exact` there is also ``limit``, the risk with
        ever more items, for the rules it serves. Points at which accuracy would fall with
        expertise are left empty, unless it does so in the scenario itself.

    Examples
    --------
    >>> import bayescal as bc
    >>> crowd = bc.simulate.Crowd(100, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.8})
    >>> risks = surface({"mle": bc.crowd.ExactMLE()}, crowd)
    >>> print(f"{(risks.limit - risks.oracle).max():.2f}")
    0.10
    """
    import xarray as xr

    check_scenario(scenario)
    rules = named_rules(rules)
    if isinstance(loss, list | tuple):
        raise DataError("A surface has one loss, not a list of them.")
    other_loss = None if loss in (None, "error") and k is None else "the loss is not 'error'"
    if grid is None:
        is_exact = exact_risk.use_exact(method, rules, [scenario], other_loss)
        grid = _triangle(scenario, _EXACT_STEPS if is_exact else _SIMULATED_STEPS)
    axes = _axes(grid)
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    kept = np.flatnonzero([_keeps_order(scenario, point) for point in points])
    if not len(kept):
        raise DataError("Accuracy falls with expertise at every point of the grid.")
    scenarios = [varied(scenario, points[point]) for point in kept]

    attrs: dict[str, Any]
    if exact_risk.use_exact(method, rules, scenarios, other_loss):
        columns, attrs = _summed(rules, scenarios), {"method": "exact"}
    else:
        results = run_study(
            rules,
            lambda point, rng: scenarios[point],
            points=len(scenarios),
            trials=trials,
            seed=seed,
            loss=loss,
            k=k,
            executor=executor,
            progressbar=progressbar,
        )
        columns = {name: values[:, 1:, 0].T for name, values in results.columns.items()}
        columns["oracle"] = results.columns["risk"][:, 0, 0]
        attrs = {"method": "simulate", "loss": results.losses[0], "seed": results.seed}
        if results.failures:
            attrs["failures"] = [f | {"point": points[kept[f["point"]]]} for f in results.failures]
    if not other_loss and not any(map(exact_risk.design_obstacle, scenarios)):
        columns["limit"] = _limits(rules, scenarios)

    def on_grid(values: np.ndarray) -> tuple[list[str], np.ndarray]:
        lead = values.shape[:-1]
        full = np.full((*lead, len(points)), np.nan if values.dtype.kind == "f" else 0)
        full[..., kept] = values
        return ["rule"] * len(lead) + list(axes), full.reshape(*lead, *map(len, axes.values()))

    coords = {"rule": list(rules)} | axes
    coords = {name: pd.Index(values, tupleize_cols=False) for name, values in coords.items()}
    return xr.Dataset({name: on_grid(values) for name, values in columns.items()}, coords, attrs)


def _triangle(scenario: Any, steps: int) -> dict[str, np.ndarray]:
    if not isinstance(scenario, Crowd) or len(scenario.raters) != 2:
        raise DataError("Give a grid, such as {'items': [30, 100, 300]}, for this scenario.")
    values = np.linspace(1 / len(class_names(scenario.classes)), 1, steps + 1).round(12)
    return {f"accuracy_{level}": values for level in scenario.raters}


def _axes(grid: Any) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise DataError("grid must be a dict of values by parameter, such as {'items': [30, 100]}.")
    axes = {}
    for name, values in grid.items():
        axes[name] = [] if isinstance(values, str) or not np.iterable(values) else list(values)
        if not axes[name]:
            raise DataError(f"grid[{name!r}] must list one or more values, not {values!r}.")
    return axes


def _keeps_order(scenario: Any, point: dict[str, Any]) -> bool:
    if not isinstance(scenario, Crowd) or not is_ordered(scenario.accuracy):
        return True
    accuracy = changed_fields(scenario, point).get("accuracy")
    if not isinstance(accuracy, Mapping):
        return True
    return is_ordered({v: number("accuracy", accuracy.get(v), 0, 1) for v in scenario.raters})


def _summed(rules: dict[Any, Rule], scenarios: list[Crowd]) -> dict[str, np.ndarray]:
    low, high = exact_risk.accuracies(scenarios)
    sizes = np.array([scenario.items for scenario in scenarios])
    risk = np.empty((len(rules), len(scenarios)))
    for size in np.unique(sizes):
        at = np.flatnonzero(sizes == size)
        for row, rule in enumerate(rules.values()):
            risk[row, at] = exact_risk.rule_risk(rule, scenarios[at[0]], low[at], high[at])
    oracle = exact_risk.oracle_risk(low, high)
    return exact_risk.without_error(risk, oracle) | {"oracle": oracle}


def _limits(rules: dict[Any, Rule], scenarios: list[Crowd]) -> np.ndarray:
    limits = np.full((len(rules), len(scenarios)), np.nan)
    low, high = exact_risk.accuracies(scenarios)
    for row, rule in enumerate(rules.values()):
        if exact_risk.is_known(rule, scenarios[0]):
            limits[row] = exact_risk.limit_risk(rule, scenarios[0], low, high)
    return limits
