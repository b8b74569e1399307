"""A simulation study: its scenarios, its trials, and their summary."""

import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import listed, quoted
from bayescal.inference import Model
from bayescal.inference.rules import Estimator, Rule, check_options
from bayescal.risk import execution
from bayescal.risk.execution import catching
from bayescal.risk.losses import Loss, LossOption, resolve_losses

type Rules = Mapping[Any, Rule] | Iterable[Rule]
#: Gives a trial its scenario, from the number of a grid point and the trial's own generator.
type Scenarios = Callable[[int, np.random.Generator], Any]

ORACLE = "oracle"


def named_rules(rules: Rules, *, beside_oracle: bool = False) -> dict[Any, Rule]:
    """Check the rules, and name by class those that come in a list."""
    if not isinstance(rules, Mapping):
        given = list(rules) if isinstance(rules, Iterable) else [rules]
        rules = {type(rule).__name__: rule for rule in given}
        if len(rules) < len(given):
            raise DataError("Two rules are of one class: pass a dict that names each rule.")
    if not rules:
        raise DataError("There are no rules to compare.")
    for name, rule in rules.items():
        if isinstance(rule, type):
            raise DataError(f"Pass the rule {rule.__name__}(), not the class {rule.__name__}.")
        if not callable(getattr(rule, "fit", None)):
            raise DataError(f"The rule {quoted(name)} has no method fit(data, *, seed=None).")
    if beside_oracle and ORACLE in rules:
        raise DataError(f"oracle=True adds a row named {ORACLE!r}, but a rule has that name.")
    return dict(rules)


def check_scenario(scenario: Any) -> None:
    """Refuse what cannot be sampled."""
    if isinstance(scenario, type) or not callable(getattr(scenario, "sample", None)):
        raise DataError(
            "scenario must be a simulate.Crowd or simulate.Panel, or have their method "
            f"sample(seed=), not {quoted(scenario)}."
        )


class _Outcome(NamedTuple):
    """One trial: a loss for each rule and measure, the oracle first, and what went wrong."""

    losses: np.ndarray
    failures: list[dict[str, Any]]
    warned: dict[tuple[Hashable, str], str]


@dataclass(frozen=True)
class _Trials:
    """Runs any one trial from its number alone, so that it cannot matter where that is done."""

    rules: dict[Any, Rule]
    scenarios: Scenarios
    losses: dict[str, Loss]
    per_point: int
    seed: int
    options: dict[str, Any]
    shows_oracle: bool

    def __call__(self, number: int) -> _Outcome:
        point, trial = divmod(number, self.per_point)
        rng, data_seed, fit_seed = _streams(self.seed, trial)
        outcome = _Outcome(np.full((1 + len(self.rules), len(self.losses)), np.nan), [], {})

        def attempt(name: Hashable, step: Callable[..., Any], *arguments: Any) -> Any:
            with catching() as caught:
                try:
                    return step(*arguments)
                except Exception as error:
                    where = {"rule": name, "point": point, "trial": trial}
                    seeds = {"data_seed": data_seed, "fit_seed": fit_seed}
                    outcome.failures.append(where | seeds | _described(error))
                    return None
                finally:
                    for warning in caught:
                        outcome.warned.setdefault((name, type(warning).__name__), str(warning))

        def fitted(rule: Rule | None, data: Any, truth: Any) -> list[Any]:
            rule = truth.oracle if rule is None else rule
            taken = {"ci_prob"} if isinstance(rule, Estimator) else set()
            options = {
                k: v for k, v in self.options.items() if isinstance(rule, Model) or k in taken
            }
            return [rule.fit(data, seed=fit_seed, **options)]

        def measured(loss: Loss, fit: object, truth: object) -> float:
            if not np.isfinite(value := float(loss(fit, truth))):
                raise DataError(f"The loss is not finite: {value}.")
            return value

        if sample := attempt(None, lambda: self.scenarios(point, rng).sample(seed=data_seed)):
            for row, (name, rule) in enumerate([(ORACLE, None), *self.rules.items()]):
                if rule is None and not self.shows_oracle and not hasattr(sample[1], "oracle"):
                    continue
                for fit in attempt(name, fitted, rule, *sample) or ():
                    before = len(outcome.failures)
                    for column, loss in enumerate(self.losses.values()):
                        outcome.losses[row, column] = attempt(name, measured, loss, fit, sample[1])
                    # A trial fails once. An oracle that nobody asked for need not have every loss.
                    del outcome.failures[before + (rule is not None or self.shows_oracle) :]
        return outcome


def _streams(seed: int, trial: int) -> tuple[np.random.Generator, int, int]:
    """Give a trial a generator, a seed for its data, and one small enough for any user's rule."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(trial,)))
    return rng, int(rng.integers(2**63)), int(rng.integers(2**31))


def _described(error: Exception) -> dict[str, str]:
    return {
        "error": f"{type(error).__name__}: {error}",
        "traceback": "".join(traceback.format_exception(error)),
    }


@dataclass(frozen=True)
class Results:
    """A finished study.

    Attributes
    ----------
    columns : dict of numpy.ndarray
        Risk, regret and so on, each of shape (point, rule, loss). The first rule is the oracle.
    """

    rules: list[Hashable]
    losses: list[str]
    columns: dict[str, np.ndarray]
    failures: list[dict[str, Any]]
    seed: int | None

    def table(self, *, oracle: bool, by_loss: bool) -> pd.DataFrame:
        """Tabulate a study of one point."""
        names, first = ([ORACLE, *self.rules], 0) if oracle else (self.rules, 1)
        index = pd.Index(names, name="rule", tupleize_cols=False)
        if by_loss:
            index = pd.MultiIndex.from_product([self.losses, index], names=["loss", "rule"])
        table = pd.DataFrame({k: v[0, first:].T.ravel() for k, v in self.columns.items()}, index)
        table.attrs = {"seed": self.seed, "failures": self.failures}
        return table


def run_study(
    rules: dict[Any, Rule],
    scenarios: Scenarios,
    *,
    points: int = 1,
    trials: int,
    seed: Seed,
    loss: LossOption,
    k: int | None,
    executor: Executor | None,
    progressbar: bool | None,
    options: Mapping[str, Any] | None = None,
    oracle: bool = False,
) -> Results:
    """Run so many trials at each point, and warn once of all that failed or warned."""
    trials, seed = whole_number("trials", trials, least=2), resolve_seed(seed)
    # A mistake in the study itself is raised here, not counted as a failure of every trial.
    rng, data_seed, _ = _streams(seed, 0)
    losses = resolve_losses(loss, k, *scenarios(0, rng).sample(seed=data_seed))

    job = _Trials(rules, scenarios, losses, trials, seed, check_options(options), oracle)
    outcomes = execution.run(job, points * trials, executor, progressbar)
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    _warn_of_trouble(outcomes, failures)

    values = np.array([outcome.losses for outcome in outcomes])
    values = values.reshape(points, trials, *values.shape[1:])
    risk, se = _mean_and_error(values)
    regret, regret_se = _mean_and_error(values - values[:, :, :1])
    columns = {"risk": risk, "se": se, "regret": regret, "regret_se": regret_se}
    columns["failed"] = np.isnan(values).sum(axis=1)
    return Results(list(rules), list(losses), columns, failures, seed)


def _mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average over the trials that succeeded; with too few of them the answer is missing."""
    count = np.isfinite(values).sum(axis=1)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, axis=1) / count
        squares = np.nansum((values - mean[:, None]) ** 2, axis=1)
        return mean, np.sqrt(squares / (count * (count - 1)))


def _warn_of_trouble(outcomes: list[_Outcome], failures: list[dict[str, Any]]) -> None:
    def subject(name: Hashable) -> str:
        return "The scenario" if name is None else f"The rule {quoted(name)}"

    for name, count in Counter(failure["rule"] for failure in failures).items():
        first = next(failure["error"] for failure in failures if failure["rule"] == name)
        warn(
            f"{subject(name)} failed in {count:,} of {len(outcomes):,} trials, which its risk "
            f"leaves out; attrs['failures'] lists them. The first: {first}",
            ResultWarning,
        )
    for key, count in Counter(key for outcome in outcomes for key in outcome.warned).items():
        first = next(outcome.warned[key] for outcome in outcomes if key in outcome.warned)
        warn(
            f"{subject(key[0])} gave a {key[1]} in {count:,} of {len(outcomes):,} trials, which "
            f"all count. The first: {first}",
            ResultWarning,
        )


def changed_fields(scenario: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Turn names such as ``items`` and ``accuracy_low`` into new values of a scenario's fields."""
    if not is_dataclass(scenario):
        raise DataError("Only a scenario that is a dataclass can have its parameters varied.")
    if not isinstance(parameters, Mapping):
        raise DataError(f"Parameters must be given as a dict by name, not {quoted(parameters)}.")
    current = {
        field.name: getattr(scenario, field.name) for field in fields(scenario) if field.init
    }
    entries = {
        f"{name}_{key}": (name, key)
        for name, value in current.items()
        if isinstance(value, Mapping)
        for key in value
    }
    changes: dict[str, Any] = {}
    for parameter, value in parameters.items():
        if parameter in current:
            changes[parameter] = value
        elif parameter in entries:
            name, key = entries[parameter]
            changes[name] = {**changes.get(name, current[name]), key: value}
        else:
            raise DataError(
                f"The scenario has no parameter {quoted(parameter)}. "
                f"It has {listed([*current, *entries], 30)}."
            )
    return changes


def varied(scenario: Any, parameters: Mapping[str, Any]) -> Any:
    """Return a copy of the scenario with these parameters."""
    return replace(scenario, **changed_fields(scenario, parameters))
