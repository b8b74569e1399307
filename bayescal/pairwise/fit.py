"""Fits to comparisons: their tables, flags and checks."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Mask, Seed
from bayescal.core.validation import whole_number
from bayescal.core.wording import counted, listed
from bayescal.data.comparisons import TIE, Comparisons
from bayescal.decisions.fit import QualityFit
from bayescal.inference import BayesianFit, Diagnosis, Model, Posterior
from bayescal.inference.diagnostics import LEAST_DRAWS
from bayescal.inference.findings import Finding
from bayescal.inference.predictive import compare, verdict
from bayescal.inference.rules import Rule
from bayescal.pairwise import outcomes
from bayescal.pairwise.prediction import Forecast, best_pairs
from bayescal.pairwise.structure import ComparisonStructure, never_meet, win_rate

if TYPE_CHECKING:
    import xarray as xr

_AVERAGE_RATING, _POINTS_PER_LOG_ODDS = 1000, 400 / np.log(10)
_SURE = 0.95
#: A discrimination below this is that of a rater who mostly guesses.
_ERRATIC = 0.5
#: With this lean, one side wins 60% of the comparisons of equal items.
_LEAN = 0.4
# Pooling has already discounted a lean that chance could give one of many raters.
_SURE_OF_SIDE = 0.9
_REPLICAS, _MOST_CHECKED = 200, 50_000
_SPREAD, _REPEATS = "spread of the items' records", "agreement on repeated pairs"
_TIES, _SIDES = "each rater's ties", "each rater's choice of side"
_ADVICE = {
    _SPREAD: "The items' records are spread otherwise than the model expects, as happens when "
    "pairs were chosen by earlier results.",
    _REPEATS: "Judgments of the same pair agree otherwise than one scale of quality explains. "
    "Preferences may run in circles or depend on the task, or rows may be repeated.",
}
_SIDES_TOLD = (
    "In the comparisons of {raters} the winner is nearly always on the same side, and some items "
    "are there far more often than others. So the sides were not dealt at random, and this is not "
    "taken for a liking of that side."
)


class ComparisonFit(QualityFit):
    """Estimates of quality, and the decisions that follow from them.

    The difference of two qualities is the log-odds that a typical rater prefers the first, and the
    average item has quality 0. Only `WinRate` has other units. Tables list items and raters in the
    order of ``data.items`` and ``data.raters``, with columns only for what the rule estimates.

    Attributes
    ----------
    data : Comparisons
        The comparisons that were fitted.
    rule
        The estimator or model that fitted them.
    seed : int
        Breaks exact ties at the cut.
    """

    data: Comparisons

    # The summaries are the named outputs, each with a leading axis of draws, and "predicts".
    def __init__(
        self,
        data: Comparisons,
        rule: Rule,
        summaries: Mapping[str, np.ndarray],
        seed: int,
        covariance: Callable[[], Any] | None = None,
    ) -> None:
        self.data = data
        self.rule = rule
        self.seed = seed
        self._summaries = summaries
        self._find_covariance = covariance

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: ``win_rate``, ``quality``, ``rank`` (1 is best) and ``n``, its comparisons.

        `ExactMLE` and `PlugIn` add the interval from ``lower`` to ``upper``. A Bayesian fit adds
        that, ``rank_lower`` and ``rank_upper``.
        """
        counts = self.data.by_item(None, None)
        columns = {"win_rate": self._plain_quality, **self._quality_columns(), "n": counts}
        return pd.DataFrame(columns, index=self.data.items)

    @cached_property
    def raters(self) -> pd.DataFrame:
        """By rater: ``n``, ``discrimination``, ``lean`` and ``tie_width``, with any intervals.

        Discrimination is how surely a rater picks the better item: 1 is typical, 0 is guessing.
        Lean is the log-odds that they add in favour of the left. They call a tie if the advantage
        that they see is within their tie width. In a Bayesian fit, ``flag`` is ``"backwards"``,
        ``"favours left"``, ``"favours right"``, ``"erratic"`` or empty.
        """
        outputs = {name: name for name in ("discrimination", "lean", "tie_width")}
        return self._table(self.data.rater, self.data.raters, outputs).assign(**self._flags())

    @cached_property
    def levels(self) -> pd.DataFrame:
        """By level of expertise: ``n`` and ``discrimination``, a factor on the rater's own."""
        outputs = {"discrimination": "level_discrimination"}
        return self._table(self.data.level, self.data.levels, outputs)

    def predict(self, pairs: Any) -> pd.DataFrame:
        """Give the chances of the outcomes of new comparisons.

        Parameters
        ----------
        pairs : DataFrame
            With the items in ``left`` and ``right``, and perhaps ``rater``, ``expertise`` and
            the cluster's column. A rater or cluster that is absent or new counts as one picked at
            random from the fit. So does a new item, with a warning. Terms of the advantage are
            held at zero, as for two answers of equal length.

        Returns
        -------
        pandas.DataFrame
            With the index of `pairs`, and the columns ``left``, ``tie`` and ``right``.
        """
        return self._forecast.predict(pairs, np.random.default_rng(self.seed))

    def elo(self, anchor: Mapping[Hashable, float] | None = None) -> pd.DataFrame:
        """Give Elo ratings, which can stand beside those of a plain Bradley-Terry table.

        A lead of 400 points is odds of 10 to 1 that a random rater prefers the item, a tie counting
        half. They are quality on another scale, so the order is the same.

        Parameters
        ----------
        anchor : mapping, optional
            One item and its rating, such as ``{"gpt-4": 1200}``. The intervals are then those of
            the differences from it. Without one the average rating is 1000.

        Returns
        -------
        pandas.DataFrame
            By item: ``rating``, with ``lower`` and ``upper`` if the fit has intervals.
        """
        if anchor is None:
            origin, table = _AVERAGE_RATING, self.items.filter(["quality", "lower", "upper"])
        else:
            entries = list(anchor.items()) if isinstance(anchor, Mapping) else []
            if len(entries) != 1 or not isinstance(at := entries[0][1], Real) or not isfinite(at):
                raise DataError(f"anchor is one item's rating, as {{'a': 1200}}, not {anchor!r}.")
            ((item, origin),), items = entries, self.data.items
            table = pd.DataFrame([self.difference(other, item) for other in items], items)
        table = table.set_axis(["rating", *table.columns[1:]], axis=1)
        return origin + table * self._elo_points()

    def explain(self) -> str:
        """Say in plain words what was fitted, and which raters stand out."""
        data = self.data
        sentences = [
            f"{type(self.rule).__name__} was fitted to {counted(len(data), 'comparison')} of "
            f"{counted(data.n_items, 'item')} by {counted(data.n_raters, 'rater')}.",
            self.reason,
            self._explain_lean(),
        ]
        flag = self.raters.get("flag", pd.Series(dtype=object))
        for name, raters in flag[flag != ""].groupby(flag):
            sentences.append(f"Flagged {name!r}, and allowed for: {listed(raters.index, 5)}.")
        return " ".join(filter(None, sentences))

    def _explain_lean(self) -> str:
        """Say how far raters as a whole favour one side, if they surely do."""
        if "lean" not in self._summaries:
            return ""
        lean = self._summaries["lean"] @ np.bincount(self.data.rater) / len(self.data)
        if np.prod(np.quantile(lean, [(1 - _SURE) / 2, (1 + _SURE) / 2])) <= 0:
            return ""
        side, odds = "left" if lean.mean() > 0 else "right", np.exp(abs(lean.mean()))
        return f"Raters lean to the {side}, by odds of about {odds:.2f} to 1."

    def _findings(self) -> list[Finding]:
        if (groups := never_meet(self.data)) is None:
            return []
        advice = (
            " Nothing tells a strong group from a weak one, so the ranking takes them to be alike "
            "on average. Compare some items across the groups, or rank each alone."
        )
        return [replace(groups, text=groups.text + advice)]

    @cached_property
    def _forecast(self) -> Forecast:
        if not self._summaries["predicts"].all():
            raise DataError(
                f"{type(self.rule).__name__} gives no chances or Elo ratings, since the outcomes "
                "do not follow from its quality and other outputs as they do in BradleyTerry. Use "
                "that or, for a PyMC model, pm.sample_posterior_predictive."
            )
        load = np.bincount(self.data.rater, self.data.weight)
        return self._refined(Forecast(self.data, self._summaries, load, {}))

    def _refined(self, forecast: Forecast) -> Forecast:
        """Add to a forecast what the fit knows beyond its outputs."""
        return forecast

    def _elo_points(self, among: Mask | None = None) -> float:
        """Return the Elo points in one unit of quality, judging by all comparisons or `among`."""
        rows = np.arange(len(self.data))
        if among is not None and among.any():
            rows = rows[among]
        steepness = self._forecast.steepness(np.random.default_rng(self.seed), rows)
        return steepness * _POINTS_PER_LOG_ODDS

    @cached_property
    def _covariance(self) -> Any:
        return self._find_covariance() if self._find_covariance else None

    def _standard_error(self, pair: tuple[int, int] | None = None) -> tuple[Any, float] | None:
        if (found := self._covariance) is None:
            return None
        if pair is None:
            return np.sqrt(found.diagonal()), np.inf
        a, b = pair
        return np.sqrt(found[a, a] + found[b, b] - 2 * found[a, b]), np.inf

    def _flags(self) -> dict[str, np.ndarray]:
        """Return the column of flags, which only a posterior is sure enough to give."""
        return {}

    @property
    def _draws(self) -> np.ndarray:
        return self._summaries["quality"]

    @cached_property
    def _plain_quality(self) -> np.ndarray:
        return win_rate(self.data)

    def _table(self, codes: np.ndarray, index: pd.Index, outputs: dict[str, str]) -> pd.DataFrame:
        columns = {"n": np.bincount(codes, minlength=len(index))}
        for column, name in outputs.items():
            if name in self._summaries:
                columns[column] = self._summaries[name].mean(axis=0, dtype=float)
                columns |= self._interval(self._summaries[name], f"{column}_")
        return pd.DataFrame(columns, index=index)


class BayesianComparisonFit(ComparisonFit, BayesianFit):
    """A `ComparisonFit` with intervals, real probabilities and the posterior behind them.

    Leave-one-out leaves out a comparison or, if they came from rankings, a whole ranking.
    """

    rule: Model[Any, Any]

    def __init__(
        self, data: Comparisons, rule: Model[Any, Any], posterior: Posterior, seed: int
    ) -> None:
        super().__init__(data, rule, posterior.summaries, seed)
        self.posterior = posterior

    def next_pairs(self, n: int, *, seed: Seed = None) -> pd.DataFrame:
        """Choose the pairs whose answers would most sharpen the ranking.

        Each is chosen as if those before it had been answered, so a batch spreads over the doubts,
        and holds no pair twice. Among more than 300 items, pairs are of items near in rank.

        Parameters
        ----------
        n : int
            How many pairs.
        seed : int, optional
            Deals the sides, at random so that a lean can be learned. The fit's own by default.

        Returns
        -------
        pandas.DataFrame
            With ``left``, ``right`` and ``gain``, the most useful first. The gain is roughly how
            many fewer pairs of items the answer should leave in the wrong order.
        """
        whole_number("n", n, least=1)
        if len(self._draws) < LEAST_DRAWS:
            raise DataError("Choosing pairs needs many more draws. Raise draws=.")
        predicts = self._summaries["predicts"].all()
        slope = self._elo_points() / _POINTS_PER_LOG_ODDS if predicts else 1.0
        if len(found := best_pairs(slope * self._draws, n)) < n:
            raise DataError(
                f"There are only {counted(len(found), 'pair')} to choose from, not {n:,}, and a "
                "batch holds none twice. Ask for fewer, and give each to several raters."
            )
        gain, *sides = zip(*found, strict=True)
        left, right = (self.data.items[side] for side in self._rng(seed).permuted(sides, axis=0))
        return pd.DataFrame({"left": left, "right": right, "gain": gain})

    def _flags(self) -> dict[str, np.ndarray]:
        """Word each rater's flag. The gravest is the one that stays."""
        outputs, n_raters = self._summaries, self.data.n_raters
        flag = np.full(n_raters, "", dtype=object)
        discrimination = outputs.get("discrimination", np.ones((1, n_raters)))
        lean = outputs.get("lean", np.zeros((1, n_raters)))
        flag[(discrimination < _ERRATIC).mean(axis=0) >= _SURE] = "erratic"
        for side, toward in ("left", lean), ("right", -lean):
            marked = (toward > _LEAN).mean(axis=0) > 0.5
            flag[marked & ((toward > 0).mean(axis=0) >= _SURE_OF_SIDE)] = f"favours {side}"
        flag[(discrimination < 0).mean(axis=0) >= _SURE] = "backwards"
        return {"flag": flag}

    def _findings(self) -> list[Finding]:
        found, structure = super()._findings(), self.structure
        if isinstance(structure, ComparisonStructure) and self.data.has_sides:
            raters = tuple(self.data.raters[~structure.sided])
            found += [Finding("sides", _SIDES_TOLD, raters=raters)] if raters else []
        return found

    def _refined(self, forecast: Forecast) -> Forecast:
        if not isinstance(structure := self.structure, ComparisonStructure):
            return forecast
        rows = [outcomes.cell_effects(np, structure, point) for point in self.posterior.points()]
        names = (name for name in rows[0] if name != "repeat")  # it is part of the noise
        effects = {k: (np.array([row[k] for row in rows]), structure.cells[k]) for k in names}
        return replace(forecast, share=structure.shares["slope"], effects=effects)

    def _check_predictions(self, rng: np.random.Generator) -> Diagnosis:
        data = self.data
        if len(data) <= _MOST_CHECKED or not self.rule._built_in:
            return _check_replicas(data, self._replicas(_REPLICAS, rng), self.ci_prob)
        rows = np.sort(rng.choice(len(data), _MOST_CHECKED, replace=False))
        arrays = {name: getattr(data, name) for name in data.kind.arrays}
        part = replace(data, **{k: v[rows] for k, v in arrays.items() if v is not None})
        return _check_replicas(part, self._replicas(_REPLICAS, rng, rows), self.ci_prob)

    def _replicas(
        self, count: int, rng: np.random.Generator, rows: Any = slice(None)
    ) -> Iterator[Codes]:
        """Yield the outcomes simulated anew under `count` evenly spaced draws."""
        data, rule, draws = self.data, self._current_rule, self.posterior.repeated(count)
        if not rule._built_in:
            observed = outcomes.ObservedOutcomes(data, self.posterior.observed)
            yield from map(observed.to_outcomes, self._simulate_at(draws, rng)[observed.name])
            return
        impression = outcomes.impressions(data, rows)
        for point in rule._outputs_at(self.structure, draws):
            expected = outcomes.advantage_and_width(np, data, self.structure, point, rows)
            yield outcomes.simulate(*expected, impression, rng)

    def _observed(self) -> tuple[Arrays, Mapping[str, tuple[str, ...]]]:
        if self.posterior.observed:
            return super()._observed()
        return {"outcome": self.data.outcome}, {"outcome": ("rating",)}

    def _log_likelihood(self) -> "xr.Dataset":
        data, rule, name, draws = self.data, self._current_rule, "outcome", self.posterior.points()
        rows: Iterator[np.ndarray]
        if rule._built_in:
            points = rule._outputs_at(self.structure, draws)
            rows = (outcomes.log_chances(data, self.structure, point) for point in points)
        else:
            observed = outcomes.ObservedOutcomes(data, self.posterior.observed)
            name, rows = observed.name, observed.log_likelihoods(self.model, draws)
        if data.ranking is None:
            return self._dataset({name: self.posterior.stacked(rows)}, {name: ("rating",)})
        numbers, ranking = np.unique(data.ranking, return_inverse=True)
        sums = self.posterior.stacked(np.bincount(ranking, data.weight * row) for row in rows)
        return self._dataset({name: sums}, {name: ("ranking",)}).assign_coords(ranking=numbers)


def _check_replicas(data: Comparisons, replicas: Iterable[Codes], ci_prob: float) -> Diagnosis:
    """Compare the items' records, repeated pairs, and each rater's ties and sides."""
    low, high = np.sort([data.left, data.right], axis=0)
    pair = np.unique(low * data.n_items + high, return_inverse=True)[1]
    facing, met = np.where(data.left == low, 1, -1), np.maximum(data.by_item(None, None), 1)
    n_repeats = (np.bincount(pair) ** 2).sum() - len(data)
    load = np.maximum(np.bincount(data.rater, minlength=data.n_raters), 1)

    def statistics(outcome: Codes) -> Arrays:
        lead = TIE - outcome
        found: dict[str, Any] = {_SPREAD: np.std(data.by_item(lead, -lead) / met)}
        if n_repeats:
            found[_REPEATS] = (
                (np.bincount(pair, facing * lead) ** 2).sum() - lead @ lead
            ) / n_repeats
        if data.has_ties:
            found[_TIES] = np.bincount(data.rater, lead == 0, data.n_raters) / load
        if data.has_sides:
            found[_SIDES] = np.bincount(data.rater, lead, data.n_raters) / load
        return found

    simulated = [statistics(outcome) for outcome in replicas]
    checks = [
        compare(name, seen, [each[name] for each in simulated], data.raters if seen.ndim else [""])
        for name, seen in statistics(data.outcome).items()
    ]
    return verdict(
        checks, "The outcomes look like those simulated from the fit.", _explain, ci_prob
    )


def _explain(failed: pd.DataFrame) -> str:
    return " ".join(
        _ADVICE.get(str(check)) or f"The model misses {check}, for {listed(rows['rater'])}."
        for check, rows in failed.groupby("check", sort=False)
    )
