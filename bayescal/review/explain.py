"""A fit of scores in plain words: whether calibration matters, and how an item got its quality."""

import numpy as np
import pandas as pd

from bayescal.core.wording import counted, quoted
from bayescal.data import Scores
from bayescal.review.structure import count_matrix

# Raters' share of the variance is about 1% on grant panels, and 25% or more among peer graders.
_SMALL_SHARE = 0.05
_LARGE_SHARE = 0.15
_REASONS = {
    "backwards": " This rater’s scores run against the others’, and were turned round.",
    "erratic": " This rater’s scores bear little relation to the others’, and were set aside.",
    "slip": " It lies so far from the others that it was set aside as a likely slip.",
}


def number_format(score: np.ndarray) -> str:
    """Return the format with the decimals that the range of these scores calls for."""
    return f"z,.{max(0, int(np.ceil(2.2 - np.log10(np.ptp(score) or 1))))}f"


def score_text(score: float, spec: str) -> str:
    """Write one score as it was given, or in the format `spec` if it is a mean that never ends."""
    return f"{score:.10g}" if round(score, 3) == score else f"{score:{spec}}"


def explain_variation(variation: pd.DataFrame, scores: Scores) -> str:
    """Describe the shares of variation, and what they mean for the ranking."""
    if not np.ptp(scores.score):
        return "All scores are equal, so they say nothing about which items are better."
    if variation.empty:
        return ""
    items, raters, noise = variation["share"]
    return (
        f"Of the variation in the scores, {items:.0%} is due to the items, {raters:.0%} to the "
        f"raters' calibration and {noise:.0%} to noise. {_verdict(variation.loc['raters'], scores)}"
    )


def _verdict(raters: pd.Series, scores: Scores) -> str:
    share = raters["share"]
    lower, upper = raters.get("lower", share), raters.get("upper", share)
    if count_matrix(scores).nnz == scores.n_items * scores.n_raters:
        return (
            "Calibration matters little here: every rater scored every item, so harshness "
            "falls on all items alike."
        )
    if lower < _SMALL_SHARE and upper > _LARGE_SHARE:
        return (
            "These scores cannot tell whether calibration matters: the raters' share may be "
            f"anything from {lower:.0%} to {upper:.0%}."
        )
    if share < _SMALL_SHARE:
        return "Calibration matters little here: the raters use the scale much alike."
    if share < _LARGE_SHARE:
        return "Calibration matters somewhat here, chiefly for items near the cut."
    return "Calibration matters here: an item's raw mean depends on which raters it drew."


def describe_weights(weights: pd.DataFrame) -> str:
    """Say which criterion weighs most in the overall score."""
    most = weights["weight"].idxmax()
    weight, sd = weights.loc[most, ["weight", "rater_sd"]]
    return (
        f"Of the criteria, {quoted(most)} weighs most: a point of it adds {weight:.2f} to the "
        f"overall score, give or take {sd:.2f} from rater to rater."
    )


def describe_estimate(
    items: pd.DataFrame, position: int, data: Scores, spec: str, ci_prob: float
) -> str:
    """State an item's quality and rank, from the table of items."""
    row = items.iloc[position]
    sure, ranks = "", ""
    meaning = " Quality is the score that it would get on average from a rater picked at random."
    if data.gold is not None or data.reference is not None:
        meaning = ""
    if "lower" in items:
        level = f"{100 * ci_prob:g}% {'probability' if 'rank_lower' in items else 'confidence'}"
        sure = f" With {level} it is from {row['lower']:{spec}} to {row['upper']:{spec}}."
    if "rank_lower" in items:
        ranks = f", and could plausibly be {row['rank_lower']:,.0f} to {row['rank_upper']:,.0f}"
    return (
        f"Item {items.index[position]} has an estimated quality of {row['quality']:{spec}}, where "
        f"{data.best}er is better.{meaning}{sure} Its rank among all {len(items):,} items is "
        f"{row['rank']:,.0f}{ranks}."
    )


def describe_scores(
    data: Scores, reviews: pd.DataFrame, spec: str, *, averaged: bool, anonymize: bool
) -> str:
    """List `reviews`: ``rater``, ``score``, ``doubt``, and any ``correction`` and ``weight``."""
    opening = f"It has {counted(len(reviews), 'score')}"
    if len(reviews) > 1:
        opening += f", with a plain mean of {reviews['score'].mean():{spec}}"
    lines = [f"{opening}."]
    if averaged:
        lines[0] += " Each is one review’s weighted mean of the criteria."
    if "correction" in reviews:
        lines[0] += " A score is corrected for how its rater uses the scale on all of their items."
    if "weight" in reviews:
        lines[0] += " Its weight depends on how much it tells about quality."
    # By score, since the order of the raters would give them away.
    for number, (_, review) in enumerate(reviews.sort_values([*reviews.columns[1:]]).iterrows(), 1):
        who = f"Review {number}" if anonymize else f"Rater {review['rater']}"
        line = f"- {who} gave {_as_given(data, review['score'], spec)}."
        if "correction" in reviews:
            corrected = review["score"] + review["correction"]
            signed = f"{review['correction']:+{spec}}"
            line += f" The correction is {signed}, so it counts as {corrected:{spec}}."
        if "weight" in reviews:
            line += f" Its weight is {review['weight']:.0%}."
        lines.append(line + _REASONS.get(review["doubt"], ""))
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


def describe_criteria(quality: pd.Series, spec: str) -> str:
    """State an item's quality on each criterion."""
    each = "; ".join(f"{name}, {value:{spec}}" for name, value in quality.items())
    return f" On the criteria, its estimates are: {each}."


def _as_printed(value: float, spec: str) -> float:
    return float(format(value, spec).replace(",", ""))


def _as_given(data: Scores, score: float, spec: str) -> str:
    if data.scale is None or not data.positional:
        return score_text(score, spec)
    return f"{quoted(data.scale[int(score) - 1])}, which is {score:.0f} on the scale"
