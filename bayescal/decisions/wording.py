"""A decision in plain words: its rule, and where one item stands in it."""

import numpy as np

from bayescal.core.wording import counted, quoted
from bayescal.decisions.budget import money
from bayescal.decisions.decision import Decision
from bayescal.decisions.pools import Evidence, Places, Purse
from bayescal.decisions.selection import ranks
from bayescal.decisions.terms import Terms


def chance(probability: float) -> str:
    """Write a probability as a percentage that never rounds to certainty."""
    if probability > 0.99:
        return ">99%"
    return "<1%" if probability < 0.01 else f"{probability:.0%}"


def describe_rule(terms: Terms) -> str:
    """Say what the selection maximises."""
    pool = terms.pools[0]
    if isinstance(pool, Places):
        where = "The" if terms.track is None else "In each track, the"
        return f"{where} items most likely to belong above the cut are selected."
    budget = "The budget" if terms.budgets is None else "Each track’s budget"
    if pool.maximize == "rank":
        full = "" if terms.quotas is None else ", or its track’s quota is full"
        return (
            f"{budget} is spent down the ranking. An item is passed over only if it costs more "
            f"than is left{full}, so cheaper items below it may still be selected."
        )
    within = "" if terms.quotas is None else " within the quotas"
    return (
        f"{budget} buys the greatest total of expected quality{within}, counted from the worst end "
        "of the scale. Several cheap items can therefore beat a better one that costs more."
    )


def describe_gap(gap: float) -> str:
    """Say how far from the greatest total a selection may be."""
    if not gap:
        return "No selection within the budget has a greater total."
    return (
        "The search for the greatest total was stopped. The selection is within the budget, and "
        f"its total is at most {np.ceil(1e5 * gap) / 1e3:g}% below the greatest."
    )


def describe_standing(
    decision: Decision, evidence: Evidence, item: int, sign: int, seed: int | None, spec: str
) -> str:
    """Tell the result of the item at this position, and its distance to the cut.

    `seed` is that of a lottery, if one decides. No other item is named.
    """
    terms = decision.terms
    if item not in terms.items:
        return "It was not a candidate for selection."
    row = int(np.searchsorted(terms.items, item))
    outcome = decision.outcome.iloc[row]
    pool = next(pool for pool in terms.pools if item in pool.items)
    n_items = len(evidence.merit)
    at, evidence = int(np.searchsorted(pool.items, item)), evidence.of(pool.items)

    rivals = counted(len(pool.items), "candidate")
    if terms.track is not None and (isinstance(pool, Places) or terms.budgets is not None):
        rivals += f" of the track {quoted(terms.track.iloc[row])}"
    if isinstance(pool, Purse):
        sentences = [
            f"It costs {money(pool.limits.cost[at])}, and was one of {rivals} for a budget of "
            f"{money(pool.limits.budget)}.",
            describe_rule(terms),
        ]
    else:
        sentences = [f"It was one of {rivals} for {counted(pool.k, 'place')}."]

    if len(pool.items) < n_items:
        sentences[0] += f" Its rank among them is {ranks(evidence.merit)[at]:,}."
    bar = pool.bar(evidence, at)
    gap = evidence.merit[at] - bar
    if np.isinf(bar):
        sentences.append(f"There was {'no ' * (bar > 0)}room for it, whatever its quality.")
    else:
        distance = f"It {'clears' if gap > 0 else 'misses'} that by {abs(gap):{spec}}."
        sentences += [
            f"The cut, the quality that it needed given its rivals, is {sign * bar:{spec}}.",
            distance if set(f"{abs(gap):{spec}}") - set("0.") else "It is all but level with that.",
        ]
    if evidence.draws is not None:
        sentences.append(
            "The chance that it would be selected, if every item’s true quality were known, is "
            f"{chance(outcome['p_top'])}."
        )
    if seed is not None:
        result = "won" if decision.winners(seed)[row] else "did not win"
        sentences.append(f"That was its chance in a lottery with seed {seed}, and it {result}.")
        return " ".join(sentences)
    sentences.append("It was selected." if outcome["selected"] else "It was not selected.")
    if outcome["tied"]:
        sentences.append("It tied exactly at the cut, and the tie was broken at random.")
    elif outcome["close"]:
        sentences.append("This was too close to call: a second computation could reverse it.")
    elif isinstance(pool, Places) and outcome["selected"] != (gap > 0):
        sentences.append("The decision follows that chance, which allows for how sure each is.")
    return " ".join(sentences)
