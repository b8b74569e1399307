"""Rules and their fits, whatever the job, and fitting whichever rule a user names."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.validation import CI_PROB, resolve_seed, tails
from bayescal.data.ratings import Ratings
from bayescal.inference.findings import Finding

_OPTIONS = ("engine", "draws", "tune", "chains", "nuts", "ci_prob", "progressbar")


class Rule(Protocol):
    """A model or an estimator. Any class with this one method will do."""

    def fit(self, data: Any, *, seed: Seed = None) -> Any:
        """Return something that has ``labels`` or ``quality``."""


class Fit:
    """What every result has.

    Attributes
    ----------
    data : Labels, Scores or Comparisons
        The ratings that were fitted.
    rule
        The model or estimator that fitted them.
    seed : int
        The seed of the fit, which also breaks ties.
    reason : str
        Why the rule was chosen; empty if the caller chose it.
    ci_prob : float
        The probability of every interval.
    """

    data: Ratings
    rule: Rule
    seed: int
    reason: str = ""
    ci_prob: float = CI_PROB

    @cached_property
    def findings(self) -> list[Finding]:
        """What the fit found that its user should know. A fresh fit warns of each."""
        return self._findings()

    def _findings(self) -> list[Finding]:
        return []

    @property
    def _tails(self) -> tuple[float, float]:
        """The quantiles that bound an interval."""
        return tails(self.ci_prob)


class Estimator[Data: Ratings, Result: Fit](ABC):
    """A rule that gives a point estimate, and does not sample."""

    def fit(self, data: Any, *, seed: Seed = None, ci_prob: float = CI_PROB) -> Result:
        """Estimate every item's class or quality.

        Parameters
        ----------
        data : Labels, Scores, DataFrame or path
            The ratings.
        seed : int, optional
            Breaks the ties that the rule leaves. Without one a fresh seed is drawn, and kept
            as ``fit.seed``.
        ci_prob : float
            The probability of any intervals.

        Returns
        -------
        fit
            With the same accessors as a Bayesian fit, as far as the rule estimates them.
        """
        tails(ci_prob)
        fit = self._fit(self._accept(data), resolve_seed(seed))
        fit.ci_prob = ci_prob
        return fit

    @abstractmethod
    def _accept(self, data: Any) -> Data: ...

    @abstractmethod
    def _fit(self, data: Data, seed: int, /) -> Result: ...


class Choice(NamedTuple):
    """The rule that suits some data, and why, in a sentence for ``fit.reason``."""

    rule: Rule
    reason: str


def fit_rule[Data: Ratings](
    model: Rule | str | None,
    names: Mapping[str, Callable[[], Rule]],
    choose: Callable[[Data], Choice],
    data: Data,
    seed: Seed,
    options: dict[str, Any],
) -> Any:
    """Fit a rule, the one that `names` lists under a name, or else the one that `choose` gives."""
    from bayescal.inference.model import Model

    if model is None or model == "auto":
        choice = choose(data)
        fit = fit_rule(choice.rule, names, choose, data, seed, options)
        fit.reason = choice.reason
        return fit
    rule = rule_named(model, names) if isinstance(model, str) else model
    if isinstance(rule, type) or not hasattr(rule, "fit"):
        example = f"{next(iter(names.values())).__name__}()"
        raise DataError(f"model must be a name, or a rule such as {example}, not {model!r}.")
    if formulas := {k: options[k] for k in getattr(rule, "parts", ()) if k in options}:
        assert isinstance(rule, Model)
        rule = replace(rule, **formulas)
        options = {name: value for name, value in options.items() if name not in formulas}
    if unknown := [f"{name}=" for name in options if name not in _OPTIONS]:
        reader = f"read_{type(data).__name__.lower()}"
        raise DataError(
            f"Cannot fit with {', '.join(unknown)}. Options for reading go to bayescal.{reader}, "
            f"and a model's own go to its class. A fit takes {', '.join(_OPTIONS)}."
        )
    if isinstance(rule, Model):
        return rule.fit(data, seed=seed, **options)
    given = {name: value for name, value in options.items() if value not in (None, "auto")}
    own = {"ci_prob": given.pop("ci_prob")} if "ci_prob" in given else {}
    if needless := [f"{name}=" for name in given if name != "progressbar"]:
        raise DataError(f"{type(rule).__name__} does not sample, so drop {', '.join(needless)}.")
    return rule.fit(data, seed=seed, **own)


def check_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the options that a study passes to each sampler, or refuse them."""
    if not isinstance(options, Mapping | None) or not set(options or ()) <= set(_OPTIONS):
        raise DataError(f"options= is a dict of any of {', '.join(_OPTIONS)}, not {options!r}.")
    return dict(options or {})


def rule_named(model: str, names: Mapping[str, Callable[[], Rule]]) -> Rule:
    """Find a rule by its name, in any case and punctuation."""
    for name, rule in names.items():
        if name.replace("-", "") == re.sub("[-_ ]", "", model.lower()):
            return rule()
    raise DataError(f"There is no model named {model!r}. Choose from: {', '.join(names)}.")
