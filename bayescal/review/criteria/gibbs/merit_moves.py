"""A move that divides the items' merits anew among the general merit, theme and profiles.

The data show only the covariance of the sums, which many divisions explain alike.
"""

import math

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.gibbs.column_moves import merit
from bayescal.review.criteria.state import ITEM, Priors, State
from bayescal.samplers.blocks.univariate import accepts, dot, draw_normal
from bayescal.samplers.compile import helper, inlined

# Steps shrink as the root of the number of items, so crossing a ridge takes rounds in proportion.
_STEP, _ITEMS_PER_ROUND = 0.7, 4


@inlined
def _precisions(state: State) -> tuple[float, float, float]:
    """Return the precision of an item's general merit, their cross term and that of its theme."""
    general, cross, theme = state.general_sd[ITEM] ** -2, 0.0, 1.0
    for c in range(len(state.loading)):
        weight = state.item_profile_sd[c] ** -2
        general += weight * state.loading[c] ** 2
        cross += weight * state.loading[c] * state.theme_loading[c]
        theme += weight * state.theme_loading[c] ** 2
    return general, cross, theme


@helper
def _log_density(state: State, priors: Priors, products: Floats) -> float:
    """Return the log density of the scales, given the sums of `products` of the columns' merits."""
    sd, loading, theme_loading = state.item_profile_sd, state.loading, state.theme_loading
    general, cross, theme = _precisions(state)
    determinant = general * theme - cross**2
    if not determinant > 0:  # lost to rounding
        return -math.inf
    volume, squares = math.sqrt(determinant) * state.general_sd[ITEM], 0.0
    prior = state.general_sd[ITEM] / priors.general_sd[ITEM]
    for c in range(len(sd)):
        volume, squares = volume * sd[c], squares + products[c, c] / sd[c] ** 2
        prior += sd[c] / priors.item_profile_sd + (theme_loading[c] / priors.theme_loading) ** 2 / 2
        by_general = (theme * loading[c] - cross * theme_loading[c]) / determinant
        by_theme = (general * theme_loading[c] - cross * loading[c]) / determinant
        for k in range(len(sd)):
            shared = by_general * loading[k] + by_theme * theme_loading[k]
            squares -= shared * products[c, k] / (sd[c] * sd[k]) ** 2
    return -len(state.item) * math.log(volume) - squares / 2 - prior


@helper
def redivide_merits(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Move the scales with only the merits held, then draw each merit's parts."""
    columns, items = state.item_profile.shape
    merits, products = np.zeros((columns, items)), np.zeros((columns, columns))
    for c in range(columns):
        for i in range(items):
            merits[c, i] = merit(state, c, i)
        for k in range(c + 1):
            products[c, k] = products[k, c] = dot(merits[c], merits[k])

    density = _log_density(state, priors, products)
    for _ in range(1 + items // _ITEMS_PER_ROUND):
        for values, size, signed in (
            (state.general_sd[ITEM:], 1, False),
            (state.item_profile_sd, columns, False),
            (state.theme_loading, columns, True),
        ):
            for c in range(size):
                old = values[c]
                new = old + _STEP / math.sqrt(items) * rng.standard_normal()
                values[c] = new if signed else abs(new)
                proposed = _log_density(state, priors, products)
                if accepts(rng, proposed - density):
                    density = proposed
                else:
                    values[c] = old

    general, cross, theme = _precisions(state)
    for i in range(items):
        to_general = to_theme = 0.0
        for c in range(columns):
            to_general += state.loading[c] * merits[c, i] / state.item_profile_sd[c] ** 2
            to_theme += state.theme_loading[c] * merits[c, i] / state.item_profile_sd[c] ** 2
        share = cross / theme
        state.item[i] = draw_normal(rng, to_general - share * to_theme, general - share * cross)
        state.theme[i] = draw_normal(rng, to_theme - cross * state.item[i], theme)
        for c in range(columns):
            state.item_profile[c, i] += merits[c, i] - merit(state, c, i)
