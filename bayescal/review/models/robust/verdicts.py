"""What draws of the robust model say of each rater and score, whose mistakes it sums out."""

import numpy as np
from scipy import special

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data import Scores
from bayescal.inference import Posterior
from bayescal.review.gibbs.robust.reading_moves import BACKWARDS, CAREFUL
from bayescal.review.models.bins import bin_of
from bayescal.review.models.effects import effect, level_shares
from bayescal.review.models.robust.layout import Layout
from bayescal.review.models.robust.mistakes import Perception

# As many draws are read as make so many scores in all, within these bounds.
_VISITS, _LEAST_DRAWS, _MOST_DRAWS = 2_000_000, 100, 1000
# A score has pulled its item its way, so one that is odd when left out may look only this odd.
_SHORTLISTED = 0.25


def summarize(layout: Layout, data: Scores, posterior: Posterior) -> Arrays:
    """Return the summaries that only this model has, and the variance with the mistakes' in it.

    Returns
    -------
    dict
        ``kind``, by rater, the chance of each; by score, ``trust``, the chance that it is neither
        a slip nor a guess, its two-sided ``tail`` and the ``correction`` that would give a random
        rater's; and by item, ``borrowed``, the points of quality that come from its pool.
    """
    mistakes, option = layout.mistakes, bin_of(layout.scale.options, data.score)
    places, count = mistakes.places(np, option), 0
    totals: Arrays = {}
    for point in posterior.points(min(_draws_for(len(data)), 400)):
        seen = layout.perception(np, data, point)
        bounds = mistakes.bounds(np, places, seen)
        chances = mistakes.chances(np, option, bounds)
        kind = special.softmax(mistakes.by_rater(np, chances), axis=0)
        meant = kind[:2, data.rater] * (1 - mistakes.slip * chances[2] / chances[:2])
        weight = np.bincount(data.item, meant.sum(axis=0) / seen.noise**2)
        pool = layout.pooled(np, point)[0]
        per_unit = point["quality"].std() / max((effect(point, "item") + pool).std(), 1e-9)
        found = {"kind": kind, "meant": meant, "bounds": bounds, **seen._asdict()}
        found["borrowed"] = per_unit * (pool - pool.mean()) / (1 + point["item_sd"] ** 2 * weight)
        totals, count = {name: totals.get(name, 0) + v for name, v in found.items()}, count + 1
    mean = {name: total / count for name, total in totals.items()}

    summaries, backwards = posterior.summaries, _is_backwards(mean["kind"].T, data)
    quality = summaries["quality"].mean(axis=0)[data.item]
    expected = _expected(layout, Perception(*(mean[name] for name in Perception._fields)))
    meaning = np.where(backwards, _mirrored(layout, data.score), data.score)
    low, high = np.where(backwards, mean["bounds"][BACKWARDS], mean["bounds"][CAREFUL])
    astray, variance = 1 - mean["meant"][CAREFUL], summaries["variance"].copy()
    careful = summaries["noise"] ** 2 @ level_shares(data)
    variance[:, 2] += (astray * (data.score - quality) ** 2).mean() - astray.mean() * careful
    return {
        "kind": mean["kind"].T.copy(),
        "trust": mean["meant"].sum(axis=0).clip(0, 1),
        "tail": 2 * special.ndtr(np.minimum(-low, high)),
        "correction": meaning - data.score + quality - expected,
        "borrowed": mean["borrowed"],
        "variance": variance,
    }


def left_out(layout: Layout, data: Scores, posterior: Posterior) -> Arrays:
    """Return the fields of `bayescal.review.checks.surprises.LeftOut`, by importance sampling.

    A draw weighs the more, the less it expected the score. Any score may be a slip, so the weights
    are bounded.
    """
    mistakes, summaries = layout.mistakes, posterior.summaries
    rows = np.flatnonzero(summaries["tail"] < _SHORTLISTED)
    option, kind = (
        bin_of(layout.scale.options, data.score[rows]),
        summaries["kind"][data.rater[rows]].T,
    )
    places, backwards = mistakes.places(np, option), _is_backwards(summaries["kind"], data)[rows]
    found = []
    for point in posterior.points(_draws_for(len(data) // 4)):
        seen = Perception(*(values[rows] for values in layout.perception(np, data, point)))
        bounds = mistakes.bounds(np, places, seen)
        weight = (kind / mistakes.chances(np, option, bounds)).sum(axis=0)
        low, high = np.where(backwards, bounds[BACKWARDS], bounds[CAREFUL])
        found.append(
            [weight, low, high, _expected(layout, seen), point["quality"][data.item[rows]]]
        )
    weight, low, high, expected, quality = np.swapaxes(found, 0, 1)
    weight /= weight.sum(axis=0)

    def mean(values: Floats) -> Floats:
        return (weight * values).sum(axis=0)

    # Were the score trusted, it would move its item as a normal one of this many SDs does.
    error = np.clip(0, low, high)
    centred = error - mean(error)
    pull = -mean(quality * centred) * mean(error) / (1 + mean(centred**2))
    without = mean(quality) - quality.mean(axis=0)
    return {
        "rows": rows,
        "expected": np.where(backwards, _mirrored(layout, mean(expected)), mean(expected)),
        "p": 2 * np.minimum(mean(special.ndtr(-low)), mean(special.ndtr(high))),
        "without": without,
        "trusted": without + pull,
    }


def _draws_for(scores: int) -> int:
    return int(np.clip(_VISITS // max(scores, 1), _LEAST_DRAWS, _MOST_DRAWS))


def _is_backwards(kind: Floats, data: Scores) -> Codes:
    return kind[data.rater, BACKWARDS] > 0.5


def _mirrored(layout: Layout, score: Floats) -> Floats:
    scale = layout.scale
    return scale.unit * (scale.edges[0] + scale.edges[-1]) - score


def _expected(layout: Layout, seen: Perception) -> Floats:
    """Return the score that a careful rater is expected to give."""
    scale = layout.scale
    steps, rise = scale.steps()
    gaps = seen.mean[:, None] - seen.factor[:, None] * (seen.slopes @ steps.T)
    return scale.options[0] + scale.unit * special.ndtr(gaps / seen.noise[:, None]) @ rise
