"""Finding camps: raters who agree with each other more than their skill can explain.

If raters are independent given the class, the correlation of two raters' labels is the product of
their skills. A camp is a cluster whose correlations stand well above the products that its
members' agreement with everyone else implies. The test needs no fit, so it works even where a
camp would persuade a model that its members are perfect.
"""

import numpy as np

from bayescal.core.types import Codes, Floats, Mask
from bayescal.data import Labels

#: Camps are sought among so many raters, those with the most labels, on at most so many items.
_BUSIEST, _MOST_ITEMS = 40, 20_000
_LEAST_SHARED = 30
#: A camp gives a share of the labels between these. Less cannot mislead, and more is the vote.
_SMALLEST, _LARGEST = 0.1, 0.7
#: Its members' errors correlate by at least this much, which is so many standard errors.
_LEAST_CORRELATION, _LEAST_Z = 0.45, 5.0
_USUAL_SKILL, _ITERATIONS = 0.6, 60


def find_camp(labels: Labels, counted: Mask) -> Mask:
    """Mark the raters of the clearest camp, if there is one, going by the `counted` ratings."""
    camp = np.zeros(labels.n_raters, dtype=bool)
    work = np.bincount(labels.rater[counted], minlength=labels.n_raters)
    raters = np.argsort(-work, kind="stable")[:_BUSIEST]
    raters = raters[work[raters] >= _LEAST_SHARED]
    if len(raters) < 4:
        return camp
    correlation, weight = _correlations(labels, raters)
    clusters = _clusters(correlation, weight)
    size = clusters @ work[raters] / work.sum()
    outsiders = (~clusters).sum(axis=1)
    clusters = clusters[(size >= _SMALLEST) & (size <= _LARGEST) & (outsiders >= 2)]
    excess, z = _excess(correlation, weight, clusters)
    clarity = excess * z * (excess >= _LEAST_CORRELATION) * (z >= _LEAST_Z)
    if clarity.any():
        camp[raters[clusters[clarity.argmax()]]] = True
    return camp


def _correlations(labels: Labels, raters: Codes) -> tuple[Floats, Floats]:
    """Return the correlation of each pair's labels, and how many items it is worth."""
    column = np.full(labels.n_raters, -1)
    column[raters] = np.arange(len(raters))
    step = -(-labels.n_items // _MOST_ITEMS)
    kept = (column[labels.rater] >= 0) & (labels.item % step == 0)
    table = np.full((labels.n_items // step + 1, len(raters)), -1)
    table[labels.item[kept] // step, column[labels.rater[kept]]] = labels.label[kept]
    rated = (table >= 0).astype(np.float32)
    shared = (rated.T @ rated).astype(float)
    beyond_chance, variance = np.zeros_like(shared), np.ones_like(shared)
    for k in np.unique(labels.label[kept]):
        said = (table == k).astype(np.float32)
        use, both = (said.T @ other / np.maximum(shared, 1) for other in (rated, said))
        beyond_chance += both - use * use.T
        variance -= use**2
    scale = np.sqrt(np.maximum(variance, 0) * np.maximum(variance.T, 0))
    # Where one class is nearly all, only the few other labels tell anything.
    weight = np.where(shared >= _LEAST_SHARED / 3, shared * np.minimum(1, 3 * scale), 0.0)
    np.fill_diagonal(weight, 0)
    return beyond_chance / np.maximum(scale, 1e-6), weight


def _clusters(correlation: Floats, weight: Floats) -> Mask:
    """Join the clusters that agree most surely, again and again, and mark each one made."""
    members = np.eye(len(weight), dtype=bool)
    made: list[Mask] = []
    sums, weight = correlation * weight, weight.copy()
    while True:
        n = np.maximum(weight, 1)
        surely = np.triu(np.where(n >= _LEAST_SHARED, sums / n - n**-0.5, 0), 1)
        a, b = divmod(int(surely.argmax()), len(n))
        if surely[a, b] <= 0:
            return np.array(made, dtype=np.bool_).reshape(-1, len(n))
        made.append(members[a] | members[b])
        members[a] = made[-1]
        for table in sums, weight:
            table[a] += table[b]
            table[:, a] += table[:, b]
            table[b] = table[:, b] = 0


def _products(correlation: Floats, weights: Floats) -> Floats:
    """Fit products of skills by least squares, once under each table of weights."""
    skill, sums = np.full((*weights.shape[:2], 1), _USUAL_SKILL), weights * correlation
    for _ in range(_ITERATIONS):
        best = (sums @ skill + 2 * _USUAL_SKILL) / (weights @ skill**2 + 2)
        skill = np.clip((skill + best) / 2, -1, 1)
    return skill * skill.transpose(0, 2, 1)


def _excess(correlation: Floats, weight: Floats, clusters: Mask) -> tuple[Floats, Floats]:
    """Return the correlation of errors within each cluster, and its standard errors from none."""
    within = clusters[:, :, None] & clusters[:, None, :]
    inner, expected = weight * within, _products(correlation, weight * ~within)
    seen, implied = ((inner * x).sum((1, 2)) / inner.sum((1, 2)) for x in (correlation, expected))
    as_camp = expected * np.where(within, (seen / np.maximum(implied, 1e-3))[:, None, None], 1)
    gain = (correlation - _products(correlation, weight[None])) ** 2 - (correlation - as_camp) ** 2
    z = np.sqrt(np.maximum((weight * gain).sum((1, 2)) / 2, 0))
    return (seen - implied) / np.maximum(1 - implied, 1e-3), z
