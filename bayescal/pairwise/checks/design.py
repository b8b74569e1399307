"""What the choice of pairs lets one learn."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayescal.core.types import Codes, Floats
from bayescal.core.wording import listed
from bayescal.data.comparisons import RIGHT, Comparisons

_NAMED = 5


def win_rate(data: Comparisons) -> Floats:
    """Return the share of its comparisons that each item won. A tie counts half."""
    lost = data.outcome / RIGHT
    return data.by_item(1 - lost, lost) / data.by_item(None, None)


def item_groups(data: Comparisons) -> list[Codes]:
    """Split the items' codes into groups that never meet, the largest first."""
    met = sparse.coo_array((np.ones(len(data)), (data.left, data.right)), (data.n_items,) * 2)
    part = connected_components(met, directed=False)[1]
    order = np.argsort(part, kind="stable")
    return sorted(np.split(order, np.flatnonzero(np.diff(part[order])) + 1), key=len, reverse=True)


def describe_groups(data: Comparisons) -> str:
    """Name the groups of items that never meet, if there are several."""
    if len(groups := item_groups(data)) == 1:
        return ""
    named = "; ".join(f"{{{listed(data.items[group], _NAMED)}}}" for group in groups[:_NAMED])
    rest = f"; and {len(groups) - _NAMED:,} more" if len(groups) > _NAMED else ""
    return f"The items fall into {len(groups):,} groups that never meet: {named}{rest}."


def describe_unbeaten(data: Comparisons, wins: sparse.csr_array) -> str:
    """Name the items that, alone or as a group, never lose to the rest or never beat them."""
    count, part = connected_components(wins, connection="strong")
    winner, loser = (part[side] for side in wins.nonzero())
    across, sentences = winner != loser, []
    for side, verb in (loser, "lose to"), (winner, "beat"):
        extreme = ~np.isin(part, side[across])
        if count > 1 and 2 * extreme.sum() <= data.n_items:
            sentences.append(f"These items never {verb} the rest: {listed(data.items[extreme])}.")
    return " ".join(sentences)
