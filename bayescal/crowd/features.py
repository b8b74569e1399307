"""Each item's prior, from its features or from a classifier's probabilities.

    P(item i is of class k, before its labels) is proportional to shares[k] exp(evidence[i, k])
    evidence[i] = intercept + sum over the two sources of weight[source] scores[source, i]

The features' scores come from a ridge regression on the other items' class probabilities, so no
item's labels count twice. The weights are those under which the labels are most likely.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats
from bayescal.core.wording import listed, option
from bayescal.crowd.votes import softmax
from bayescal.data import Labels

#: The regression is fitted to at most so many items, which bounds its time and memory.
_MOST_TRAINED = 20_000
#: Its penalty for each item is one of these, chosen by leave-one-out error.
_PENALTIES = np.geomspace(1e-3, 30, 10)
#: A classifier's probabilities are raised by this, so that its zero is no veto.
_FLOOR = 1e-3
#: The prior SD of the log odds by which a source moves an item, and of the intercepts.
_USUAL_MOVE, _USUAL_INTERCEPT = 2.0, 1.0


def answered_items(labels: Labels) -> pd.Index:
    """Return the labelled items, and then any others that have features or a classifier's row."""
    items = labels.items
    for table in labels.features, labels.classifier:
        if table is not None and len(table) > labels.n_items:
            items = items.append(table.index[~table.index.isin(items)])
    return items


def learn_features(data: Labels, labelled: Codes, proba: Floats, seed: int) -> Arrays:
    """Return the stage, given the probabilities that their labels give the `labelled` items."""
    stage: Arrays = {}
    if data.features is not None and len(labelled) > 2:
        order = np.random.default_rng(seed).permutation(len(labelled))
        trained = np.sort(order[:_MOST_TRAINED])
        rows = data.features.iloc[labelled[trained]].to_numpy(float, copy=True)
        stage, left_out = _ridge(rows, proba[trained])
    scores = _scores(stage, data)
    if stage:
        scores[0, labelled[trained]] = left_out
    centre = scores[:, labelled].mean(axis=1)
    weights, intercept = _weigh(scores[:, labelled] - centre[:, None], proba)
    stage |= {"weights": weights, "intercept": intercept, "centre": centre}
    return stage | {"evidence": _combined(stage, scores)}


def evidence_of(stage: Arrays, fitted: Labels, new: Labels) -> Floats:
    """Return the evidence for new items. A source that lacks an item says nothing of it."""
    if new.features is not None and fitted.features is not None:
        names, wanted = new.features.columns.map(str), fitted.features.columns.map(str)
        if len(absent := wanted.difference(names)):
            raise DataError(f"The new {option('features')} lack the columns {listed(absent, 5)}.")
        new = replace(new, features=new.features.iloc[:, names.get_indexer(wanted)])
    return _combined(stage, _scores(stage, new))


def _ridge(rows: Floats, proba: Floats) -> tuple[Arrays, Floats]:
    """Return the regression, and each row's prediction with that row left out."""
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import StandardScaler

    scaler, penalties = StandardScaler(copy=False), len(rows) * _PENALTIES
    # One decomposition then serves all the penalties.
    ridge = RidgeCV(
        penalties, scoring="neg_mean_squared_error", gcv_mode="svd", store_cv_results=True
    )
    ridge.fit(scaler.fit_transform(rows), proba)
    slopes = ridge.coef_.T / scaler.scale_[:, None]
    found = {"slopes": slopes, "offset": ridge.intercept_ - scaler.mean_ @ slopes}
    return found, ridge.cv_results_[..., np.abs(penalties - ridge.alpha_).argmin()]


def _scores(stage: Arrays, labels: Labels) -> Floats:
    """Return scores by source, item and class, with NaN where a source has no row."""
    items = answered_items(labels)
    scores = np.full((2, len(items), labels.n_classes), np.nan)
    if (table := labels.features) is not None and "slopes" in stage:
        rows = items.get_indexer(table.index)
        for start in range(0, len(table), _MOST_TRAINED):  # in blocks, not to copy them all
            block = slice(start, start + _MOST_TRAINED)
            scores[0, rows[block]] = (
                table.iloc[block].to_numpy() @ stage["slopes"] + stage["offset"]
            )
    if (table := labels.classifier) is not None:
        scores[1, items.get_indexer(table.index)] = np.log(table.to_numpy() + _FLOOR)
    return scores


def _combined(stage: Arrays, scores: Floats) -> Floats:
    centred = scores - stage["centre"][:, None]
    heard = ~np.isnan(centred).all(axis=0)
    return np.tensordot(stage["weights"], np.nan_to_num(centred), 1) + heard * stage["intercept"]


def _weigh(scores: Floats, proba: Floats) -> tuple[Floats, Floats]:
    """Return each source's weight, which is never negative, and the classes' intercepts."""
    size = np.nan_to_num(scores.std(axis=(1, 2)))
    size[size < np.sqrt(np.finfo(float).eps)] = np.inf
    scores = np.nan_to_num(scores) / size[:, None, None]
    shares = proba.mean(axis=0) + np.finfo(float).eps
    likelihood, n_classes = proba / shares, len(shares)
    precision = np.repeat([_USUAL_MOVE, _USUAL_INTERCEPT], [2, n_classes]) ** -2.0

    def loss(at: Floats) -> tuple[float, Floats]:
        prior = softmax(np.log(shares) + np.tensordot(at[:2], scores, 1) + at[2:])
        joint = prior * likelihood + np.finfo(float).tiny
        marginal = joint.sum(axis=1, keepdims=True)
        surprise = joint / marginal - prior
        slope = np.r_[np.tensordot(scores, surprise, 2), surprise.sum(axis=0)]
        return precision @ at**2 / 2 - np.log(marginal).sum(), precision * at - slope

    bounds = [(0, None)] * 2 + [(None, None)] * n_classes
    best = optimize.minimize(loss, np.zeros(2 + n_classes), jac=True, bounds=bounds).x
    return best[:2] / size, best[2:]
