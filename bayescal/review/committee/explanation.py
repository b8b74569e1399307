"""How an item's scores became its quality, in words that its author could be sent."""

import numpy as np
import pandas as pd

from bayescal.core.wording import counted, quoted
from bayescal.data import Scores


def number_format(score: np.ndarray) -> str:
    """Return the format with the decimals that the range of these scores calls for."""
    return f"z,.{max(0, int(np.ceil(2.2 - np.log10(np.ptp(score) or 1))))}f"


def score_text(score: float) -> str:
    """Write one score as it was given, or to four digits."""
    return f"{score:.4g}" if abs(score) < 1e4 else f"{score:.0f}"


def describe_estimate(items: pd.DataFrame, position: int, data: Scores, spec: str) -> str:
    """State an item's quality and rank, from the table of items."""
    row = items.iloc[position]
    sure, ranks = "", ""
    meaning = " Quality is the score that it would get on average from a rater picked at random."
    if data.gold is not None or data.reference is not None:
        meaning = ""
    if "lower" in items:
        sure = f" With 90% probability it is from {row['lower']:{spec}} to {row['upper']:{spec}}."
        ranks = f", and could plausibly be {row['rank_lower']:,.0f} to {row['rank_upper']:,.0f}"
    return (
        f"Item {items.index[position]} has an estimated quality of {row['quality']:{spec}}, where "
        f"{data.best}er is better.{meaning}{sure} Its rank among all {len(items):,} items is "
        f"{row['rank']:,.0f}{ranks}."
    )


def describe_scores(data: Scores, reviews: pd.DataFrame, spec: str, *, anonymize: bool) -> str:
    """List `reviews`, which has ``rater``, ``score`` and any ``correction`` and ``weight``."""
    opening = f"It has {counted(len(reviews), 'score')}"
    if len(reviews) > 1:
        opening += f", with a plain mean of {reviews['score'].mean():{spec}}"
    lines = [f"{opening}."]
    if "correction" in reviews:
        lines[0] += " A score is corrected for how its rater uses the scale on all of their items."
    if "weight" in reviews:
        lines[0] += " Its weight depends on how much it tells about quality."
    # By score, since the order of the raters would give them away.
    for number, (_, review) in enumerate(reviews.sort_values([*reviews.columns[1:]]).iterrows(), 1):
        who = f"Review {number}" if anonymize else f"Rater {review['rater']}"
        line = f"- {who} gave {_as_given(data, review['score'])}."
        if "correction" in reviews:
            corrected = review["score"] + review["correction"]
            signed = f"{review['correction']:+{spec}}"
            line += f" The correction is {signed}, so it counts as {corrected:{spec}}."
        if "weight" in reviews:
            line += f" Its weight is {review['weight']:.0%}."
        lines.append(line)
    return "\n".join(lines)


def describe_shrinkage(reviews: pd.DataFrame, quality: float, average: float, spec: str) -> str:
    """Account for what lies between the weighted mean of the corrected scores and the quality."""
    if "weight" not in reviews or "correction" not in reviews:
        return (
            "This method does not state a correction and a weight for each score. In all, it moves "
            f"the plain mean by {quality - reviews['score'].mean():+{spec}}, to {quality:{spec}}."
        )
    mean = float(reviews["weight"] @ (reviews["score"] + reviews["correction"]))
    opening = f"The weighted mean of the corrected scores is {mean:{spec}}"
    # The figures must add up as they are printed.
    if not (step := _as_printed(quality, spec) - _as_printed(mean, spec)):
        return f"{opening}, which is its quality."
    move = f"by {step:+{spec}}, to {quality:{spec}}"
    if (quality - mean) * (average - quality) > 0:
        return (
            f"{opening}. A few scores can be lucky or unlucky, so every estimate is drawn part of "
            f"the way toward the average of all items, {average:{spec}}, and the more so the less "
            f"its scores tell. This shrinkage moves it {move}."
        )
    return (
        f"{opening}. Shrinkage toward comparable items, and whatever else the model knows of this "
        f"one, move it {move}."
    )


def _as_printed(value: float, spec: str) -> float:
    return float(format(value, spec).replace(",", ""))


def _as_given(data: Scores, score: float) -> str:
    if data.scale is None or not data.positional:
        return score_text(score)
    return f"{quoted(data.scale[int(score) - 1])}, which is {score:.0f} on the scale"
