"""Scores that the other scores did not lead one to expect, and what each does to its item's rank.

A score is left out by importance sampling: a draw weighs the more, the less it expected the score.
But an odd score has pulled its item where few draws lie without it. So where the weights are too
uneven, the model is fitted again without the score.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import BayescalWarning, DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted
from bayescal.data import Scores
from bayescal.data.coding.scale import usual_range
from bayescal.decisions.selection import ranks
from bayescal.inference.findings import Finding
from bayescal.review.base import Forecast

if TYPE_CHECKING:
    from bayescal.review.fit import BayesianScoreFit

#: A score that is trusted less than this was set aside.
LEAST_TRUST = 0.1
#: No score with a greater p is listed. One below `ODD` is warned of if it decides a selection.
MOST_P, LISTED, ODD = 0.05, 0.01, 0.002
# A slip is warned of in any case if so few honest panels have a score as odd.
_FALSE_ALARM = 0.05
# One rater's odds of being a rogue must be this many times the number of raters, and better than
# even, since the more raters there are, the more an unlucky one will look like a rogue.
_ODDS_PER_RATER = 0.1
_NAMED = 5

# A score has pulled its item its way, so at a few draws it may look only this odd.
_SHORTLISTED, _SHORTLIST_DRAWS = 0.25, 20
# As many draws are read as make so many scores in all, within these bounds.
_VISITS, _DRAWS, _SCORES_AT_ONCE = 2_000_000, (100, 1000), 30_000
# Weights are too uneven if less than this share of the draws is effective, or if they add an error
# of more than this many SDs of quality, which is that of a refit.
_LEAST_EFFECTIVE, _MOST_ERROR = 0.2, 0.07
# One refit leaves out a score each of up to this share of the items, which hardly moves the rest.
_SHARE_PER_REFIT = 0.06
_REFIT: dict[str, Any] = {"chains": 2, "draws": 200}
# A selection or a page waits for as many refits as have so many scores in all, and one at least.
_UNASKED_SCORES = 20_000


def flags(kind: Floats) -> np.ndarray:
    """Flag raters, given each one's chances of being careful, backwards and any other kinds."""
    careful, backwards = kind[:, 0], kind[:, 1]
    rogue = 1 - careful > careful * max(1, _ODDS_PER_RATER * len(kind))
    return np.where(rogue, np.where(2 * backwards > 1 - careful, "backwards", "erratic"), "")


def rater_findings(flag: np.ndarray, raters: pd.Index) -> Iterator[Finding]:
    """Name the flagged raters."""
    verdicts = {
        "backwards": "run against the others', and were read from the other end of the scale",
        "erratic": "look like guesses, and were set aside",
    }
    for kind, verdict in verdicts.items():
        if named := tuple(raters[flag == kind]):
            yield Finding(
                kind,
                f"The scores of {'rater' if len(named) == 1 else 'raters'} {{raters}} {verdict}. "
                "Ask them, and correct or remove those scores.",
                raters=named,
            )


class Outliers:
    """The odd scores of one fit. A model of criteria judges each score, and each whole review."""

    def __init__(self, fit: "BayesianScoreFit") -> None:
        self._fit, self._data = fit, fit._sampled_data
        self._refits: dict[int, Floats] = {}

    def surprises(self, below: float, *, refit: bool) -> pd.DataFrame:
        """Return the rows of `table` below this p, with every refit that they need or with none."""
        return self._ranked(self.table[self.table["p"] < below], np.inf if refit else 0)

    def of_unflagged(self, below: float, *, refit: bool = True) -> pd.DataFrame:
        """Return those of raters who have no flag, with the refits that are quick to make."""
        odd = self.table[(self.table["p"] < below) & ~self.table["flagged"]]
        quick = refit and self._fit.engine == "gibbs"
        return self._ranked(odd, quick * max(1, _UNASKED_SCORES // len(self._data)))

    def decisive(self, selected: pd.Series, track: pd.Series | None) -> pd.DataFrame:
        """Return the very odd scores that, left out or trusted, take their item across the cut.

        A selected item crosses if it falls behind the first who was passed over, and another if it
        overtakes the last who was selected. Those are of its own `track`, if there are tracks.
        """
        odd, rank = self.of_unflagged(ODD), self._fit.items["rank"].loc[selected.index]
        odd, crosses = odd[odd["item"].isin(selected.index)], []
        track = pd.Series(0 if track is None else track.to_numpy(), selected.index)
        for item, *moved in odd[["item", "rank_without", "rank_trusted"]].itertuples(index=False):
            rivals = rank[(track == track[item]) & (selected != selected[item])]
            if selected[item]:
                crosses.append(np.nanmax(moved) >= rivals[rivals > rank[item]].min())
            else:
                crosses.append(np.nanmin(moved) <= rivals[rivals < rank[item]].max())
        return odd[np.array(crosses, dtype=bool)]

    @cached_property
    def slips(self) -> pd.DataFrame:
        """The scores of unflagged raters that were set aside, and are too odd to be chance."""
        subjects = self._subjects
        rows = np.flatnonzero((subjects["trust"] < LEAST_TRUST) & ~subjects["flagged"])
        below = _FALSE_ALARM / len(self._data.combined)
        return self._judged(rows, _DRAWS[0], below) if len(rows) else subjects[:0]

    def findings(self) -> Iterator[Finding]:
        """Name the scores that were set aside, and any others that lie off the scale."""
        if len(slips := self.slips):
            opening = (
                f"{counted(len(slips), 'score')} counted for almost nothing, being far from the "
                "item's others."
            )
            yield describe("slips", opening, slips, "Check with the rater, and correct any slip.")
        if self._data.scale is not None:
            return
        data, stray = self._data, np.zeros(len(self._data), dtype=bool)
        column = np.zeros(len(data)) if data.question is None else data.question
        for own in (column == each for each in np.unique(column)):
            stray |= own & (data.score != data.score.clip(*usual_range(data.score[own])))
        stray[slips["rating"][slips["rating"] >= 0]] = False
        if stray.any():
            yield Finding(
                "strays",
                "Far from all the other scores, and perhaps mistyped: {scores}, given to {items}. "
                "Check with the rater.",
                items=tuple(data.items[np.unique(data.item[stray])]),
                figures={"scores": ", ".join(map("{:g}".format, data.score[stray][:_NAMED]))},
            )

    @cached_property
    def table(self) -> pd.DataFrame:
        """The `_subjects` with a p below `MOST_P`, oddest first, and what the others say of each.

        ``rank_without`` is NaN where it needs a refit, and ``batch`` then says which.
        """
        everything = np.arange(len(self._subjects))
        tails = list(map(_tail, self._forecasts(everything, _SHORTLIST_DRAWS)))
        rows = everything[np.concatenate(tails) < _SHORTLISTED]
        most = int(np.clip(_VISITS // max(len(rows), 1), *_DRAWS))
        odd = self._judged(rows, most, MOST_P)
        needy, batch = odd["rank_without"].isna().to_numpy(), np.full(len(odd), -1)
        size = max(1, int(_SHARE_PER_REFIT * self._data.n_items))
        batch[needy] = _batches(odd["position"].to_numpy()[needy], size)
        return odd.assign(batch=batch)

    def _judged(self, rows: Codes, draws: int, below: float) -> pd.DataFrame:
        """Leave each of these `_subjects` out by weights, and keep those with a p `below` this."""
        found = pd.concat(map(_left_out, self._forecasts(rows, draws)))
        odd = self._subjects.iloc[rows].join(found.set_axis(rows))
        odd = odd[odd["p"] < below].sort_values("p", kind="stable")
        # A review that holds a slip is odd for that reason.
        slipped = odd["review"][(odd["rating"] >= 0) & (odd["trust"] < LEAST_TRUST)]
        odd = odd[(odd["rating"] >= 0) | ~odd["review"].isin(slipped)]
        item = odd["position"].to_numpy()
        return odd.assign(
            expected=odd["expected"].clip(*self._data.options[[0, -1]]),
            rank=ranks(self._merit)[item],
            rank_without=np.where(odd["reliable"], self._rank_after(item, odd["without"]), np.nan),
            rank_trusted=self._rank_after(item, (1 - odd["trust"]) * odd["trusted"]),
        )

    @cached_property
    def _subjects(self) -> pd.DataFrame:
        """What is judged, in the order of the model's forecasts. A whole review's rating is -1."""
        fit, data, reviews = self._fit, self._data, self._data.combined
        review, score = np.arange(len(reviews)), reviews.score
        rating = review if data.questions is None else np.full(len(reviews), -1)
        trust, question = fit._trust, np.full(len(reviews), "", dtype=object)
        if data.questions is not None and self._has_forecasts:
            review, score = np.r_[data.review, review], np.r_[data.score, score]
            rating = np.r_[np.arange(len(data)), rating]
            trust = np.r_[1 - fit._summaries["slip"], trust]
            question = np.r_[data.questions.astype(object)[data.question], question]
        item, rater = reviews.item[review], reviews.rater[review]
        columns = {"item": data.items[item], "rater": data.raters[rater]}
        columns |= {} if data.questions is None else {"question": question}
        columns |= {"score": score, "trust": trust, "flagged": fit._flags[rater] != ""}
        return pd.DataFrame(columns | {"position": item, "review": review, "rating": rating})

    @cached_property
    def _has_forecasts(self) -> bool:
        fit, first = self._fit, np.zeros(1, np.int64)
        current = fit.rule._built_in and not fit.posterior.outdated
        return current and bool(fit._current_rule._forecasts(self._data, fit.posterior, first, 1))

    @cached_property
    def _merit(self) -> Floats:
        return self._data.sign * self._fit._raters_quality

    def _forecasts(self, rows: Codes, most: int) -> Iterator[Forecast]:
        fit = self._fit
        for part in np.array_split(rows, 1 + len(rows) // _SCORES_AT_ONCE):
            if self._has_forecasts:
                yield fit._current_rule._forecasts(self._data, fit.posterior, part, most)
            else:
                yield _normal_forecast(fit, self._data.combined, part, most)

    def _rank_after(self, item: Codes, change: pd.Series) -> Codes:
        """Return each item's rank if its quality alone changes so."""
        own, ranked = self._merit[item], np.sort(self._merit)
        moved = own + self._data.sign * change.to_numpy()
        return 1 + len(ranked) - np.searchsorted(ranked, moved, side="right") - (own > moved)

    def _ranked(self, odd: pd.DataFrame, refits: float) -> pd.DataFrame:
        """Fill in ``rank_without`` where one of the first so many refits gives it."""
        rank, batches = odd["rank_without"].to_numpy(copy=True), odd["batch"].to_numpy()
        for batch in np.unique(batches[(batches >= 0) & (batches < refits)]):
            if batch not in self._refits:
                self._refits[batch] = self._refitted(self.table[self.table["batch"] == batch])
            rank[batches == batch] = self._refits[batch][odd["position"][batches == batch]]
        return odd.assign(rank_without=rank if np.isnan(rank).any() else rank.astype(int))

    def _refitted(self, odd: pd.DataFrame) -> Floats:
        """Fit again without these scores, and return the new rank of each item that had one."""
        fit, data, rank = self._fit, self._data, np.full(self._data.n_items, np.nan)
        kept = ~np.isin(data.review, odd["review"][odd["rating"] < 0])
        kept[odd["rating"][odd["rating"] >= 0]] = False
        try:
            with warnings.catch_warnings(action="ignore", category=BayescalWarning):
                again = fit.rule.fit(data.subset(kept), seed=fit.seed, engine=fit.engine, **_REFIT)
        except DataError:  # a loaded fit may lack its model's code, or too little may be left
            return rank
        # An item that is left without scores is an average one.
        merit = np.full(data.n_items, data.sign * again.quality.mean())
        merit[np.unique(data.item[kept])] = data.sign * again.quality
        # The other items of the batch keep their scores, and so their places.
        item, rivals = odd["position"].to_numpy(), merit.copy()
        rivals[item] = np.sort(merit)[::-1][odd["rank"] - 1]
        ahead = len(rivals) - np.searchsorted(np.sort(rivals), merit[item], side="right")
        rank[item] = 1 + ahead - (rivals[item] > merit[item])
        return rank


def describe(kind: str, opening: str, odd: pd.DataFrame, advice: str) -> Finding:
    """Say who gave the first few of these scores to what, and what each does to its rank."""
    sentences, first = [opening], odd.head(_NAMED).to_dict("records")
    for at, row in enumerate(first):
        own = f"odd[{at}]"
        question = f" for {{{own}[question]!r}}" if row.get("question", "") != "" else ""
        without = f"{{{own}[rank_without]:.0f}} without that score"
        trusted = f"about {{{own}[rank_trusted]}} with it at face value"
        moves = [without] * (not np.isnan(row["rank_without"]))
        moves += [trusted] * (row["trust"] < 0.5 or not moves)
        sentences.append(
            f"Rater {{raters[{at}]}} gave item {{items[{at}]}} {{{own}[score]:g}}{question} where "
            f"{{{own}[expected]:.3g}} was expected: it ranks {{{own}[rank]}}, and would rank "
            f"{' and '.join(moves)}."
        )
    sentences.append(advice)
    if len(odd) > _NAMED:
        sentences.append(f"fit.surprises() lists {counted(len(odd) - _NAMED, 'other')}.")
    shown = ("question", "score", "expected", "rank", "rank_without", "rank_trusted")
    figures = {"odd": [{name: row[name] for name in shown if name in row} for row in first]}
    return Finding(kind, " ".join(sentences), tuple(odd["item"]), tuple(odd["rater"]), figures)


def _tail(forecast: Forecast, weight: Floats | None = None) -> Floats:
    """Return the chance of a careful score as far out, on either side."""
    below, above = (np.average(side, 0, weight) for side in (forecast.below, forecast.above))
    return np.minimum(2 * np.minimum(below, above), 1)


def _left_out(forecast: Forecast) -> pd.DataFrame:
    """Weigh the draws as if each score were left out, and say if the weights are `reliable`.

    ``without`` and ``trusted`` are how far its item's quality moves if it is left out, or taken at
    face value.
    """
    weight = 1 / np.maximum(forecast.chance, 1e-200, dtype=float)
    weight /= weight.sum(axis=0)

    def mean(values: Floats) -> Floats:
        return (weight * values).sum(axis=0)

    # Were the score trusted, it would move its item as a normal one of this many SDs does.
    nearer = np.minimum(forecast.below, forecast.above, dtype=float).clip(1e-300, 0.5)
    error = np.sign(forecast.above - forecast.below) * special.ndtri(nearer)
    centred = error - mean(error)
    pull = -mean(forecast.quality * centred) * mean(error) / (1 + mean(centred**2))
    without = mean(forecast.quality) - forecast.quality.mean(axis=0)
    effective, draws = 1 / mean(weight), len(weight)
    even = (effective > _LEAST_EFFECTIVE * draws) & (1 / effective - 1 / draws < _MOST_ERROR**2)
    columns = {"expected": mean(forecast.expected), "p": _tail(forecast, weight)}
    return pd.DataFrame(columns | {"without": without, "trusted": without + pull, "reliable": even})


def _batches(item: Codes, size: int) -> list[int]:
    """Deal scores in turn to the first batch that has room, and no other score of their `item`."""
    filled: Counter[int] = Counter()
    free: Counter[int] = Counter()
    batches, first = [], 0
    for own in item:
        batch = max(first, free[own])
        while filled[batch] == size:
            batch += 1
        filled[batch], free[own] = filled[batch] + 1, batch + 1
        first += filled[first] == size
        batches.append(batch)
    return batches


def _normal_forecast(fit: "BayesianScoreFit", reviews: Scores, rows: Codes, most: int) -> Forecast:
    """Forecast from the tables alone, for a model whose equations are not at hand."""
    if not fit._knows_noise:
        raise DataError(
            f"{type(fit.rule).__name__} must name score_noise and harshness to say which scores "
            "are odd."
        )
    item, rater, summaries = reviews.item[rows], reviews.rater[rows], fit._summaries
    harshness, quality = summaries["harshness"], fit.posterior.pooled("quality")
    # An old file may have the harshness of only some draws, which are evenly spaced.
    along = np.linspace(0, len(harshness) - 1, min(most, len(harshness))).round().astype(int)
    drawn = np.linspace(0, len(quality) - 1, len(harshness)).round().astype(int)[along]
    quality, swing = quality[np.ix_(drawn, item)], harshness[along] - harshness.mean(axis=0)
    expected = fit._read_curves(rater, quality) - reviews.sign * swing[:, rater]
    z = (reviews.score[rows] - expected) / fit._noise[reviews.level[rows]]
    chance = np.exp(-fit._trust[rows] * z**2 / 2)
    tails = {"below": special.ndtr(z), "above": special.ndtr(-z)}
    return Forecast(chance=chance, expected=expected, quality=quality, **tails)
