"""Small simulated fits whose names are as awkward as users' can be, for plots and reports."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import bayescal as bc

SCRIPT, MATH, UNDERSCORE = "<script>alert(1)</script>", "$x^$", "_first"
RATERS = [SCRIPT, MATH, UNDERSCORE, "Ada & Bo", "王芳", "zz-last"]
CLASSES = ["$c^$", "<b>cat</b>", "_dog"]
ITEMS = [f"item-{number:02}" for number in range(40)]
#: What the item with the last id shares with no other item.
LONE_RATER, LONE_CLASS = "lone-rater", "lone-class"
TRUE_CLASS = pd.Series(np.resize(CLASSES, len(ITEMS)), ITEMS)


def quietly(rule, data, **options):
    """Fit without the warnings that so few ratings may bring."""
    with warnings.catch_warnings(action="ignore", category=bc.ConvergenceWarning):
        warnings.simplefilter("ignore", bc.ResultWarning)
        return rule.fit(data, **{"seed": 0, **options})


def score_table():
    """Three scores for each item, from raters who are the more lenient the later in RATERS."""
    rng = np.random.default_rng(0)
    rows = [
        (item, RATERS[rater], round(quality + 0.8 * rater + rng.normal(0, 0.6), 1))
        for item, quality in zip(ITEMS, rng.normal(4, 1, len(ITEMS)), strict=True)
        for rater in rng.choice(len(RATERS), 3, replace=False)
    ]
    return pd.DataFrame([*rows, (ITEMS[-1], LONE_RATER, 6)], columns=["item", "rater", "score"])


def label_table():
    """Every rater labels every item, the first two well and the others poorly."""
    rng = np.random.default_rng(0)
    rows = [
        (item, rater, truth if rng.random() < (0.97 if i < 2 else 0.4) else rng.choice(CLASSES))
        for item, truth in TRUE_CLASS.items()
        for i, rater in enumerate(RATERS)
    ]
    lone = (ITEMS[-1], LONE_RATER, LONE_CLASS)
    return pd.DataFrame([*rows, lone], columns=["item", "rater", "label"])


@cache
def score_fit():
    return quietly(bc.review.Affine(), bc.read_scores(score_table()))


@cache
def label_fit(gold=False):
    known = TRUE_CLASS.iloc[::3].to_dict() if gold else None
    labels = bc.read_labels(label_table(), classes=[*CLASSES, LONE_CLASS], gold=known)
    return quietly(bc.crowd.OneCoin(), labels)
