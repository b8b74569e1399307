"""Posterior predictive checks of what label models get wrong in practice."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.crowd.models.mixture import Mixture
from bayescal.crowd.results.rater_tables import BOUNDS
from bayescal.crowd.votes import cross_count
from bayescal.data import Labels
from bayescal.inference import Diagnosis

REPLICAS = 200
_LEAST_P_VALUE = 0.01
_CHECKS = ["agreement within items", "spread of agreement", "use of the classes", "oddest rater"]


def check_predictions(
    labels: Labels, source: Codes, mixtures: Iterable[Mixture], rng: np.random.Generator
) -> Diagnosis:
    """Set the labels against one replica from each mixture."""
    shape = (labels.n_raters, labels.n_classes)
    work = sparse.csr_array(
        (np.ones(len(labels)), (labels.rater, source)), shape=(labels.n_raters, source.max() + 1)
    )
    agreement = _agreement(labels, labels.label)
    use = cross_count(labels.rater, labels.label, shape)
    seen, simulated, oddness = [], [], np.zeros(labels.n_raters)
    for mixture in mixtures:
        replica = mixture.simulate(labels, source, rng)
        expected = work @ (mixture.weights @ mixture.response)
        misfit = _misfit(use, expected)
        replica_misfit = _misfit(cross_count(labels.rater, replica, shape), expected)
        oddness += misfit
        seen.append([*agreement, misfit.mean(), misfit.max()])
        simulated.append(
            [*_agreement(labels, replica), replica_misfit.mean(), replica_misfit.max()]
        )
    table = _table(np.array(seen), np.array(simulated))
    table.insert(1, "rater", pd.Series(["", "", "", labels.raters[oddness.argmax()]], dtype=object))
    if np.diff(labels.item_start).max() < 2:
        table = table.iloc[2:].reset_index(drop=True)
    return Diagnosis(bool(table["ok"].all()), table, _explain(table))


def _agreement(labels: Labels, given: Codes) -> tuple[float, float]:
    """Return the mean and SD, over items with two labels, of the share of pairs that agree."""
    n = np.diff(labels.item_start)
    if n.max() < 2:
        return 0.0, 0.0
    votes = cross_count(labels.item, given, (labels.n_items, labels.n_classes))
    share = (np.einsum("ik,ik->i", votes, votes) - n)[n > 1] / (n * (n - 1))[n > 1]
    return share.mean(), share.std()


def _misfit(counts: Codes, expected: Floats) -> Floats:
    """Return each rater's Freeman-Tukey statistic, which small counts do not inflate."""
    return 4 * ((np.sqrt(counts) - np.sqrt(expected)) ** 2).sum(axis=1)


def _table(seen: Floats, simulated: Floats) -> pd.DataFrame:
    above = (simulated >= seen - 1e-12).mean(axis=0)
    below = (simulated <= seen + 1e-12).mean(axis=0)
    # Agreement can be wrong either way; a misfit can only be too large.
    p_value = np.append(np.minimum(1, 2 * np.minimum(above, below))[:2], above[2:])
    lower, upper = np.quantile(simulated, BOUNDS, axis=0)
    columns = {
        "observed": seen.mean(axis=0),
        "expected": simulated.mean(axis=0),
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "ok": p_value >= _LEAST_P_VALUE,
    }
    return pd.DataFrame({"check": _CHECKS, **columns})


def _explain(table: pd.DataFrame) -> str:
    agreement, spread, use, oddest = _CHECKS
    failed = table[~table["ok"]].set_index("check")
    if failed.empty:
        return (
            "Labels simulated from the model resemble the real ones, in agreement within items "
            "and in each rater's use of the classes."
        )
    sentences = ["Labels simulated from the model differ from the real ones."]
    if agreement in failed.index:
        row = failed.loc[agreement]
        sentences.append(
            f"Two labels of one item agree {row['observed']:.1%} of the time, where the model "
            f"expects {row['expected']:.1%}."
        )
    if spread in failed.index:
        if failed.loc[spread, "observed"] > failed.loc[spread, "expected"]:
            sentences.append(
                "Agreement varies more between items than it expects: some items are harder "
                "than others, so raters err together and its probabilities may be too sure."
            )
        else:
            sentences.append("Agreement varies less between items than it expects.")
    if use in failed.index or oddest in failed.index:
        sentences.append(
            "Some raters use the classes in other proportions than it expects: they favour a "
            "class, were given a different mix of items, or the classes' shares are not as it "
            "assumes."
        )
    sentences.append(
        "Compare a model that allows for this, such as one with a confusion matrix for each "
        "rater or with hard items, and check the probabilities against gold answers."
    )
    return " ".join(sentences)
