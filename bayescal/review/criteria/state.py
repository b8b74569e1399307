"""The arrays that the moves of the model of criteria read and write, all in standard units.

A column is a criterion, or the overall score, which comes last. Effects are held at their own
size, and not divided by their SD as the PyMC model has them.
"""

from typing import NamedTuple

from bayescal.core.types import Codes, Floats, Mask

#: The SD of slips, which say nothing of the item.
SLIP_SD = 1.5
#: The chance that a whole review is wild, and how many times the usual SD it then strays.
WILD, WILD_FACTOR = 0.01, 3.0
#: A rater's slope is near one of these: sound, backwards or erratic.
SLOPES, SLOPE_SD = (1.0, -1.0, 0.0), 0.05
#: A rater whose slope is below this reads the scale from its other end.
BACKWARDS_BELOW = -0.5
#: The SD of the prior of a shift that is adjusted for.
SHIFT_SD = 1.0
#: Fewer criteria than this cannot show how far each follows the general impression, or a theme.
LEAST_FOR_LOADINGS = 3

#: The places in `State.general_sd`.
ITEM, OFFSET, REVIEW = range(3)


class Design(NamedTuple):
    """The reviews. `blank` marks the missing criteria of reviews that have an overall score."""

    item: Codes
    rater: Codes
    level: Codes
    stated: Mask  # (column, review)
    blank: Mask  # (column, review)
    floor: Floats  # (column,), the SD of rounding
    slip: Floats  # (column,), the chance that a score is a slip
    kinds: Floats  # (rater, slope), the chance of each of SLOPES
    mirror: Floats  # (column,), how far the mean score moves if the scale is turned round
    covariates: Floats  # (term, review): ones, then the centred columns that are adjusted for
    item_pattern: Floats  # (pattern, item)
    rater_pattern: Floats  # (pattern, rater)


class Priors(NamedTuple):
    """The scale of each prior, and the mean of those that have one."""

    mean_mu: float
    mean: float
    general_sd: Floats
    item_profile_sd: float
    rater_profile_sd: float
    noise: float
    loading: float
    theme_loading: float
    expertise: float
    weight_mu: float
    weight: float
    weight_sd: float
    halo_mu: float
    halo: float
    pool_scale: Floats


class State(NamedTuple):
    """All that a chain holds. `loading` ends with the halo if there is an overall score."""

    value: Floats  # (column, review), with the blanks as last drawn
    trusted: Mask  # (column, review): stated and no slip, or blank
    wild: Mask  # (review,)
    mean: Floats  # (column, term): the mean, then the shifts that are adjusted for
    loading: Floats  # (column,)
    general_sd: Floats
    item: Floats  # with what its pool adds, like the offset
    offset: Floats
    pool: Floats  # (item or rater, pattern)
    pool_scale: Floats  # the pools' SD and ratio; empty if there are no patterns
    slope: Floats
    impression: Floats  # (review,)
    expertise: Floats
    theme: Floats  # (item,), standard normal
    theme_loading: Floats  # (column,), zero where there are too few criteria for a theme
    item_profile: Floats  # (column, item)
    item_profile_sd: Floats
    rater_profile: Floats  # (column, rater)
    rater_profile_sd: Floats
    noise: Floats  # (column,)
    weight: Floats  # (criterion,), and empty like the next two without an overall score
    rater_weight: Floats  # (criterion, rater)
    weight_sd: Floats


class Observations(NamedTuple):
    """Residuals with the variance ``noise**2 * scale + known``. Those not `used` say nothing."""

    residual: Floats
    used: Mask
    scale: Floats
    known: Floats


class Family(NamedTuple):
    """Normal effects with an exponential SD. An observation holds ``effects[group] * factor``."""

    effects: Floats
    group: Codes
    factor: Floats
    prior: float


class Fixed(NamedTuple):
    """Coefficients with normal priors. Each observation holds ``values @ factors``.

    A coefficient's `sigma` is multiplied by the first `depth` of the `scales`, which have
    half-Cauchy priors.
    """

    values: Floats
    factors: Floats  # (coefficient, observation)
    mu: Floats
    sigma: Floats
    depth: Codes
    scales: Floats
    scale_priors: Floats
