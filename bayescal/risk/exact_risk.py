"""Risk without simulation, for two low raters and one expert."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayescal import crowd
from bayescal.core.errors import DataError
from bayescal.core.wording import quoted
from bayescal.inference.rules import Rule
from bayescal.risk import overruling
from bayescal.risk.study import ORACLE, Rules, named_rules
from bayescal.simulate import Crowd
from bayescal.simulate.crowd import is_ordered

_MOST_ITEMS = 1_000_000


def exact(rules: Rules, scenario: Crowd, *, oracle: bool = False) -> pd.DataFrame:
    """Compute the risk of built-in rules for two low raters and one expert, with no simulation.

    The sum runs over the numbers of items on which none, one or both of the low raters agree with
    the expert, as in Rastogi, Stelmakh, Shah and Balakrishnan, "No Rose for MLE".

    Parameters
    ----------
    rules : dict or list
        Any of `MajorityVote`, `FollowExpert`, `Oracle`, `ExactMLE`, `PlugIn`, and `Expertise` with
        its default options, whose posterior is then integrated and not sampled.
    scenario : simulate.Crowd
        With two equally common classes, and 0.5 <= low accuracy <= high accuracy.
    oracle : bool
        Add a first row for the oracle.

    Returns
    -------
    pandas.DataFrame
        By rule: ``risk``, ``regret`` against the oracle, and ``limit``, the risk that the rule
        tends to as the items grow in number.

    Examples
    --------
    >>> scenario = Crowd(1000, {"low": 2, "high": 1}, {"low": 0.7, "high": 0.8})
    >>> exact([crowd.ExactMLE(), crowd.PlugIn()], scenario)["risk"].round(5).tolist()
    [0.2, 0.17941]
    """
    rules = named_rules(rules, beside_oracle=oracle)
    use_exact("exact", rules, [scenario])
    low, high = accuracies([scenario])
    best = oracle_risk(low, high)[0]
    rows: dict[Any, tuple[float, ...]] = {ORACLE: (best, best)} if oracle else {}
    for name, rule in rules.items():
        rows[name] = tuple(f(rule, scenario, low, high)[0] for f in (rule_risk, limit_risk))
    risk, limit = np.array(list(rows.values())).T
    index = pd.Index(list(rows), name="rule", tupleize_cols=False)
    return pd.DataFrame({"risk": risk, "regret": risk - best, "limit": limit}, index)


def use_exact(
    method: str, rules: dict[Any, Rule], scenarios: list[Any], *others: str | None
) -> bool:
    """Decide between summing and simulating; `others` are a caller's own obstacles to summing."""
    if method not in ("auto", "exact", "simulate"):
        raise DataError(f"method must be 'auto', 'exact' or 'simulate', not {method!r}.")
    obstacles = [*others, *map(design_obstacle, scenarios)]
    obstacles += [
        f"the rule {quoted(name)} is not MajorityVote, FollowExpert, ExactMLE, PlugIn, an Oracle "
        "of the two levels, or Expertise with its default options"
        for name, rule in rules.items()
        if not is_known(rule, scenarios[0])
    ]
    if not any(obstacles):
        sizes = [scenario.items for scenario in scenarios]
        if max(sizes) > _MOST_ITEMS:
            obstacles.append(f"there are over {_MOST_ITEMS:,} items")
        if min(sizes) < 4 and crowd.PlugIn(split=True) in rules.values():
            obstacles.append("there are too few items to split")
    obstacle = next(filter(None, obstacles), None)
    if obstacle and method == "exact":
        raise DataError(f"The risk cannot be computed exactly: {obstacle}. Simulate it instead.")
    return not obstacle and method != "simulate"


def design_obstacle(scenario: Any) -> str | None:
    """Say how a scenario departs from two low raters and one expert, if it does."""
    if type(scenario) is not Crowd or list(scenario.raters.values()) != [2, 1]:
        return "the scenario is not a Crowd of two low raters and one expert"
    if (scenario.classes if isinstance(scenario.classes, int) else len(scenario.classes)) != 2:
        return "there are more than two classes"
    if not _equal(scenario.shares):
        return "the classes' shares are unequal"
    if scenario._raters_vary:
        return "raters vary within a level"
    if min(scenario.accuracy.values()) < 0.5 or not is_ordered(scenario.accuracy):
        return "the accuracies are not in the order 0.5 <= low <= high"
    return None


def is_known(rule: Rule, scenario: Any) -> bool:
    """Whether a rule's choices are known in closed form. A subclass might choose otherwise."""
    if type(rule) is crowd.Oracle:
        stated = [rule.accuracy.get(level, 0) for level in getattr(scenario, "accuracy", [None])]
        return rule.by == "level" and _equal(rule.shares) and min(stated) >= 0.5
    plain = crowd.MajorityVote, crowd.FollowExpert, crowd.ExactMLE, crowd.PlugIn, crowd.Expertise
    return type(rule) in plain and rule in (type(rule)(), crowd.PlugIn(split=True))


def _equal(shares: Any) -> bool:
    return shares is None or len(set(shares.values())) == 1


def accuracies(scenarios: list[Crowd]) -> tuple[np.ndarray, np.ndarray]:
    """Return the low raters' and the expert's accuracy in each scenario."""
    low, high = np.array([list(each.accuracy.values()) for each in scenarios], dtype=float).T
    return low, high


def oracle_risk(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the least risk at each pair of accuracies."""
    return _risk(overruling.oracle_overrules(low, high), low, high)


def rule_risk(rule: Rule, design: Crowd, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return a known rule's risk on the design's number of items, at each pair of accuracies."""
    items = design.items
    if isinstance(rule, crowd.PlugIn) and rule.split:
        return _risk(overruling.chance_to_overrule_split(items, low, high), low, high)
    learners: dict[type, Callable[[int], overruling.Choice]] = {
        crowd.ExactMLE: overruling.mle_choice,
        crowd.PlugIn: overruling.plug_in_choice,
        crowd.Expertise: overruling.posterior_choice,
    }
    if type(rule) not in learners:
        return limit_risk(rule, design, low, high)
    choice = learners[type(rule)](items)
    return _risk(overruling.chance_to_overrule(choice, items, low, high), low, high)


def limit_risk(rule: Rule, design: Crowd, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the risk that a known rule tends to with ever more items."""
    if isinstance(rule, crowd.PlugIn | crowd.Expertise):
        return oracle_risk(low, high)
    if isinstance(rule, crowd.ExactMLE):
        return _risk(overruling.mle_overrules(*overruling.item_chances(low, high)[:2]), low, high)
    if isinstance(rule, crowd.Oracle):
        stated = (rule.accuracy[level] for level in design.raters)
        return _risk(overruling.oracle_overrules(*stated), low, high)
    return _risk(isinstance(rule, crowd.MajorityVote), low, high)


def _risk(overrules: np.ndarray | bool, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return 1 - high - overruling.gain(low, high) * overrules


def without_error(risk: np.ndarray, oracle: np.ndarray) -> dict[str, np.ndarray]:
    """Give exact risks the columns that simulated ones have."""
    zero = np.zeros_like(risk)
    columns = {"risk": risk, "se": zero, "regret": risk - oracle, "regret_se": zero}
    return columns | {"failed": zero.astype(int)}
