"""What draws of the model of criteria say of each item's criteria, each rater and each score."""

import numpy as np
from scipy import special

from bayescal.core.types import Arrays, Floats
from bayescal.inference import Posterior
from bayescal.review.criteria.equations import Equations, stated_weights
from bayescal.review.criteria.state import SLIP_SD, SLOPES, WILD, WILD_FACTOR
from bayescal.review.models.outputs import DESCRIBING_DRAWS

_JUDGING_DRAWS = 100
#: No score is taken to leave less than this share of its noise unexplained by its own pull.
_LEAST_UNEXPLAINED = 0.25
#: As many draws are read as make so many scores in all, and no fewer than these.
_VISITS, _LEAVING_OUT_DRAWS = 5_000_000, 200
_ERRATIC = SLOPES.index(0.0)


def summarize(equations: Equations, posterior: Posterior) -> Arrays:
    """Return the summaries that only this model has.

    Returns
    -------
    dict
        ``criteria``, by item and criterion; ``kind``, by rater, the chance of each of `SLOPES`;
        ``slip``, by score, its chance of being one; ``trust``, by review, the share of its usual
        weight that it keeps; and ``borrowed``, by item, the points of quality owed to its pool.
    """
    nearest = np.abs(posterior.pooled("slope")[..., None] - np.array(SLOPES, "f4")).argmin(axis=-1)
    kind = np.column_stack([(nearest == k).mean(axis=0) for k in range(len(SLOPES))])
    criteria = np.zeros((equations.data.n_items, equations.n_criteria))
    for count, point in enumerate(posterior.points(DESCRIBING_DRAWS), 1):
        criteria += (equations.criteria(point) - criteria) / count
    judged = (_judge(equations, point) for point in posterior.points(_JUDGING_DRAWS))
    slip, tame, borrowed = (np.mean(values, axis=0) for values in zip(*judged, strict=True))
    # The combined score is the overall one if there is one, and else rests on every criterion.
    counts = ~equations.is_criterion[equations.column] | (not equations.data.has_overall)
    lost, scores = (np.bincount(equations.review, each * counts) for each in (slip, 1))
    trust = tame * (1 - lost / np.maximum(scores, 1)) * (1 - kind[equations.design.rater, _ERRATIC])
    weights = {"weight": stated_weights(equations.data)[None]}
    if equations.data.has_overall:
        unit = equations.unit[-1] / equations.unit[:-1]
        weights = {
            k: unit * posterior.pooled(v)
            for k, v in (("weight", "weight"), ("rater_sd", "weight_sd"))
        }
    return weights | {
        "criteria": criteria,
        "kind": kind,
        "slip": slip,
        "trust": trust,
        "borrowed": borrowed,
    }


def _judge(equations: Equations, point: Arrays) -> tuple[Floats, Floats, Floats]:
    """Return one draw's chances of slips, the weight left to wild reviews, and what is borrowed."""
    design, (_, _, sound, slip) = equations.design, _chances(equations, point)
    squares = point["impression_z"].astype(float) ** 2 * (1 - WILD_FACTOR**-2)
    wild = special.expit(squares / 2 + np.log(WILD / (1 - WILD) / WILD_FACTOR))
    noise = equations.impression_sd(point)[design.level] ** 2
    noise = noise + np.mean(equations.cell_sd(point) ** 2) / equations.n_criteria
    pool, weight = equations.pooled(point)[0], np.bincount(design.item, 1 / noise)
    points = equations.shares(point)[1].mean(axis=1) @ equations.loadings(point)
    borrowed = points * (pool - pool.mean()) / (1 + point["item_sd"] ** 2 * weight)
    return special.expit(slip - sound), 1 - wild * (1 - WILD_FACTOR**-2), borrowed


def _chances(equations: Equations, point: Arrays) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each score's mean and SD, and its log weight as a sound score and as a slip."""
    value = equations.to_standard(equations.data.score)
    mean, sd, weight = equations.moments(point)
    mean = mean + equations.carried(weight, value)
    chance = equations.slip_chance
    sound = np.log((1 - chance) / sd) - ((value - mean) / sd) ** 2 / 2
    return mean, sd, sound, np.log(chance / SLIP_SD) - (value / SLIP_SD) ** 2 / 2
